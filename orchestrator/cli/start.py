"""The entry point. It stands apart so that its first line runs before any other import."""

import gc


def main() -> int:
    # Imports make a great many objects that never die. Tracing them again and again, and once
    # more at exit, would be a fifth of a short command's time.
    gc.set_threshold(100_000)
    from orchestrator.cli.main import run_command

    try:
        return run_command()
    finally:
        gc.freeze()
