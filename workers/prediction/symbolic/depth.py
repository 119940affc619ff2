"""Runs the analysis with a deep stack and a time limit. Unrolled loops leave very deep terms."""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from workers.errors import InputError

Result = TypeVar("Result")

_FRAMES, _STACK = 100_000, 512 << 20
_UNWINDING = 10
MAX_SECONDS = 300.0
"""The default limit on processor time."""


class TooSlowError(InputError):
    def __init__(self, seconds: float = MAX_SECONDS) -> None:
        problem = f"the analysis was stopped after {seconds:g} s"
        super().__init__(problem, "predict for fewer ranks or a smaller problem")


def with_deep_stack(work: Callable[[], Result], seconds: float = MAX_SECONDS) -> Result:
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
        thread, start = threading.Thread(target=run, daemon=True), time.process_time()
        thread.start()
        while not wait([result], min(seconds, 1)).done:
            if time.process_time() - start > seconds:
                stop = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(TooSlowError)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(*stop)
                wait([result], _UNWINDING)
                raise TooSlowError(seconds)
        return result.result()
    finally:
        threading.stack_size(stack)
        gc.freeze()  # these two make them old, or the collector would go through them three times
        gc.unfreeze()
        gc.enable()
        if result.done():
            sys.setrecursionlimit(frames)
