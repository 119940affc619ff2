"""Objects that are compiled side by side, outside the engine."""

import os
import threading

import pytest

from workers.build.builder import Build, Builder, BuildError
from workers.build.flags import Flags
from workers.build.parallel import for_each_object
from workers.build.recipe import Role

USERS = {f"a{n}.f90": f"subroutine a{n}\n use middle\nend\n" for n in range(4)}
SOURCES = USERS | {
    "b.f90": "module middle\n use bottom\nend\n",
    "c.f90": "module bottom\nend\n",
    "main.f90": "end\n",
}


@pytest.fixture
def compile_all(project, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))

    def compiled(sources, work=Builder.product):
        project.write(sources)
        build = Build(project.find("sources: '*.f90'").recipe, project.toolchain, Flags(()), 60)
        steps = project.recipe.having(Role.OBJECT)
        return for_each_object(build, steps, work, project.attempt)

    return compiled


def test_each_is_compiled_once_and_recorded(compile_all, project):
    assert len(compile_all(SOURCES)) == len(SOURCES)
    commands = [each.arguments for each in project.attempt.executions if "-c" in each.arguments]
    assert sorted(e[-3] for e in commands if e[-3] in SOURCES) == sorted(SOURCES)
    assert project.build().commands_run == 1


def test_an_error_comes_with_its_own_log(compile_all):
    with pytest.raises(BuildError, match=r"b\.f90") as caught:
        compile_all(SOURCES | {"b.f90": "module middle\n nonsense\nend\n"})
    assert "nonsense" in caught.value.log


def test_independent_steps_overlap(compile_all):
    together = threading.Barrier(len(USERS))
    assert sorted(
        compile_all(dict.fromkeys(USERS, "end"), lambda *_: together.wait(60)).values()
    ) == [0, 1, 2, 3]


def test_objects_of_private_sources_stay_private(compile_all, project):
    project.write(SOURCES)
    for name in SOURCES:
        (project.folder / name).chmod(0o600)

    def mode(builder, index):
        return builder.cache.files.path(builder.product(index)).stat().st_mode

    assert not any(each & 0o044 for each in compile_all({}, mode).values())
