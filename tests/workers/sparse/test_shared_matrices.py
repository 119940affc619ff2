"""Ten members of the SuiteSparse collection, if SWEEPYARD_TEST_MATRICES names their folder."""

import os
from pathlib import Path

import pytest

from workers.sparse.reading.files import read_matrix

FOLDER = os.environ.get("SWEEPYARD_TEST_MATRICES")
SIZES = {
    "bcsstk13.mtx": (2003, 83883),
    "494_bus.mtx": (494, 1666),
    "cryg2500.mtx": (2500, 12349),
    "adder_dcop_05.mtx": (1813, 11097),
    "bcspwr10.mtx": (5300, 21842),
    "young1c.mtx": (841, 4089),
    "west0479.rb": (479, 1910),
    "plskz362.rb": (362, 1760),
    "bcsstk02.rsa": (66, 4356),
    "arc130.rua": (130, 1282),
}


@pytest.mark.skipif(not FOLDER, reason="SWEEPYARD_TEST_MATRICES is not set")
def test_their_sizes_are_the_published_ones(shared_home):
    read = {name: read_matrix(Path(FOLDER, name), shared_home) for name in SIZES}
    assert {name: (each.header.rows, len(each.value)) for name, each in read.items()} == SIZES
