"""The checks of what names say about a label: those of its files, and those that it gives its values."""

from __future__ import annotations

from remaplabels.catalog.registry import find_legend
from remaplabels.explain.causes import Remedy
from remaplabels.explain.faults import unit_for
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding, Severity
from remaplabels.inspection.label_checks.inspected import Inspected
from remaplabels.text import counted, listed

MOST_PAIRS = 20  # a finding lists up to this many pairs of classes that overlap
DISPUTED_VALUE = 4  # enhancing tumour in some editions of BraTS, and another tissue in others


def overlaps(label: Inspected) -> Finding | None:
    """Two classes of a case that is merged by name claim the same pixels."""
    case = label.record.case
    if case is None or not case.overlaps:
        return None
    unit = unit_for(label.record.space)
    pairs = [f"{pair.first!r} and {pair.second!r} share {counted(pair.pixels, unit)}" for pair in case.overlaps]
    option = label.options.overlap
    advice = (
        f"Say who wins with {option} first, last or a list of names, the winner first.\n"
        f"If the classes truly overlap, {option} channels gives each a channel of its own."
    )
    severity = ERROR
    if label.expected.convention is None:
        severity = WARNING
    return label.finding(severity, "overlap", listed(pairs, MOST_PAIRS), advice)


def class_files(name: str, files: int, expected: Expectation, severity: Severity) -> Finding:
    """The finding for a case that has this many files, one for each class, and so must be merged first."""
    detail = f"it has {counted(files, 'binary file')}, each named after its class, so its values are no class indices"
    advice = f"To make one label of them, {expected.say.by_name}."
    return Finding(name, severity, "class_files", detail, advice, remedy=Remedy(by_name=True))


def one_file_a_class(label: Inspected) -> Finding | None:
    """It is an error only against a class count. With a convention they were checked by name, and can be read so."""
    record = label.record
    expected = label.expected
    if record.case is None:
        return None
    severity = WARNING
    if expected.num_classes is not None and expected.convention is None:
        severity = ERROR
    return class_files(record.name, record.case.files, expected, severity)


def contradiction(label: Inspected) -> Finding | None:
    """The file and the convention give one name different values, or one value different names."""
    file = label.record.file
    convention = label.expected.convention
    if file is None or file.contradiction is None or convention is None:
        return None
    clash = file.contradiction
    if not file.names:  # so the name is that of the file itself
        detail = f"it is binary and named after {clash.named.name!r}, which is {clash.belongs_at} in {convention.name}"
        advice = f"Give each case a folder in which each file has its class's name, and {label.options.by_name}."
        return label.finding(ERROR, "class_files", detail, advice)

    detail = f"it calls {clash.named.value} {clash.named.name!r}"
    if clash.belongs_at is not None:
        detail += f", which is {clash.belongs_at} in {convention.name}"
        advice = f"Names outrank numbers. To number its classes as the table does, {label.options.by_name}."
        return label.finding(ERROR, "names", detail, advice, Remedy(by_name=True))
    detail += f", and {convention.name} calls it {clash.declared!r}"
    return label.finding(ERROR, "names", detail, "Check that this is its table. If both mean one class, rename one.")


def other_edition(label: Inspected) -> Finding | None:
    """Two editions of BraTS that both have a 4 may mean other tissues by it, which only a name can tell."""
    record = label.record
    convention = label.expected.convention
    if record.file is None or record.file.edition is None or convention is None:
        return None
    if record.labels is None or DISPUTED_VALUE not in record.labels or DISPUTED_VALUE not in convention.by_value:
        return None
    edition = record.file.edition
    as_expected = convention.by_value[DISPUTED_VALUE]
    as_named = find_legend(edition).by_value.get(DISPUTED_VALUE)
    if as_named is None or as_named.name == as_expected.name:
        return None
    detail = f"its name is one of {edition}, where {DISPUTED_VALUE} is {as_named.name}, not {as_expected.name}"
    advice = f"Unless it was converted and kept its name, use {label.options.convention.format(edition)}."
    return label.finding(ERROR, "edition", detail, advice, Remedy(convention=edition))
