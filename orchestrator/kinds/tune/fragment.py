"""Writes a winner as text for the project's own build, and tries that build on every test."""

import dataclasses

from orchestrator.kinds.tune.track import CheckedBuild, ProgramTrack, own_files, probing_of
from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.probing import MixingError
from orchestrator.stages.tuning.space import ARITHMETIC
from workers.build.flags import Flags
from workers.build.fragments import Fragment, FragmentRequest, find_fragment
from workers.build.program import Program
from workers.build.recipe import Role

MAX_LOSS = 0.02


def fragment_of(run: Run, program: Program, track: ProgramTrack, winner: CheckedBuild) -> Fragment:
    candidate, build, recipe = winner.candidate, winner.build.build, winner.build.recipe
    if not (program.own_build and build and recipe and candidate):
        return Fragment()
    files = own_files(candidate) or {recipe.steps[i].name for i in recipe.having(Role.OBJECT)}
    profile_flags = build.flags.added[len(candidate.words()) :]
    request = FragmentRequest(
        build=program.own_build,
        toolchain=build.toolchain,
        timeout=program.timeout,
        recipe=build.recipe,
        sources=tuple(sorted(set(files) - set(candidate.strict_files))),
        flags=build.flags.added,
        also_link=True,
        others=candidate.strict_files,
        other_flags=(*candidate.words(without=ARITHMETIC), *profile_flags),
    )
    probings = [probing_of(run, each) for each in track.references]
    try:
        (found,) = probings[0].work(find_fragment, [request], whole_node=True)
        if found.problem:
            return found
        rebuilt = dataclasses.replace(
            build, recipe=found.recipe, flags=Flags((), as_built=True), lender=None, borrowed=()
        )
        if any(each.of_builds([rebuilt])[0].differs for each in probings):
            return Fragment(problem="with it, the project's build does not give the right numbers")
        (linked,) = probings[0].build([rebuilt])
    except MixingError as error:
        return Fragment(problem=str(error))
    checks = {n: dataclasses.replace(each, built=linked.built) for n, each in winner.checks.items()}
    (speedup,) = track.race(winner, [dataclasses.replace(winner, checks=checks)])
    if not speedup or speedup.high < 1 - MAX_LOSS:
        return Fragment(problem="beside the project's own flags, it is slower; replace those")
    compilers = sorted({each.path for each in build.toolchain.compilers.values()})
    head = f"# For {candidate.toolchain} alone ({', '.join(compilers)})"
    return dataclasses.replace(found, text=f"{head}\n{found.text}")
