import dataclasses
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from orchestrator.store.claim import Claim, Owner


@pytest.mark.parametrize(
    ("unlike", "is_broken"),
    [
        ({}, False),
        ({"started": "1"}, True),  # its number has been given to another process
        ({"table": "an-earlier-boot/pid:[1]"}, True),
        ({"host": "login2", "started": "1"}, False),
        ({"table": Owner.this_process().table + "0", "started": "1"}, False),  # another container
    ],
)
def test_a_claim_is_broken_only_if_its_owner_is_seen_to_be_dead(tmp_path, unlike, is_broken):
    claim, ours = Claim(tmp_path / "owner"), Owner.this_process()
    first = claim.take(dataclasses.replace(Owner.this_process(), **unlike))
    assert claim.take(ours) == claim.owner() == (ours if is_broken else first)
    assert os.listdir(tmp_path) == ["owner"]


def count_and_die(folder, times):
    """Each turn ends as a death does, so all the others race to break the claim."""
    claim = Claim(folder / "owner")
    for _ in range(times):
        ours = Owner.this_process()
        assert claim.take(ours, patience=60) == ours
        (folder / "count").write_text(str(int((folder / "count").read_text()) + 1))
        assert claim.replace(ours, dataclasses.replace(Owner.this_process(), started="1"))


def test_of_those_who_find_an_owner_dead_one_succeeds_it(tmp_path):
    (tmp_path / "count").write_text("0")
    with ProcessPoolExecutor(4, multiprocessing.get_context("fork")) as pool:
        list(pool.map(count_and_die, [tmp_path] * 4, [100] * 4))
    assert (tmp_path / "count").read_text() == "400"
