"""`calibrate`."""

import json as json_text
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orchestrator.cli.conduct import Where
from orchestrator.cli.output import Json, SiteName
from orchestrator.cli.predict_options import rank_counts, write_file
from orchestrator.cli.run import Prefect, Ray, conclude, start_run
from orchestrator.model.settings import Settings
from workers.errors import InputError


def calibrate(
    file: Path | None = None,
    /,
    *,
    name: str = "",
    mpi: str = "",
    simgrid: Path | None = None,
    ranks: str = "",
    compiler: Annotated[str, Parameter(allow_leading_hyphen=True)] = "",
    quick: bool = False,
    output: Path | None = None,
    json: Json = False,
    site: SiteName = "",
    ray: Ray = "",
    prefect: Prefect = "",
) -> int:
    """Measure what messages and computation cost on a platform, for `predict`.

    Parameters
    ----------
    file
        A campaign of kind `calibrate`, for what the options cannot say.
    name
        By which `predict --platform` finds it. Default: `here`, or the name of SimGrid's file.
    mpi
        openmpi or mpich, where both are installed. Default: the `mpicc` on PATH.
    simgrid
        Simulate the cluster in this platform file.
    ranks
        The counts to measure with, such as 2,4,8.
    compiler
        As your programs are built. Default: 'cc -O2'.
    quick
        Small sizes and short timings, for a first look.
    output
        Also write the calibration to this JSON file.
    """
    from orchestrator.kinds.calibrate.kind import Calibration
    from orchestrator.model.codec import decode, to_json
    from workers.process.artifacts import digest_of

    keys = {
        "name": name,
        "mpi": mpi,
        "simgrid": simgrid and str(simgrid.resolve()),
        "ranks": ranks and rank_counts(ranks, "--ranks"),
        "compiler": compiler,
        "quick": quick,
    }
    given = {key: value for key, value in keys.items() if value}
    if output and (output.suffix.lower() != ".json" or not output.parent.is_dir()):
        raise InputError(
            f"{output} cannot take a calibration", "name a .json file in a folder that exists"
        )
    if file and given:
        raise InputError(
            f"--{next(iter(given))} and a campaign file do not go together", "put it in the file"
        )
    options = {"kind": "calibrate"}
    if not file:
        text = json_text.dumps(
            {"name": simgrid.stem if simgrid else "here"} | given, ensure_ascii=False
        )
        file = Settings.from_environment().home / "calibrations" / f"{digest_of(text)[:12]}.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_file(file, text)
        # Given as options too, so that a mistake is laid at the option's door.
        options |= {key: value for key, value in given.items() if isinstance(value, str)}
    state, _ = start_run(file, options, (), Where(site, True, ray, prefect))
    if output and state.summary:
        write_file(output, to_json(decode(state.summary, Calibration).platform) + "\n")
    return conclude(state, set(), json)
