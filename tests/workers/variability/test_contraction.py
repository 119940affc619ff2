"""The unfused version of every form of the instruction, against the same arithmetic in Python."""

import itertools
import subprocess
from fractions import Fraction

from tests.support.projects import needs_fma
from workers.variability.mixing import switches
from workers.variability.mixing.assembly import Assembly
from workers.variability.mixing.x86_64 import with_unfused

VALUES = {"%xmm0": 0.1, "%xmm1": 0.7, "%xmm2": 0.3, "-8(%rsp)": 0.3}
SIGNS = {"madd": (1, 1), "msub": (1, -1), "nmadd": (-1, 1), "nmsub": (-1, -1)}
FORMS = list(
    itertools.product(SIGNS, ["132", "213", "231"], ["sd", "pd"], ["%xmm0", "%xmm1"], VALUES)
)
# The comparison's flags and a register have to outlive the instruction.
FUNCTION = """
    .globl f{n}
    f{n}: movsd %xmm2,-8(%rsp)
    movq $7,%rcx
    cmpq $7,%rcx
    .loc 1 1
    vf{0}{1}{2} {4},{3},%xmm0
    .loc 1 2
    jne abort@PLT
    cmpq $7,%rcx
    jne abort@PLT
    ret
"""


def expected(form, rounded):
    operation, order, _, second, third = form
    a, b, c = (Fraction(VALUES[("%xmm0", second, third)[int(digit) - 1]]) for digit in order)
    product = Fraction(float(a * b)) if rounded else a * b
    return float(SIGNS[operation][0] * product + SIGNS[operation][1] * c)


@needs_fma
def test_an_unfused_version_rounds_the_product_and_changes_nothing_else(tmp_path):
    text = "".join(FUNCTION.format(*form, n=n) for n, form in enumerate(FORMS))
    text = "\n".join(line.strip() for line in ['.file 1 "a.c"', *text.splitlines()])
    unfused = with_unfused(Assembly(text.encode()), {("a.c", 1): 5}, switches.Unit(0, 1))
    (tmp_path / "unfused.s").write_text("\n".join([*unfused, ""]))
    calls = "".join(
        f'double f{n}(double, double, double); printf("%a ", f{n}(0.1, 0.7, 0.3));'
        for n in range(len(FORMS))
    )
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\nint main(void) {{ {calls} }}")
    subprocess.run(["gcc", "main.c", "unfused.s", switches.RUNTIME], cwd=tmp_path, check=True)

    results = []
    for chosen in ([], [5]):
        switches.write_table(tmp_path / "table", 1, chosen)
        variables = {switches.VARIABLE: str(tmp_path / "table")}
        printed = subprocess.check_output(tmp_path / "a.out", env=variables, text=True)
        results.append(list(map(float.fromhex, printed.split())))
        assert results[-1] == [expected(form, rounded=not chosen) for form in FORMS]
        assert switches.reached_in(tmp_path / "table") == (5,)
    assert results[0] != results[1]
