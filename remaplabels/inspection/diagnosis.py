"""One verdict on a dataset, from the records of all its labels. Each label is reported once, under its root cause."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from remaplabels.explain.causes import Cause
from remaplabels.explain.evidence import Evidence, LabelValues
from remaplabels.explain.value_causes import ValueCauses
from remaplabels.inspection import comparisons, dataset_checks, label_checks
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import Finding, root_causes
from remaplabels.inspection.record import Record


def diagnose(data: Dataset) -> list[Finding]:
    """The findings about each label, and then any about the dataset."""
    of_labels = root_causes(findings_of_labels(data.records, data.expected))
    of_dataset = root_causes(dataset_checks.findings_of(data))
    return [*of_labels.values(), *of_dataset.values()]


def findings_of_labels(records: Sequence[Record], expected: Expectation) -> Iterable[Finding]:
    """All that are found, with each label's causes before their symptoms."""
    faultless = set()  # most labels differ from an earlier one only in their counts
    for record, cause in zip(records, _causes(records, expected), strict=True):
        facts = record.failure, record.judgement, record.layers, record.file, record.case, cause
        if facts not in faultless:
            findings = label_checks.findings_of(record, expected, cause)
            if not findings:
                faultless.add(facts)
            yield from findings
    yield from itertools.chain.from_iterable(compare(records, expected) for compare in comparisons.COMPARISONS)


def errors_of_labels(records: Sequence[Record], expected: Expectation) -> dict[str, Finding]:
    """The labels that ``check`` calls wrong, and so that ``convert`` refuses."""
    return root_causes(finding for finding in findings_of_labels(records, expected) if finding.is_error)


def _causes(records: Sequence[Record], expected: Expectation) -> list[Cause | None]:
    """The cause of each label's fault. That of rejected values is found from the values and names of all."""
    faults = [record.judgement.fault for record in records]
    causes = [None if fault is None else fault.cause for fault in faults]
    rules = {fault.part: fault.rule for fault in faults if fault is not None and fault.cause is None}
    if not rules:
        return causes

    values = [_values_of(record) for record in records]
    labels = [label for label in values if label is not None]
    finders = {
        part: ValueCauses(Evidence(labels, rule, expected.given_ignore, expected.convention))
        for part, rule in rules.items()
        if rule is not None
    }
    for index, (fault, label) in enumerate(zip(faults, values, strict=True)):
        if fault is not None and fault.cause is None and label is not None:
            causes[index] = finders[fault.part](label)

    shared = next((cause for cause in causes if cause is not None and cause.everywhere), None)
    for index, label in enumerate(values):
        if causes[index] is None and label is not None:
            causes[index] = shared
    return causes


def _values_of(record: Record) -> LabelValues | None:
    fault = record.judgement.fault
    if fault is not None:
        return None if fault.seen is None else fault.seen._replace(name=record.name, padded=record.padded)
    counts: dict[int, int] = {}
    for label, count in zip(record.labels or (), record.counts, strict=False):
        if not isinstance(label, int):
            return None
        counts[label] = counts.get(label, 0) + count
    if not counts:
        return None
    return LabelValues(
        record.name, tuple(counts), tuple(counts.values()), frozenset(), record.dims, padded=record.padded
    )
