"""Programs with a memory error, a trap or a layout change planted among innocent functions.

The innocent ones leave numbers on the stack and the heap, in ways that depend on optimisation.
"""

import random

from tests.support.projects import campaign_of

INNOCENT = [
    "double a = n, b = a + 1, c = b + {k}, d = c + 1, e = d + 1, f = e + 1, g = f + 1; return g;",
    "double t[{size}]; for (int i = 0; i < {size}; i++) t[i] = i + {k}; return t[n];",
    "double *p = malloc(8 * {size}); for (int i = 0; i < {size}; i++) p[i] = i + {k};"
    " double x = p[n]; free(p); return x;",
    "double *p = malloc(8 * {size}); p[2 + n] = {k}; free(p); return n;",
    "static double t[{size}] = {{{k}, 2, 3}}; t[n] += 1; return t[0];",
]
PLANTED = {
    "unset variable": "volatile double t[{size}]; double s = 0;"
    " for (int i = 1; i < {size}; i++) t[i] = i; for (int i = 0; i < {size}; i++) s += t[i];"
    " return s * n;",
    "unset heap": "volatile double *p = malloc(8 * {size}); return p[2 + n];",
    "stack overrun": "volatile double a = {k}, t[{size}], b = 5;"
    " for (int i = 0; i < {size}; i++) t[i] = i; return t[{size} - 1 + n] + a + b;",
    "global overrun": "static volatile double a[2] = {{1, 2}}, t[{size}] = {{3}}, b[2] = {{4, 5}};"
    " return t[{size} - 1 + n] + a[n] + b[n];",
    "use after free": "volatile double *p = malloc(8 * {size}); free((void *)p); return p[2 + n];",
    "trap": "\n#ifdef __OPTIMIZE__\nn--;\n#endif\nvolatile int zero = n; return {k} / zero;",
    "layout": "return shared.v[1] + n;",
}
FORTRAN_INNOCENT = "real(8) :: a, b, c, d\na = n; b = a + {k}; c = b + 1; d = c + 1; x = d"
FORTRAN_PLANTED = {
    "unset variable": "real(8), volatile :: t({size})\nt(2:) = n; x = sum(t)",
    "trap": "x = min({k}d0 / (n - 1), 2d0)",
}
HEADER = """
#include <stdlib.h>
struct record { double mass;
#ifdef __OPTIMIZE__
    double cache;
#endif
    double v[4]; };
extern struct record shared;
"""


def _c_files(chance, names, guilty, error):
    files = {"shared.h": HEADER}
    size = chance.choice([4, 8, 12])
    for name in names:
        body = PLANTED[error] if name == guilty else chance.choice(INNOCENT)
        body = body.format(k=chance.randint(1, 9), size=size)
        files[f"{name}.c"] = f'#include "shared.h"\ndouble {name}(int n) {{ {body} }}\n'
    calls = " ".join(f'printf("%a\\n", {name}(count));' for name in names)
    if error == "layout":  # so that the builds differ at all
        calls += 'printf("%a", third(count));'
        files["third.c"] = "double third(int n) { return (n + 4) / 3.0; }\n"
    files["main.c"] = (
        '#include <stdio.h>\n#include "shared.h"\nstruct record shared;\n'
        f"double third(int), {', '.join(f'{name}(int)' for name in names)};\n"
        "int main(int count, char **words) {\n"
        f"for (int i = 0; i < 4; i++) shared.v[i] = i + count; {calls} }}\n"
    )
    return files


def _fortran_files(chance, names, guilty, error):
    files = {}
    for name in names:
        body = FORTRAN_PLANTED[error] if name == guilty else FORTRAN_INNOCENT
        body = body.format(k=chance.randint(1, 9), size=chance.choice([4, 8]))
        files[f"{name}.f90"] = f"subroutine {name}(n, x)\nreal(8) :: x\n{body}\nend\n"
    calls = "\n".join(f"call {name}(n, x({i}))" for i, name in enumerate(names, 1))
    files["main.f90"] = (
        f"real(8) :: x({len(names)})\nn = 1 + command_argument_count()\n{calls}\nprint *, x\nend\n"
    )
    return files


def check(seed, local):
    chance = random.Random(seed)
    names = [f"part{number}" for number in range(chance.randint(2, 5))]
    guilty = chance.choice(names[1:])
    compiler, flags = "gcc", chance.choice(["-O1", "-O2", "-O3"])
    if chance.random() < 0.25:
        error = chance.choice(list(FORTRAN_PLANTED))
        files = _fortran_files(chance, names, guilty, error)
        flags += " -ffpe-trap=zero" * (error == "trap")
    else:
        error, compiler = chance.choice(list(PLANTED)), chance.choice(["gcc", "gcc", "clang"])
        files = _c_files(chance, names, guilty, error)
        flags += " -freciprocal-math" * (error == "layout")
    local.write(files)
    campaign = campaign_of(f"{{sources: [{', '.join(n for n in files if n != 'shared.h')}]}}")
    found = local(campaign, kind="bisect", variant=f"{compiler} {flags}")
    accused = [*found.culprits, *(each for level in found.levels for each in level.culprits)]
    rightly = f"{guilty}." if error != "layout" else "third."
    innocent = [each for each in accused if not (each.file or "").startswith(rightly)]
    assert not innocent, f"{error} in {guilty} under {compiler} {flags}: {innocent}"
    assert found.status != "found" or error == "layout", f"{error} passed for arithmetic"
    return f"{error}: {found.status}{', with its place' * bool(found.culprits)}"
