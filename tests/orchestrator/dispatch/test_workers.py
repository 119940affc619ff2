"""A node's workers, with no Ray."""

from contextlib import closing

import psutil
import pytest

from orchestrator.dispatch import local_executor
from orchestrator.dispatch.dispatcher import Dispatcher
from orchestrator.dispatch.execute import Chunk
from orchestrator.dispatch.executor import Node
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.dispatch.node_pool import NodePool
from orchestrator.model.codec import encode
from orchestrator.model.trial import ONE_CORE, Capacity, Needs, Order
from workers.process.attempt import Workplace

NODE = Node("node", "node", Capacity(1, 1, "type"))


def order(folder, number, needs):
    probe = encode({"secret": 1, "guess": 2, "step": number, "folder": str(folder)})
    return Order.of("halving:is_below", probe, needs, 0)


@pytest.mark.parametrize(("gpus", "workers"), [(0, 1), (1, 3)])
def test_a_worker_that_had_a_gpu_has_ended_before_the_next_trial(
    shared_home, tmp_path, monkeypatch, gpus, workers
):
    called, call = [], local_executor.Child.call

    def noting(child, *arguments):
        assert not [
            each for each in called if each != child.process.pid and psutil.pid_exists(each)
        ]
        called.append(child.process.pid)
        call(child, *arguments)

    monkeypatch.setattr(local_executor, "visible_gpus", lambda: ("0",))
    monkeypatch.setattr(local_executor.Child, "call", noting)
    with closing(LocalExecutor(NODE)) as executor:
        dispatcher, records = Dispatcher(executor, Workplace(shared_home, {})), []
        for number in range(3):
            dispatcher.submit(order(tmp_path, number, Needs(gpus=gpus)))
        while len(records) < 3:
            records += [record for _, record in dispatcher.collect(60)]
    assert ([record.fault for record in records], len(set(called))) == ([""] * 3, workers)


def test_a_pool_hands_back_only_what_it_has_not_started(shared_home, tmp_path):
    class Recalled(LocalExecutor):
        def start(self, chunk, on=None):
            if chunk is chunks[0]:
                pool.order([], (), {ONE_CORE})
            return super().start(chunk, on)

    chunks = [Chunk(Workplace(shared_home, {}), [order(tmp_path, n, ONE_CORE)]) for n in range(3)]
    pool, endings = NodePool(NODE, Recalled), {}
    pool.order(chunks, (), ())
    while len(endings) < 3:
        endings |= pool.collect(0)
    assert [len(endings[chunk.id].records) for chunk in chunks] == [1, 0, 0]
