"""What a sweep did, and did not do, to the project's own build."""

from dataclasses import dataclass

from orchestrator.stages.build.variants import Variant
from workers.build.arguments import grouped
from workers.build.families import Dialect
from workers.build.recipe import Recipe, Role


@dataclass(frozen=True)
class FlagChange:
    removed: list[str]
    added: list[str]


def flag_change(variant: Variant, recipe: Recipe, dialect: Dialect) -> FlagChange:
    varied = (step for step in recipe.steps if not step.compiler)
    own = {option for step in varied for option in grouped(step.words, dialect.with_value)}
    removed = sorted(
        " ".join(option) for option in own if not variant.flags.keeps(option, dialect.replaces)
    )
    return FlagChange(
        removed, [" ".join(option) for option in grouped(variant.flags.added, dialect.with_value)]
    )


def not_varied(recipe: Recipe) -> list[str]:
    """Return the parts of the program that are the same in every variant."""
    given = (
        step.name
        for step in recipe.steps
        if step.role == Role.GIVEN or step.compiler or step.name.endswith(".s")
    )
    return sorted({*given, *recipe.fixed})
