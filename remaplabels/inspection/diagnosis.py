"""One verdict on a dataset, from the records of all its labels. Each label is reported once, under its root cause."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from remaplabels.engine.plan import Rule
from remaplabels.explain.causes import Cause
from remaplabels.explain.evidence import Evidence, LabelValues
from remaplabels.explain.value_causes import ValueCauses
from remaplabels.inspection import comparisons, dataset_checks, label_checks
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import Finding, root_causes
from remaplabels.inspection.record import Record


def diagnose(dataset: Dataset) -> list[Finding]:
    """The findings about each label, and then any about the dataset."""
    of_labels = root_causes(findings_of_labels(dataset.records, dataset.expected))
    of_dataset = root_causes(dataset_checks.findings_of(dataset))
    return [*of_labels.values(), *of_dataset.values()]


def findings_of_labels(records: Sequence[Record], expected: Expectation) -> Iterable[Finding]:
    """All that are found, with each label's causes before their symptoms."""
    # Most labels differ from an earlier one only in their counts, so the checks need not run on the same facts twice.
    faultless = set()
    for record, cause in zip(records, _causes(records, expected), strict=True):
        facts = record.failure, record.judgement, record.layers, record.file, record.case, cause
        if facts not in faultless:
            findings = label_checks.findings_of(record, expected, cause)
            if not findings:
                faultless.add(facts)
            yield from findings
    for compare in comparisons.COMPARISONS:
        yield from compare(records, expected)


def errors_of_labels(records: Sequence[Record], expected: Expectation) -> dict[str, Finding]:
    """The labels that ``check`` calls wrong, and so that ``convert`` refuses."""
    return root_causes(finding for finding in findings_of_labels(records, expected) if finding.is_error)


def _causes(records: Sequence[Record], expected: Expectation) -> list[Cause | None]:
    """The cause of each label's fault. That of rejected values is found from the values and names of all."""
    causes: list[Cause | None] = []
    rules: dict[int, Rule] = {}  # of each step that rejected values for a cause that is still to be found
    for record in records:
        fault = record.judgement.fault
        if fault is None:
            causes.append(None)
            continue
        causes.append(fault.cause)
        if fault.cause is None and fault.rule is not None:
            rules[fault.part] = fault.rule
    if not rules:
        return causes

    values = [_values_of(record) for record in records]
    labels = [label for label in values if label is not None]
    finders = {
        part: ValueCauses(Evidence(labels, rule, ignore=expected.given_ignore, legend=expected.convention))
        for part, rule in rules.items()
    }
    for index, label in enumerate(values):
        fault = records[index].judgement.fault
        if fault is not None and fault.cause is None and label is not None:
            causes[index] = finders[fault.part](label)

    shared = _shared_cause(causes)
    for index, label in enumerate(values):
        if causes[index] is None and label is not None:
            causes[index] = shared
    return causes


def _shared_cause(causes: Iterable[Cause | None]) -> Cause | None:
    """The first cause that also holds for the labels that pass, as a shift by one does."""
    for cause in causes:
        if cause is not None and cause.everywhere:
            return cause
    return None


def _values_of(record: Record) -> LabelValues | None:
    """The label as evidence. None if it holds colours, or has a fault whose cause is known already."""
    fault = record.judgement.fault
    if fault is not None:
        if fault.seen is None:
            return None
        return fault.seen._replace(name=record.name, padded=record.padded)

    labels = record.labels
    if not labels:
        return None
    counts: dict[int, int] = {}  # several stored floats may have been rounded to one number
    for label, count in zip(labels, record.counts, strict=False):
        if not isinstance(label, int):
            return None
        counts[label] = counts.get(label, 0) + count
    if not counts:
        return None
    return LabelValues(
        name=record.name,
        values=tuple(counts),
        counts=tuple(counts.values()),
        strays=frozenset(),
        dims=record.dims,
        padded=record.padded,
    )
