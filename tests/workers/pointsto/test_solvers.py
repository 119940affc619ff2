import random
import subprocess

import numpy as np
import pytest

from tests.workers.pointsto.systems import random_system
from workers.divergence.toolkit import find_tool
from workers.errors import InputError
from workers.pointsto import checker, naive
from workers.pointsto.constraints import (
    FEW_FUNCTIONS,
    Call,
    Condition,
    Function,
    Guard,
    Step,
    System,
)
from workers.pointsto.gpu import __main__ as gpu_command
from workers.pointsto.gpu import dense, inputs, sparse
from workers.pointsto.gpu.device import FOLDER, kernels_in, whole_source
from workers.pointsto.gpu.emulator import Emulator
from workers.pointsto.problem import prepare
from workers.pointsto.solution import Solution
from workers.pointsto.solvers import Solver, warm_up

# So low that even these small systems are grouped, and cut into tasks.
EAGER = {"imbalance": 1.0, "cells_in_task": 1, "cells_in_group": 1}


def on_the_emulator(system, home, warps=3, **switches):
    problem, device = prepare(system, home), Emulator(home, warps)
    return sparse.solve(problem, device, sparse.Switches(**switches), 2**30)


def all_compiled(system, home):
    yield from (Solver("cpu", home, threads).solve(system).solution for threads in (1, 2))
    yield Solver("emulator-dense", home).solve(system).solution
    for balance in (False, True):
        for group in (False, True):
            yield on_the_emulator(system, home, balance=balance, group=group, **EAGER)


def crowd(objects, fields, pointers, writable=1):
    """Many pointers to the same objects, of which every so many are writable."""
    system = System()
    hub = system.variable()
    firsts = [system.object(fields, at % writable > 0).first for at in range(objects)]
    system.addresses += [(hub, first) for first in firsts]
    for first in firsts[:pointers]:
        pointer, value, read = system.object(1).first, system.variable(), system.variable()
        system.addresses += [(value, first + fields - 1), (system.variable(), pointer)]
        system.offsets.append((pointer, hub, *Step(1)))
        system.stores.append((pointer, value))
        system.loads.append((read, pointer))
    return system


def test_the_cpu_solver_equals_the_naive_one(shared_home):
    solver = Solver("cpu", shared_home, threads=1)
    for seed in range(120):
        system = random_system(seed)
        assert solver.solve(system).solution.digest == naive.solve(system).digest, seed


@pytest.mark.parametrize(
    "system",
    [System(), *map(random_system, range(10)), random_system(2, 20, 40), crowd(130, 33, 2, 50)],
    ids=lambda system: f"{len(system)} constraints",
)
def test_all_solvers_agree_bit_for_bit(system, shared_home):
    expected = naive.solve(system)
    assert not any(checker.violations(system, expected))
    assert [each.digest for each in all_compiled(system, shared_home)] == [expected.digest] * 7


def test_rows_with_one_hash_are_still_compared(shared_home, monkeypatch):
    system = crowd(5, 3, 4)
    for module in (dense, sparse):
        monkeypatch.setattr(module, "likely_leaders", lambda hashes, _: np.zeros(len(hashes), "i4"))
    assert {each.digest for each in all_compiled(system, shared_home)} == {
        naive.solve(system).digest
    }


def test_grouping_saves_visits(shared_home):
    plain, grouped = (
        on_the_emulator(crowd(40, 2, 20), shared_home, balance=False, group=group).counters
        for group in (False, True)
    )
    assert (plain["groups"], grouped["groups"] > 0) == (0, True)
    assert grouped["visits"] < plain["visits"] / 4


def test_the_pool_is_taken_up_after_an_uneven_round_and_shortens_the_longest_path(shared_home):
    plain, balanced = (
        on_the_emulator(
            crowd(120, 33, 1), shared_home, 8, balance=balance, group=False, cells_in_task=2
        ).counters
        for balance in (False, True)
    )
    assert 0 == plain["pooled_rounds"] < balanced["pooled_rounds"] < balanced["rounds"]
    assert balanced["longest_path"] < plain["longest_path"] / 2


def test_on_a_large_card_only_uneven_work_starts_the_pool(shared_home):
    even, skewed = (
        on_the_emulator(system, shared_home, 4224, group=False).counters["pooled_rounds"]
        for system in (inputs.even(600), inputs.skewed(1600))
    )
    assert even == 0 < skewed


def test_the_warm_up_launches_every_kernel(shared_home, monkeypatch):
    device, launched = Emulator(shared_home), set()
    launch = device.launch
    monkeypatch.setattr(
        device, "launch", lambda name, *rest: launched.add(name) or launch(name, *rest)
    )
    warm_up(device, shared_home)
    assert launched == {f"{f.stem}.{name}" for f in FOLDER.glob("*.cu") for name in kernels_in(f)}


def test_the_gpu_command_needs_no_input(shared_home, monkeypatch, capsys):
    monkeypatch.setenv("SWEEPYARD_HOME", str(shared_home))
    words = ["--emulate", "--largest", "40", "--repeats", "1", "--methods", "dense", "paper"]
    assert gpu_command.main(words) == 0
    assert capsys.readouterr().out.count(" right ") == 4 * 4


def test_guards_give_one_answer_whether_built_in_or_staged(shared_home):
    changed = 0
    for seed in range(40):
        system, draw = random_system(seed, 12), random.Random(seed)
        unguarded = Solver("cpu", shared_home, 1).solve(system).solution
        for condition in draw.choices([Condition.REBASE, Condition.FALLBACK], [4, 1], k=30):
            system.guards.append(Guard(*draw.sample(range(1, 13), 3), condition))
        built_in, staged = (
            Solver(n, shared_home, 1).solve(system).solution for n in ("cpu", "naive")
        )
        assert built_in.digest == staged.digest, seed
        assert not any(checker.violations(system, built_in))
        assert any(checker.violations(system, unguarded)) == (unguarded.digest != built_in.digest)
        changed += unguarded.digest != built_in.digest
    assert changed > 10


@pytest.mark.parametrize("solver", ["cpu", "naive"])
def test_a_call_of_few_functions_reaches_those_that_it_supplies(solver, shared_home):
    system = System()
    few, many, argument, taken, refused = (system.variable() for _ in range(5))
    system.addresses.append((argument, system.object(1).first))
    for at in range(600):  # which is more than a block
        parameter, uses = (taken, "~p8") if at % 2 else (refused, "~f8")
        address = system.object(1, True).first
        system.functions.append(Function(address, 0, (parameter,), 0, 1, "other", uses))
        system.addresses += [(few, address)] * (at >= 600 - FEW_FUNCTIONS)
        system.addresses += [(many, address)] * (at % 9 == 0) + [(system.variable(), address)]
    for pointer, expected in ((many, [0, 0]), (few, [1, 0])):
        system.calls = [Call(0, pointer, (argument,), "v0.p8")]
        solution = Solver(solver, shared_home, 1).solve(system).solution
        assert solution.sizes[[taken, refused]].tolist() == expected
        assert not any(checker.violations(system, solution))


def test_the_checker_misses_no_missing_bit():
    """Take any bit from the least answer, and some constraint must break."""
    taken = 0
    for seed in range(8):
        system = random_system(seed, 12, 4)
        least = naive.solve(system)
        words = least.blocks.reshape(len(least.rows), -1)
        bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
        for row, column in np.argwhere(bits)[:: 1 + int(bits.sum()) // 25]:
            fewer = words.copy()
            fewer[row, column // 64] ^= np.uint64(1 << int(column) % 64)
            damaged = Solution.of_words(least.columns, least.row_of, fewer, {})
            assert any(checker.violations(system, damaged))
            assert damaged.digest != least.digest
            taken += 1
    assert taken > 80


def test_cycles_and_equal_variables_are_merged(shared_home):
    system = System()
    a, b, c, first, second, empty = (system.variable() for _ in range(6))
    system.addresses.append((a, system.object(1).first))
    system.copies += [(b, a), (c, b), (a, c), (first, empty)]
    system.loads += [(first, a), (second, c)]
    node = prepare(system, shared_home).node_of
    assert node[a] == node[b] == node[c] != node[first] == node[second] != node[empty] == 0


def test_a_chain_of_any_length_is_solved(shared_home):
    system = System(variables=100_001)
    system.addresses.append((100_000, system.object(1).first))
    system.copies += [(at, at + 1) for at in range(1, 100_000)]
    assert Solver("cpu", shared_home).solve(system).solution.pairs == 100_000


def test_too_little_memory_is_refused_with_the_amount_or_goes_to_the_sparse_solver(shared_home):
    # 25,600 fields, each with a row of as many bits, take 78 MiB, and so may their copy.
    system = crowd(400, 64, 1)
    with pytest.raises(InputError, match=r"need 16\d\.\d MiB, and 100\.0 MiB can be had"):
        Solver("emulator-dense", shared_home, memory=100 * 2**20).solve(system)
    small = crowd(6, 64, 1)
    memory = dense.bytes_needed(prepare(small, shared_home)) - 1
    assert "sparse" in Solver("emulator", shared_home, memory=memory).solve(small).method
    assert "dense" in Solver("emulator", shared_home, memory=memory + 1).solve(small).method
    for name in ("cpu", "emulator-paper"):
        with pytest.raises(InputError, match=r"needs .* MiB"):
            Solver(name, shared_home, memory=1000).solve(small)


def test_the_kernels_compile_for_sm_90(attempt, tmp_path):
    try:
        nvcc = find_tool("nvcc", attempt)
    except InputError as error:
        pytest.skip(str(error))
    for file in FOLDER.glob("*.cu"):
        source, binary = tmp_path / file.name, tmp_path / "kernels.cubin"
        source.write_text(whole_source(file))
        flags = ["-arch=sm_90", "-std=c++17", "-cubin", "-Werror=all-warnings"]
        subprocess.run([nvcc, *flags, source, "-o", binary], check=True)
        assert all(f".text.{name}\0".encode() in binary.read_bytes() for name in kernels_in(file))
