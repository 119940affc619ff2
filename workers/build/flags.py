"""A variant's flags, and which of the project's own they replace.

Appending would not do: `-ffast-math -O0` is still fast-math. Flags that change what a program
means (`-fopenmp`, `-fwrapv`, `-fno-strict-aliasing`, `-fdefault-real-8`, `-m32`) always stay.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from workers.build.arguments import Option

AS_BUILT = "as-built"

_OPTIMISATION = r"""
    -O.* | --param.* | -mllvm | -fast | -ipo | -M(no)?(vect|unroll|inline|ipa).*
  | -f(no-)?( lto | fat-lto | whole-program | use-linker-plugin | profile-use | unroll | peel
            | tree- | loop- | ipa- | inline | vect | slp- | graphite | prefetch | schedule- | gcse
            | align-(functions|jumps|labels|loops) | omit-frame-pointer | expensive- | unswitch
            | split-(loops|paths) | predictive- | frontend-(optimize|loop) | tracer ).*
"""
_TARGET = r"""
    -m(?!(32|64|x32)$|cmodel|abi|long-double|large-data|ms-|p(=.*)?$|kl).+
  | -a?x[A-Z].* | -xhost | -tp.*
"""
_FLOATING_POINT = r"""
    -f(no-)?( fast-math | unsafe-math | associative-math | reciprocal-math | finite-math
            | signed-zeros | trapping-math | rounding-math | signaling-nans | math-errno | cx-
            | fp-(contract|model|eval|exception) | excess-precision | float-store | approx-func
            | honor- | denormal-fp | single-precision-constant | protect-parens | complex-arith ).*
  | -fp-(model|speculation).* | -fimf-.* | -(no-)?(fma|ftz|prec-div|prec-sqrt)
  | -K(no)?ieee | -M(no)?(fma|fprelaxed|fpapprox|flushz|daz).*
"""
# Which warnings there are depends on the optimisation level, so they must not fail a variant.
_WARNINGS_AS_ERRORS = r"-Werror(=.*)?"
_REPLACED = re.compile(
    "|".join([_OPTIMISATION, _TARGET, _FLOATING_POINT, _WARNINGS_AS_ERRORS]), re.VERBOSE
)
_FOR_THIS_CPU = re.compile(r"-(march|mtune|mcpu|tp)=(native|host).*|-x[Hh]ost|-fast")


@dataclass(frozen=True)
class Flags:
    added: tuple[str, ...]
    as_built: bool = False
    """Whether the project's own flags all stay."""

    def keeps(self, option: Option) -> bool:
        return self.as_built or not _REPLACED.fullmatch(option[0])


def depend_on_cpu(words: Iterable[str]) -> bool:
    return any(map(_FOR_THIS_CPU.fullmatch, words))
