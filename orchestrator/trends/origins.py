"""What differs in the provenance of two runs: the first suspects for any change between them."""

from dataclasses import dataclass

from orchestrator.store import queries
from orchestrator.store.database import Store
from workers.process.artifacts import digest_of


@dataclass(frozen=True)
class Difference:
    what: str
    before: str
    after: str

    @property
    def is_of_a_file(self) -> bool:
        return self.what.startswith("file ")

    def __str__(self) -> str:
        return f"{self.what}: {self.before or 'none'} -> {self.after or 'none'}"


def differences(store: Store, before: str, after: str) -> list[Difference]:
    was, now = (_facts(store, each) for each in (before, after))
    return [
        Difference(what, was.get(what, ""), now.get(what, ""))
        for what in was | now
        if was.get(what) != now.get(what)
    ]


def compiler_differences(store: Store, before: str, after: str) -> list[Difference]:
    """Keep those of the compilers that both runs used."""
    unlike = (each for each in differences(store, before, after) if each.before and each.after)
    return [each for each in unlike if each.what.startswith("compiler ")]


def _facts(store: Store, run_id: str) -> dict[str, str]:
    provenance = queries.definition_of(store, run_id).provenance
    machines = queries.machines_of(store, run_id)
    checkout = provenance.checkout
    return {
        "commit": f"{checkout.commit[:12]}{' with changes' * checkout.dirty}" if checkout else "",
        **{
            f"compiler {each.toolchain} for {each.language}": f"{each.version} [{each.digest[:8]}]"
            for each in provenance.compilers
        },
        "host": ", ".join(sorted({each.host for each in machines})),
        "node type": ", ".join(sorted({each.node_type for each in machines})),
        "system": ", ".join(sorted({each.system for each in machines})),
        "campaign file": digest_of(provenance.campaign)[:8],
        "Sweepyard": provenance.sweepyard,
        **{f"variable {name}": value for name, value in provenance.environment.items()},
        **{f"file {name}": digest[:8] for name, digest in provenance.sources.items()},
    }
