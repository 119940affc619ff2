"""The `sweepyard` command, and its exit statuses."""

import os
import sys

from cyclopts import App, CycloptsError, Group, Parameter

from orchestrator import __version__
from orchestrator.cli.output import ExitStatus
from orchestrator.model.settings import load_saved_variables
from orchestrator.model.terminal import say
from workers.errors import InputError, UnfinishedError

app = App(
    name="sweepyard",
    help="Which builds of a program are fast, and which change its numbers.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS = {
    "Starting out": {
        "doctor:doctor": "Say which tools are here, and how to get the others.",
        "example:example": "Copy an example out, to run and to change.",
        "init:init": "Write a campaign for a source tree and the installed compilers.",
        "check:schema": "Print a JSON Schema of campaign files, for editors.",
    },
    "Campaigns": {
        "check:check": "Validate a campaign and count its work, running none of it.",
        "run:run": "Run a campaign.",
        "run:resume": "Carry on with a run that did not finish. No finished trial is repeated.",
        "jobs:status": "Say how far a run has got, and what its batch jobs are doing.",
        "jobs:logs": "Print what a run's batch jobs have written.",
        "jobs:cancel": "Stop a run, and its batch jobs. It can be resumed.",
    },
    "Results": {
        "runs:runs": "List runs, newest first.",
        "show:show": "Show a run's report, or its results.",
        "export:export": "Write a run's results, a row for each.",
        "replay:replay": "Repeat one trial here, and print its exact commands.",
        "compare:compare": "Say what got slower, faster or changed from one run to another.",
        "compare_commits:compare_commits": "Say what a branch does to the numbers and the speed.",
    },
    "Pages": {
        "dashboard:dashboard": "Serve pages over the store, until stopped.",
        "dashboard:report": "Write a run's page as one file that needs no server.",
        "dashboard:reader": "Make a Postgres role that can only read, and print its URL.",
    },
    "Analyses": {
        "bisect:bisect": "Find the flags, files, functions or lines behind a difference.",
        "bisect:repair": "Take a variant's flags back on just the files that make it differ.",
        "bisect:digits": "Count each output's significant digits, and find where the rest go.",
        "matrix:matrix": "Read a sparse matrix file, and describe it.",
        "pointsto:pointsto": "Find what a program's pointers and indirect calls may lead to.",
        "divergence:divergence": "Find CUDA kernels' unsafe barriers and slow accesses.",
        "allocate:allocate": "Rewrite CUDA kernels to spill less, and keep the best version.",
        "predict:predict": "Predict an MPI program's messages and run time from its source.",
        "calibrate:calibrate": "Measure what messages and computation cost on a platform.",
    },
    "Nightlies": {
        "night:night": "Run a campaign's night, look for changes, and send one digest.",
        "schedule:schedule": "Have a campaign run every night.",
        "events:events": "List the slowdowns and changed results found over time.",
        "events:acknowledge": "Close events that have been seen to.",
        "events:accept": "Make a run's results the reference for its campaign's later nights.",
        "events:bisect_commits": "Find the commit behind an event.",
    },
    "Upkeep": {
        "services:up": "Start Postgres, Prefect, the schedule runner and the dashboard.",
        "services:down": "Stop what `up` started. Nothing stored is lost.",
        "services:gc": "Free old runs' artifacts and cached builds. Results and references stay.",
        "backup:backup": "Write the store and its artifacts to one file, while runs go on.",
        "backup:restore": "Fill an empty home folder and database from a backup.",
        "imports:import_": "Add benchmarks' result files, or another store, to this store.",
        "verify:verify": "Check the store and its artifacts for damage.",
    },
}
"""By `module:function`. A module is imported only when its command is used."""
for title, commands in _COMMANDS.items():
    group = Group.create_ordered(title)
    for position, (command, summary) in enumerate(commands.items()):
        name = command.partition(":")[2].rstrip("_").replace("_", "-")
        app.command(
            f"orchestrator.cli.{command}", name, help=summary, group=group, sort_key=position
        )
app.command("orchestrator.cli.jobs:serve_allocation", show=False)


def run_command() -> int:
    try:
        load_saved_variables()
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
