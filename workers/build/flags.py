"""A variant's flags, and which of the project's own they replace.

Appending would not do: `-ffast-math -O0` is still fast-math. Flags that change what a program
means (`-fopenmp`, `-fwrapv`, `-fno-strict-aliasing`, `-fdefault-real-8`, `-m32`) always stay.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workers.build.arguments import Option
from workers.build.families import families

AS_BUILT = "as-built"

_OPTIMISATION = r"""
    -O(?!bjC).* | --optimize.* | --param.* | -mllvm
  | -f(no-)?( lto | fat-lto | whole-program | use-linker-plugin | auto-profile | branch-
            | profile-(use|instr-use|sample-use|correction|partial|reorder|values) | unroll | peel
            | tree- | loop- | ipa- | ira- | lra- | ssa- | inline | vect | veclib | slp- | graphite
            | prefetch | (re)?schedule- | sched2?- | sel-sched | selective-sched | modulo-sched
            | gcse | cse- | rerun- | align-(functions|jumps|labels|loops) | limit-function-align
            | omit-frame-pointer | expensive- | unswitch | predictive- | frontend-(optimize|loop)
            | split-(loops|paths|ivs|wide) | devirtualize | (early|indirect|partial)-inlining
            | if-conversion | move-loop- | optimize- | peephole | reorder- | shrink-wrap | simd-cost
            | isolate-erroneous | merge-(all-)?constants | variable-expansion | version-loops ).*
  | -f(no-)?( tracer | allocation-dce | auto-inc-dec | bit-tests | caller-saves | code-hoisting
            | combine-stack-adjustments | compare-elim | cprop-registers | crossjumping | dce | dse
            | defer-pop | delayed-branch | fold-simple-inlines | forward-propagate | function-cse
            | guess-branch-probability | hoist-adjacent-loads | ivopts | jump-tables | ree | vpt
            | live-range-shrinkage | printf-return-value | rename-registers | section-anchors | web
            | stdarg-opt | store-merging | thread-jumps )
"""
# The opposite of each of these is there to keep a program right, and stays.
_LIBERTIES = r"""
    -f( strict-aliasing | aggressive-(loop-optimizations|function-elimination) | finite-loops
      | allow-store-data-races | delete-null-pointer-checks | lifetime-dse | stack-arrays )
"""
# Those that change the ABI or the syntax stay, and so do instructions that only a program asks for.
_TARGET = r"""
    -m(?!(no-)?( (16|32|64|x32|p(=.*)?|kl.*|t|glibc|musl|uclibc|bionic|android|rtd|cx16|aes|sha|rtm
                 |pclmul|rdrnd|rdseed|crc32|unicode|windows|threads|80387|soft-float|hard-float)$
               | cmodel | abi | address-mode | align-d | (\d+bit-)?long-double | large-data | ms-
               | asm= | intel-syntax | regparm | red-zone | stack | \w+-stack-boundary | tls-
               | float-abi | fp-ret | fentry | thread-model | acos | odule )).+
"""
_FLOATING_POINT = r"""
    (-f|--)(no-)?( fast-math | unsafe-math | associative-math | reciprocal-math | finite-math
            | signed-zeros | trapping-math | rounding-math | signaling-nans | math-errno | cx-
            | fp-(contract|model|eval|exception) | excess-precision | float-store | approx-func
            | honor- | denormal-fp | fp-int-builtin | protect-parens | complex-arith ).*
"""
# Which warnings there are depends on the optimisation level, so they must not fail a variant.
_WARNINGS_AS_ERRORS = r"-Werror(=.*)?"
_REPLACED = re.compile(
    "|".join([_OPTIMISATION, _LIBERTIES, _TARGET, _FLOATING_POINT, _WARNINGS_AS_ERRORS]), re.VERBOSE
)
_FOR_THIS_CPU = re.compile(r"-(march|mtune|mcpu|tp|qarch)=(native|host|auto).*|-x[Hh]ost|-fast")


@dataclass(frozen=True)
class Flags:
    added: tuple[str, ...]
    as_built: bool = False
    """Whether the project's own flags all stay."""

    def keeps(self, option: Option, replaces: Sequence[str] = ()) -> bool:
        """Tell whether a project's flag stays. `replaces` adds to what the families list."""
        flag = option[-1] if option[0] == "-Xclang" else option[0]
        by_vendor = _replaced_by_vendor(tuple(replaces)).fullmatch(" ".join(option))
        return self.as_built or not (by_vendor or _REPLACED.fullmatch(flag))


@functools.cache
def _replaced_by_vendor(more: tuple[str, ...]) -> re.Pattern[str]:
    known = (pattern for family in families().values() for pattern in family.replaces)
    return re.compile("|".join([*known, *more]))


def depend_on_cpu(words: Iterable[str]) -> bool:
    return any(map(_FOR_THIS_CPU.fullmatch, words))
