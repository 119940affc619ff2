"""Poses, builds and runs kernels as a campaign does, but in this process."""

import functools

from scipy import sparse

from workers.build.builder import Build
from workers.build.flags import Flags
from workers.build.program import RecipeRequest, find_recipe
from workers.build.toolchain import ToolchainRequest, find_toolchain
from workers.build.trials import Built, link_program
from workers.sparse.launch import Case, Verification, verify
from workers.sparse.problem import Posing, pose_problem
from workers.sparse.programs import built_in_program, kernel_program
from workers.sparse.stored import keep_matrix
from workers.sparse.suite import Layout
from workers.sparse.tasks import DISTURBANCE

PATIENCE = 600


def dense(entries):
    shape = (entries.header.rows, entries.header.columns)
    return sparse.coo_array((entries.value, (entries.row, entries.column)), shape).toarray()


class Workbench:
    def __init__(self, attempt):
        self.attempt = attempt
        self._toolchain = functools.cache(
            lambda name: find_toolchain(ToolchainRequest(name), attempt)
        )

    def offer(self, task, matrix):
        stored = keep_matrix(sparse.csr_array(matrix), self.attempt.artifacts)
        return pose_problem(Posing(stored, task, 0, PATIENCE), self.attempt)

    def case(self, task, matrix, layout=Layout.COMPRESSED, seed=0, threads=1, timeout=PATIENCE):
        offer = self.offer(task, matrix)
        assert offer.problem, offer.reason
        return Case(offer.problem, layout, seed, threads, DISTURBANCE, timeout)

    def build(self, kernel, variant="gcc -O2"):
        """`kernel` is one of the suite, or the text of a C file."""
        artifacts = self.attempt.artifacts
        if isinstance(kernel, str):
            file = self.attempt.fresh_folder("source") / "own.c"
            file.write_text(kernel)
            program = kernel_program(file, [], file.parent, artifacts)
        else:
            program = built_in_program(kernel, artifacts)
        name, *flags = variant.split()
        toolchain = self._toolchain(name)
        recipe = find_recipe(RecipeRequest(program, toolchain), self.attempt).recipe
        build = Build(recipe, toolchain, Flags(tuple(flags)), PATIENCE)
        made = link_program(build, self.attempt)
        assert not made.failure, made.log
        return Built(build, made.files)

    def verify(self, built, case):
        return verify(Verification(built, case), self.attempt)
