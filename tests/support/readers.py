"""Every parser written here, with files that it takes, and ways to damage or enlarge them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from orchestrator.batch.site import read_site
from orchestrator.campaign.campaign import Campaign
from orchestrator.engine.prepare import read_section
from tests.support.command import REPOSITORY
from tests.workers.divergence.kernels import ptx
from workers.divergence.ptx.reader import read_file
from workers.errors import InputError
from workers.pointsto.constraint_reader import load_constraints
from workers.pointsto.front.models import models_in
from workers.sparse.reading.files import read_matrix
from workers.variability.text.bits import BitsLog
from workers.variability.text.reading import read_texts

_WORDS = "0 -1 1e999 nan 99999999999999999999 0x ${ &a *a é ٣ ²"
_AWKWARD = [*_WORDS.split(), *"()[]{},;:%\"'\\ \n\r\t\0", "", "9" * 5000]


class Reader(NamedTuple):
    read: Callable
    """It takes a file and a home folder."""
    with_lines: Callable[[int], str]
    others: tuple[str, ...] = ()


def _texts(pattern):
    return tuple(file.read_text() for file in sorted(REPOSITORY.glob(pattern)))


def _each(line, count):
    return "".join(line.format(n=n) for n in range(1, count + 1))


def _boeing(count):
    head = (
        f"A title\n9 1 1 1\nRUA {count} 1 {count} 0\n(2I8) (1I8) (1P1D12.3)\n{1:8}{count + 1:8}\n"
    )
    return head + _each("{n:8}\n", count) + _each("   1.500D+03\n", count)


READERS = {
    "campaign": Reader(
        lambda file, home: read_section(Campaign(file)),
        lambda count: (
            "kind: command\ncommand: x ${n}\nparameters:\n n:\n" + _each(" - {n}\n", count)
        ),
        tuple(text for text in _texts("examples/*/*.yaml") if "A kind of your own" not in text),
    ),
    "site": Reader(
        lambda file, home: read_site(str(file), home),
        lambda count: "time: 1-12:00\nsetup:\n" + _each("- module load m{n}\n", count),
        _texts("deploy/sites/*.yaml"),
    ),
    "Matrix Market": Reader(
        read_matrix,
        lambda count: (
            f"%%MatrixMarket matrix coordinate real symmetric\n%\n{count} {count} {count}\n"
            + _each("{n} 1 -{n}.5e-3\n", count)
        ),
        ("%%MatrixMarket matrix array complex hermitian\n2 2\n1 0\n2 3\n4 0\n",),
    ),
    "Harwell-Boeing": Reader(read_matrix, _boeing),
    "PTX": Reader(
        lambda file, home: read_file(file),
        lambda count: ptx(
            _each("L{n}: @!%p1 ld.global.v2.u32 {{%r1, %r2}}, [%own+{n}]; // a remark\n", count),
            before='.file 1 "k.cu"\n.global .align 4 .b8 table[8] = {1, 2};',
            directives=".maxntid 64, 1, 1",
        ),
    ),
    "constraints": Reader(
        lambda file, home: load_constraints(file),
        lambda count: (
            "sweepyard-constraints 1\nfunction f parameters=x,y result=x fewest=1 line=3\n"
            + _each("object o{n} 2 name=main:o%20{n}\naddress p{n} o{n}+1\n", count)
            + "offset q p1 -1 2 3 # a remark\nstore q p2\ncall r q p1 _ caller=f\ndirect f f\n"
        ),
    ),
    "models": Reader(
        lambda file, home: models_in(file),
        lambda count: _each('"a1(a0[{n}])" = "f{n}"\n', count),
        ('"kept = a0[:]; result = new(a1, a2)" = "put" # a remark\n"a1(kept, _)" = ["f", "g"]',),
    ),
    "program output": Reader(
        lambda file, home: read_texts({"": file}, {"": ()}, (), BitsLog(None), ()),
        lambda count: _each(
            "Mon Jan 5 10:02:{n} step {n}: e=1.5D+03 (0x1p-3, nan) in 2.5 ms\n", count
        ),
    ),
}


def damaged(text, draw):
    """With a few of its words or signs replaced, repeated, moved or cut off."""
    parts = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(draw.randint(1, 3)):
        at, other = (draw.randrange(len(parts)) for _ in range(2))
        parts[at] = draw.choice(
            [draw.choice(_AWKWARD), draw.choice(_AWKWARD), parts[other], parts[at] * 40]
        )
    data = "".join(parts).encode()
    return data[: draw.randrange(len(data) + 1)] if draw.random() < 0.1 else data


def fuzz(reader, count, draw, folder, home):
    """How many damaged files were refused. Any other error is raised, and its file is left."""
    samples, refused = [reader.with_lines(3), *reader.others], 0
    for sample in samples:
        (file := folder / "sample").write_text(sample)
        reader.read(file, home)
    for _ in range(count):
        file.write_bytes(damaged(draw.choice(samples), draw))
        try:
            reader.read(file, home)
        except InputError:
            refused += 1
    return refused
