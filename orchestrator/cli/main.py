"""The `sweepyard` command, and its exit statuses."""

import os
import sys
from collections.abc import Callable

from cyclopts import App, CycloptsError, Parameter

from orchestrator import __version__
from orchestrator.cli import (
    bisect,
    check,
    divergence,
    export,
    init,
    matrix,
    replay,
    run,
    runs,
    show,
    verify,
)
from orchestrator.cli.output import ExitStatus, say
from workers.errors import InputError, UnfinishedError

app = App(
    name="sweepyard",
    help="Which builds of a program are fast, and which change its numbers.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)
_COMMANDS: list[Callable[..., int | None]] = [
    init.init,
    check.check,
    run.run,
    run.resume,
    bisect.bisect,
    bisect.repair,
    runs.runs,
    show.show,
    export.export,
    replay.replay,
    verify.verify,
    matrix.matrix,
    divergence.divergence,
]
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)


def run_command() -> int:
    try:
        status = app(exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        say(f"{error} See `sweepyard --help`.")
        return ExitStatus.BAD_INPUT
    except InputError as error:
        say(str(error))
        return ExitStatus.BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.FINISHED
    except (UnfinishedError, OSError) as error:
        say(str(error))
        return ExitStatus.UNFINISHED
    except KeyboardInterrupt:
        say("stopped")
        return ExitStatus.UNFINISHED
    return int(status or ExitStatus.FINISHED)
