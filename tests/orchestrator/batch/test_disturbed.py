import os
import random

import pytest

from tests.support.faults import FAULTS, Disturbance
from tests.support.schedulers import running_scheduler, slurm_allocation


@pytest.mark.slow
def test_one_of_each_fault_loses_and_doubles_nothing(postgres, tmp_path):
    campaign = """
        kind: command
        parameters: {n: {from: 1, to: 600}}
        command: echo ${n} > out; PAUSE
        files: out
    """
    faults = list(FAULTS)
    with running_scheduler("slurm") as hosts, slurm_allocation(hosts) as variables:
        disturbance = Disturbance(
            hosts, postgres, tmp_path, os.environ | variables, random.Random(1)
        )
        disturbance.run(campaign, faults)
    assert faults == []
