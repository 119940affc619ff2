"""What is known of each instruction without looking at its operands."""

from functools import cache

from workers.divergence.ptx.syntax import Opcode, bits_of


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPERAND_COUNTS = {
    (0,): "ret exit trap",
    (1,): "bra activemask",
    (2,): "mov cvta abs neg not cnot popc clz brev bfind rcp sqrt rsqrt sin cos lg2 ex2 tanh "
    "testp isspacep brx",
    (3,): "add sub mul mul24 div rem and or xor shl shr copysign szext bmsk addc subc match redux",
    (4,): "mad mad24 madc fma sad selp slct shf bfe prmt dp2a dp4a fns",
    (5,): "bfi",
    (2, 3): "vote ldu",
    (2, 3, 4): "ld st red",
    (2, 3, 4, 5): "cvt",
    (3, 4): "min max setp set",
    (3, 4, 5): "atom",
    (4, 5): "shfl",
    (5, 6): "lop3",
}
OPERAND_COUNTS = {
    name: counts for counts, names in _OPERAND_COUNTS.items() for name in names.split()
}

PURE = _words(
    "mov cvt cvta abs neg not cnot popc clz brev bfind rcp sqrt rsqrt sin cos lg2 ex2 tanh testp "
    "isspacep add sub mul mul24 div rem and or xor shl shr copysign szext bmsk addc subc mad mad24 "
    "madc fma sad selp slct shf bfe prmt dp2a dp4a fns bfi min max setp set lop3 vadd vsub "
    "vabsdiff vmin vmax vshl vshr vmad vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4 "
    "vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4"
)
"""The result is a function of the operands alone."""

COLLECTIVE = _words("shfl vote match redux elect mma wmma ldmatrix stmatrix movmatrix")
"""The lanes of a warp wait for one another here."""

MASKED = _words("shfl vote match redux elect")
"""The collectives whose last operand names the lanes that take part."""

BARRIERS = _words("bar barrier")
ENDINGS = _words("ret exit trap")
JUMPS = _words("bra brx")
FENCES = _words("fence membar")
TAKE_CARRY = _words("addc subc madc")

_WITHOUT_RESULT = (
    ENDINGS
    | JUMPS
    | FENCES
    | _words("st red sust sured prefetch prefetchu nanosleep pmevent brkpt cp stmatrix discard")
    | _words("applypriority griddepcontrol setmaxnreg stackrestore tensormap")
)
_OTHERS = _words(
    "ld ldu atom call tex tld4 txq suld suq istypep activemask alloca stacksave mbarrier mapa "
    "getctarank createpolicy multimem wgmma tcgen05 clusterlaunchcontrol"
)
KNOWN = PURE | COLLECTIVE | BARRIERS | _WITHOUT_RESULT | _OTHERS

SPECIAL_REGISTERS = _words(
    "tid ntid laneid warpid nwarpid ctaid nctaid smid nsmid gridid is_explicit_cluster clusterid "
    "nclusterid cluster_ctaid cluster_nctaid cluster_ctarank cluster_nctarank lanemask_eq "
    "lanemask_le lanemask_lt lanemask_ge lanemask_gt clock clock_hi pm envreg globaltimer "
    "globaltimer_lo globaltimer_hi total_smem_size aggr_smem_size dynamic_smem_size "
    "current_graph_exec reserved_smem_offset_begin reserved_smem_offset_end "
    "reserved_smem_offset_cap reserved_smem_offset"
)
"""Without the number that some end in."""

SPACES = _words("global shared local const param")


@cache
def opcode_of(text: str) -> Opcode:
    name, *modifiers = text.split(".")
    types = tuple(word for word in modifiers if bits_of(word))
    spaces = [word.partition("::")[0] for word in modifiers]
    space = next((word for word in spaces if word in SPACES), "generic")
    return Opcode(name, tuple(modifiers), types, space)


def has_result(opcode: Opcode) -> bool:
    """Tell whether the first operand is written, as it is taken to be in an unknown opcode."""
    if opcode.name in BARRIERS:
        return "red" in opcode.modifiers
    return opcode.name not in _WITHOUT_RESULT


def is_block_barrier(opcode: Opcode) -> bool:
    return opcode.name in BARRIERS and "warp" not in opcode.modifiers


@cache
def is_integer(type_name: str) -> bool:
    return type_name[:1] in ("b", "s", "u") and type_name[1:] in ("8", "16", "32", "64")


def access_bytes(opcode: Opcode) -> int:
    count = next((int(word[1]) for word in opcode.modifiers if word in ("v2", "v4", "v8")), 1)
    return count * bits_of(opcode.type) // 8
