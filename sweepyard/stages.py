"""The stages that built-in kinds are made of, for a kind of your own; see docs/plugins.md."""

from orchestrator.stages.blame.answer import Bisection
from orchestrator.stages.blame.descent import Descent
from orchestrator.stages.build.building import Building, VariantBuild
from orchestrator.stages.build.variants import Variant, VariantReader
from orchestrator.stages.checks import Check, check_build
from orchestrator.stages.test.baseline import establish
from orchestrator.stages.test.kind import ProgramKind
from orchestrator.stages.test.plan import Subject, read_subject
from orchestrator.stages.test.reference import Reference
from orchestrator.stages.test.section import ProgramCampaign
from orchestrator.stages.timing import time_checks
from workers.process.timing import Policy
from workers.variability.search.inquiry import Inquiry

__all__ = [
    "Bisection",
    "Building",
    "Check",
    "Descent",
    "Inquiry",
    "Policy",
    "ProgramCampaign",
    "ProgramKind",
    "Reference",
    "Subject",
    "Variant",
    "VariantBuild",
    "VariantReader",
    "check_build",
    "establish",
    "read_subject",
    "time_checks",
]
