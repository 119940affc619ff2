"""What a search may spend, as a campaign file gives it."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from orchestrator.campaign.fields import mistake, seconds_in, whole_number

MIN_BUILDS = 4


@dataclass(frozen=True)
class Budget:
    builds: int | None = None
    seconds: float | None = None


def _budget(given: Any) -> Budget:
    if found := re.fullmatch(r"(?i)\s*(\S+?)\s*builds?\s*", str(given)):
        if (builds := whole_number(found[1])) < MIN_BUILDS:
            raise mistake("that is too few builds to search with", f"give {MIN_BUILDS} or more")
        return Budget(builds=builds)
    if not re.search("[a-z:]", str(given).lower()) or not seconds_in(given):
        raise mistake(f"`{given}` is no budget", "write it like `5m` or `100 builds`")
    return Budget(seconds=seconds_in(given))


GivenBudget = Annotated[Budget, BeforeValidator(_budget, json_schema_input_type=str)]
