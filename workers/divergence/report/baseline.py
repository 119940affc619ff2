"""Recognises findings from one run to the next, so that only new ones fail a build."""

import hashlib
import json
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from workers.divergence.report.model import KernelFinding
from workers.divergence.selection import short_name
from workers.errors import InputError
from workers.sarif import FINGERPRINT_KEY

MAX_BASELINE_BYTES = 256 * 2**20
_REMEDY = "give a file that `sweepyard divergence` wrote with --json or --sarif"


def with_fingerprints(
    findings: list[KernelFinding], signature: str, folder: str
) -> list[KernelFinding]:
    """Identify each finding by its file, kernel and sort, and by the text of its line.

    Findings that agree in all of these are told apart by their order in the file.
    """
    kernel = short_name(signature).partition("<")[0]
    lines = {file: _lines_of(Path(folder, file)) for file in {each.file for each in findings}}
    seen: Counter[str] = Counter()
    marked = {}
    for finding in sorted(findings, key=lambda each: (each.minor, each.line)):
        line = b"".join(lines[finding.file][finding.line - 1 : finding.line])
        text = os.fsdecode(b"".join(line.partition(b"//")[0].split()))
        identity = "\0".join((finding.file, kernel, finding.trouble, text))
        seen[identity] += 1
        digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
        marked[finding] = replace(finding, fingerprint=f"{digest}:{seen[identity]}")
    return [marked[finding] for finding in findings]


def _lines_of(file: Path) -> list[bytes]:
    """Read a source's lines. If it is not here, its findings are known by their order alone."""
    try:
        return file.read_bytes().splitlines() if file.is_file() else []
    except OSError:
        return []


@dataclass(frozen=True)
class Baseline:
    minor: frozenset[str]
    warnings: frozenset[str]

    def is_new(self, finding: KernelFinding) -> bool:
        """Tell whether a finding is new, as one is that has stopped being minor."""
        was_minor = finding.minor and finding.fingerprint in self.minor
        return not was_minor and finding.fingerprint not in self.warnings


def read_baseline(file: Path) -> Baseline:
    try:
        if file.stat().st_size > MAX_BASELINE_BYTES:
            raise InputError(
                f"this file is over {MAX_BASELINE_BYTES >> 20} MiB", _REMEDY, str(file)
            )
        document = json.loads(file.read_bytes())
        if "runs" in document:
            results = (result for run in document["runs"] for result in run["results"])
            known = {
                (r["partialFingerprints"][FINGERPRINT_KEY], r["level"] == "note") for r in results
            }
        else:
            findings = (finding for kernel in document["kernels"] for finding in kernel["findings"])
            known = {(each["fingerprint"], each["minor"]) for each in findings}
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", "check the path") from None
    except (ValueError, RecursionError) as error:
        place = f"{file}:{getattr(error, 'lineno', 1)}"
        raise InputError("this is not JSON", _REMEDY, place) from None
    except (KeyError, TypeError):
        raise InputError("this holds no findings with fingerprints", _REMEDY, str(file)) from None
    return Baseline(
        minor=frozenset(fingerprint for fingerprint, minor in known if minor),
        warnings=frozenset(fingerprint for fingerprint, minor in known if not minor),
    )
