"""Room to recurse in: an unrolled loop leaves terms that are as deep as it was long."""

import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")

_FRAMES, _STACK = 100_000, 512 << 20


def with_deep_stack(work: Callable[[], Result]) -> Result:
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    frames, stack = sys.getrecursionlimit(), threading.stack_size(_STACK)
    sys.setrecursionlimit(_FRAMES)
    gc.disable()  # terms are many, and their counts of references free them
    try:
        # A daemon, so that Ctrl-C does not have to wait for it.
        threading.Thread(target=run, daemon=True).start()
        return result.result()
    finally:
        threading.stack_size(stack)
        gc.enable()
        if result.done():
            sys.setrecursionlimit(frames)
