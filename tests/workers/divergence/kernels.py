"""Small PTX kernels for tests, which give only the lines that matter."""

import textwrap

import numpy as np

from workers.divergence.analysis.solve import analyse
from workers.divergence.analysis.transfer import Mode
from workers.divergence.checking.launch import Launch
from workers.divergence.ptx.reader import read

HEAD = ".version 8.7\n.target sm_90\n.address_size 64\n"


def ptx(body, before="", directives=""):
    """`%x` is tid.x, `%n` a parameter, `%data` a buffer, and `%own` this thread's word of it."""
    return f"""{HEAD}{before}
.visible .entry k(.param .u64 data, .param .u32 n) {directives}
{{
.reg .b32 %x, %n, %v, %r<40>; .reg .b64 %data, %own, %w, %d<8>; .reg .pred %p<8>;
.reg .f32 %f<8>; .reg .b16 %h;
mov.u32 %x, %tid.x; ld.param.u32 %n, [n]; ld.param.u64 %data, [data];
mad.wide.u32 %own, %x, 4, %data;
{textwrap.dedent(body)}
ret;
}}
"""


def analysed(body, shape=None, mode=Mode.SOUND, **more):
    module = read(ptx(body, **more))
    return analyse(module, module.kernels[0], shape, mode)


def last_value(analysis, name):
    """What is known of a register where the text last reads or writes it."""
    ssa = analysis.ssa
    for instruction in reversed(ssa.function.instructions):
        registers = (*instruction.written, *instruction.read)
        nodes = (*ssa.results.get(instruction, ()), *ssa.reads.get(instruction, ()))
        for register, node in zip(registers, nodes, strict=False):
            if register.name == name:
                return analysis.values[node]
    raise LookupError(name)


def launch(block=(64, 1, 1), n=0, data=None):
    data = np.zeros(256, np.uint32) if data is None else data
    return Launch((1, 1, 1), block, (data, np.uint32(n)))
