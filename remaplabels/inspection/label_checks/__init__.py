"""The findings that a label's record gives by itself, or with the cause that the whole dataset points to."""

from __future__ import annotations

from collections.abc import Callable

from remaplabels.explain.causes import Cause
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import Finding
from remaplabels.inspection.label_checks import names, storage, values
from remaplabels.inspection.label_checks.inspected import Inspected
from remaplabels.inspection.label_checks.names import class_files
from remaplabels.inspection.record import Record

__all__ = ["class_files", "findings_of"]

# A cause comes before its symptoms, as only a label's first error is reported.
CHECKS: list[Callable[[Inspected], Finding | None]] = [
    storage.failure,
    values.scan,
    names.overlaps,
    names.one_file_a_class,
    names.contradiction,
    storage.lossy,
    values.joined,
    storage.missing_colors,
    storage.white_first,
    values.rejected,
    names.other_edition,
    storage.layers,
    values.two_foregrounds,
    values.no_data,
    storage.equal_channels,
    values.smeared,
    storage.inverted,
    storage.rotated,
    values.all_ignored,
]


def findings_of(record: Record, expected: Expectation, cause: Cause | None = None) -> list[Finding]:
    """What every check finds in one label. ``cause`` is the one that the diagnosis gave it."""
    label = Inspected(record, expected, cause)
    findings = []
    for check in CHECKS:
        finding = check(label)
        if finding is not None:
            findings.append(finding)
    return findings
