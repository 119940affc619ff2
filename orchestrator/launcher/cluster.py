"""The default backend: a Prefect flow whose trials run on Ray, each started or joined."""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from orchestrator.batch.allocation import Granted, NodeProcesses
from orchestrator.dispatch import launch as ray_launch
from orchestrator.engine.driver import Backend
from orchestrator.engine.prepare import Prepared
from orchestrator.flows import launch as prefect_launch
from orchestrator.launcher.head import Head, join_head, publishing
from orchestrator.launcher.preflight import node_problem
from orchestrator.model.settings import Settings
from orchestrator.model.site import Placement
from orchestrator.model.terminal import say
from orchestrator.store.writer import Writer
from workers.errors import UnfinishedError

Value = TypeVar("Value")


class ClusterBackend(Backend):
    def __init__(
        self,
        home: Path,
        where: Placement,
        unattended: bool,
        granted: Granted | None,
        stack: ExitStack,
    ) -> None:
        """What starts ends with `stack`. If `unattended`, a Prefect that is down is replaced."""
        self._home, self._granted = home, granted
        self._joins_prefect = bool(where.prefect)
        if where.prefect and (unattended or granted):
            self._joins_prefect = prefect_launch.is_reachable(where.prefect)
        prefect = self._ray = None
        if not self._joins_prefect:
            prefect = stack.enter_context(prefect_launch.start_prefect(home))
        if not where.ray:
            self._ray = stack.enter_context(ray_launch.start_ray(home, _peers(granted)))
        prefect_launch.point_at(prefect.address() if prefect else where.prefect, home)
        ray_launch.keep_quiet()

        with _without_collection():
            # Only now, with their settings in place and their servers starting beside us.
            from orchestrator.dispatch.pool_executor import PoolExecutor
            from orchestrator.dispatch.ray_executor import RayExecutor, connected
            from orchestrator.flows import flow

        self._head = Head.of_this_process(self._ray.address() if self._ray else where.ray)
        nodes = granted and stack.enter_context(join_head(self._head, granted, home))
        is_pooled = granted or (self._ray and ray_launch.needs_pool())
        self._cluster = stack.enter_context(
            connected(self._head.address, home, PoolExecutor if is_pooled else RayExecutor)
        )
        if granted and nodes:
            self._await_nodes(len(granted.hosts), nodes)
        flow.check_server(prefect)
        self._flow = flow
        super().__init__(self._cluster)

    def _await_nodes(self, count: int, nodes: NodeProcesses) -> None:
        self._cluster.await_nodes(lambda here: not nodes.is_alive or here + nodes.ended >= count)
        if (here := len(self._cluster.nodes)) < count:
            problem = f"{here} of the allocation's {count} nodes have joined\n{nodes.last_words}"
            if not here:
                raise UnfinishedError(problem.strip())
            say(problem.strip())

    def check_nodes(self, prepared: Prepared) -> None:
        if self._granted:
            toolchains = list(prepared.kind.toolchains(prepared.plan).values())
            self._cluster.require(functools.partial(node_problem, prepared.workplace, toolchains))
        super().check_nodes(prepared)

    def check_alive(self) -> None:
        if self._ray:
            self._ray.check()
        if self._granted:
            self._granted.check_time()

    def as_flow(self, kind: str, writer: Writer, work: Callable[[], None]) -> None:
        def in_flow(flow_run: str) -> None:
            page = self._flow.page_of(flow_run) if self._joins_prefect else None
            writer.flush(flow_run=flow_run, flow_page=page)
            with publishing(self._head, self._home, writer.id) if is_job else nullcontext():
                work()

        is_job = self._granted and self._granted.run_id
        if self._joins_prefect and writer.last_flow_run:
            self._flow.close_dead_flow(writer.last_flow_run)
        self._flow.as_flow(kind, writer.id, in_flow)

    def as_task(self, name: str, work: Callable[[], Value]) -> Value:
        values: list[Value] = []
        self._flow.as_task(name, lambda: values.append(work()))
        return values[0]


def _peers(granted: Granted | None) -> list[str]:
    """Name hosts on the network by which nodes will come. Other jobs' are not known yet, but they
    all reach the database."""
    if not granted:
        return []
    site, database = granted.scheduler.site, urlsplit(Settings.from_environment().database_url)
    beyond = [database.hostname] if site and site.jobs > 1 and database.hostname else []
    return [granted.hosts[-1].address, *beyond]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause garbage collection. Imports make millions of objects that never die."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
