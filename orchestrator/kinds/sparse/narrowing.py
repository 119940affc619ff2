"""The part of a plan that one result rests on, for trying commits."""

from collections.abc import Mapping
from dataclasses import replace

from orchestrator.kinds.sparse.plan import SparsePlan
from orchestrator.model.result import Parameter
from workers.sparse.suite import Layout, conversion_for
from workers.sparse.tasks import Task


def narrow(plan: SparsePlan, parameters: Mapping[str, Parameter]) -> SparsePlan:
    """Narrow to one result and what it is compared with: the baseline, and other layouts."""
    names = set()
    for kernel in plan.kernels:
        if kernel.name == parameters["kernel"]:
            names |= {kernel.name, kernel.version_of}
            if isinstance(kernel.task, Task):
                names.add(conversion_for(kernel.task).name)
    wanted = (parameters["layout"], Layout.COMPRESSED)
    kernels = tuple(
        replace(kernel, layouts=layouts)
        for kernel in plan.kernels
        if kernel.name in names
        and (layouts := tuple(each for each in kernel.layouts if each in wanted))
    )
    baseline, *others = plan.variants
    is_listed = any(each.name == parameters["variant"] for each in plan.variants)
    return replace(
        plan,
        budget=None if is_listed else plan.budget,
        kernels=kernels or plan.kernels,
        matrices=tuple(each for each in plan.matrices if each.name == parameters["matrix"]),
        variants=(baseline, *(each for each in others if each.name == parameters["variant"])),
    )
