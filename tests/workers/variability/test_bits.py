"""The preloaded library, under real programs."""

import subprocess
from pathlib import Path

import pytest

import workers.variability
from workers.process.native import SHARED_LIBRARY, compiled
from workers.variability.text.bits import BitsLog
from workers.variability.text.reading import read_texts

PRINTF = r"""
#include <stdio.h>
int main(int count, char **words) {
    char text[40];
    double third = count / 3.0;
    printf("%s %5ld%% %*.*f %c %Lg\n", "a", 12L, 9, 2, third, 'x', (long double)(2 * third));
    fprintf(stderr, "%.2f\n", 0.331);
    snprintf(text, sizeof text, "%+.1e", 4 * third);
    puts(text);
}
"""
STREAMS = r"""
#include <iomanip>
#include <iostream>
int main(int count, char **) {
    double third = count / 3.0;
    std::cout << 12 << ' ' << std::setprecision(2) << third << ' ' << std::fixed << 2 * third
              << ' ' << std::scientific << 4 * third << '\n';
}
"""
WRITE = """
program p
  double precision :: third
  third = (command_argument_count() + 1) / 3d0
  write (*, '(I4, F8.2, D12.3, ES12.2)') 12, third, 2 * third, 4 * third
end
"""


@pytest.mark.parametrize(
    ("compiler", "name", "source"),
    [
        ("gcc -O0", "p.c", PRINTF),
        ("gcc -O2 -D_FORTIFY_SOURCE=2", "p.c", PRINTF),
        ("clang++ -O2", "p.cpp", STREAMS),
        ("gfortran", "p.f90", WRITE),
    ],
)
def test_sees_the_bits_and_leaves_the_output_alone(tmp_path, compiler, name, source):
    (tmp_path / name).write_text(source)
    subprocess.run([*compiler.split(), name, "-o", "p"], cwd=tmp_path, check=True)
    library = compiled(
        Path(workers.variability.__file__).parent / "preload/bits.c", tmp_path, SHARED_LIBRARY
    )
    watching = {"LD_PRELOAD": str(library), "SWEEPYARD_BITS": str(tmp_path)}
    output = subprocess.check_output([tmp_path / "p"], env=watching)
    assert output == subprocess.check_output([tmp_path / "p"])

    (tmp_path / "out").write_bytes(output)
    texts, _ = read_texts({"": tmp_path / "out"}, {"": ()}, (), BitsLog(tmp_path / "0"), ())
    assert next(texts[""].blocks())["number"].tolist() == [12, 1 / 3, 2 / 3, 4 / 3]
