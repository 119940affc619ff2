"""Works on a build's objects with all of an attempt's cores, where no engine spreads them."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue
from typing import TypeVar

from workers.build.builder import Build, Builder
from workers.build.recipe import load_recipe
from workers.process.attempt import Attempt, local_attempt

Result = TypeVar("Result")


def for_each_object(
    build: Build, steps: Collection[int], work: Callable[[Builder, int], Result], attempt: Attempt
) -> dict[int, Result]:
    """A step waits for those whose modules it uses. The first error in that order is raised."""
    recipe, idle = load_recipe(build.recipe, attempt.artifacts), SimpleQueue[Builder]()
    threads = max(min(len(attempt.cores or os.sched_getaffinity(0)), len(steps)), 1)
    futures: dict[int, Future[Result]] = {}

    def when_ready(index: int) -> Result:
        for each in set(steps).intersection(recipe.steps[index].modules_from):
            futures[each].result()
        builder = idle.get()
        try:
            return work(builder, index)
        finally:
            idle.put(builder)

    with ExitStack() as stack:
        idle.put(Builder(build, attempt))
        for _ in range(threads - 1):  # an attempt runs one command at a time
            helper = stack.enter_context(local_attempt(attempt.workplace, attempt.cores))
            helper.artifacts = attempt.artifacts  # which knows who may read the sources
            stack.callback(attempt.executions.extend, helper.executions)
            idle.put(Builder(build, helper))
        pool = ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)  # so Ctrl-C need not wait
        for index in (each for wave in recipe.waves() for each in wave if each in steps):
            futures[index] = pool.submit(when_ready, index)
        try:
            return {index: future.result() for index, future in futures.items()}
        except Exception:
            pool.shutdown(cancel_futures=True)  # the caller goes on with its attempt
            raise
