"""The interpreter is the oracle, so it is held against Python's own integers."""

import numpy as np
import pytest

from tests.workers.divergence.kernels import launch, ptx
from workers.divergence.checking.interpreter import interpret
from workers.divergence.checking.launch import CannotRunError
from workers.divergence.ptx.reader import read


def run(body, seed=None, **more):
    kernel = read(ptx(f"{body} st.global.u32 [%own], %v;")).kernels[0]
    return interpret(kernel, launch(**more), seed)[0][:64].tolist()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("div.s32 %v, %r0, 4;", lambda a: int(a / 4)),
        ("rem.s32 %v, %r0, 4;", lambda a: a - int(a / 4) * 4),
        ("shr.s32 %v, %r0, 40;", lambda a: -(a < 0)),
        ("shr.u32 %v, %r0, 3;", lambda a: a % 2**32 >> 3),
        ("shl.b32 %v, %r0, 32;", lambda a: 0),
        ("mul.hi.u32 %v, %r0, 7;", lambda a: a % 2**32 * 7 >> 32),
        ("mul.wide.s32 %w, %r0, 7; mov.b64 {_, %v}, %w;", lambda a: a * 7 >> 32),
        ("mul.lo.s32 %r1, %r0, 9; cvt.s32.s8 %v, %r1;", lambda a: (a * 9 + 128) % 256 - 128),
        ("bfi.b32 %v, %r0, -1, 4, 8;", lambda a: ~0xFF0 | (a & 255) << 4),
        ("setp.lt.u32 %p0, %r0, 5; selp.b32 %v, 1, 2, %p0;", lambda a: 1 if 0 <= a < 5 else 2),
        (
            "cvt.rn.f32.s32 %f0, %r0; mul.f32 %f0, %f0, 0.3; cvt.rmi.s32.f32 %v, %f0;",
            lambda a: a * 3 // 10,
        ),
    ],
)
def test_arithmetic(line, expected):
    results = run(f"mad.lo.s32 %r0, %x, 2, -63; {line}")
    assert results == [expected(2 * x - 63) % 2**32 for x in range(64)]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("shfl.sync.down.b32 %v, %x, 3, 31, -1;", lambda x: x + 3 if x % 32 < 29 else x),
        ("shfl.sync.up.b32 %v, %x, 3, 0, -1;", lambda x: x - 3 if x % 32 > 2 else x),
        ("shfl.sync.idx.b32 %v, %x, 2, 4127, -1;", lambda x: x // 16 * 16 + 2),
        (
            "setp.lt.u32 %p0, %x, 35; vote.sync.ballot.b32 %v, %p0, -1;",
            lambda x: 7 if x > 31 else 2**32 - 1,
        ),
        ("and.b32 %r0, %x, 16; match.any.sync.b32 %v, %r0, -1;", lambda x: 0xFFFF << (x & 16)),
    ],
)
def test_collectives(line, expected, seed):
    assert run(line, seed) == [expected(x) for x in range(64)]


def test_only_a_random_schedule_shows_a_race_within_a_warp():
    exchange = """
        .shared .b32 board[64];
        mov.u32 %r0, board; mad.lo.u32 %r1, %x, 4, %r0; st.shared.u32 [%r1], %x; SYNC
        xor.b32 %r2, %x, 1; mad.lo.u32 %r1, %r2, 4, %r0; ld.shared.u32 %v, [%r1];
    """
    right = [x ^ 1 for x in range(64)]
    racy, mended = exchange.replace("SYNC", ""), exchange.replace("SYNC", "bar.warp.sync -1;")
    assert run(racy) == right
    assert any(run(racy, seed) != right for seed in range(10))
    assert all(run(mended, seed) == right for seed in range(10))


def test_lockstep_lanes_meet_again_after_a_loop():
    body = "LOOP: add.u32 %n, %n, 1; setp.lt.u32 %p0, %n, %x; @%p0 bra LOOP; activemask.b32 %v;"
    assert set(run(body)) == {2**32 - 1}


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("ld.global.u32 %v, [%own+4096];", "out of bounds"),
        ("ld.global.u32 %v, [%own+2];", "misaligned"),
        ("setp.lt.u32 %p0, %x, 5; @%p0 bar.sync 0; @!%p0 bar.warp.sync -1;", "cannot all be met"),
        ("prmt.b32 %v, %x, %x, 0;", "has no `prmt.b32`"),
    ],
)
def test_what_cannot_be_run_says_why(body, why):
    with pytest.raises(CannotRunError, match=why):
        run(body, data=np.zeros(64, np.uint32))
