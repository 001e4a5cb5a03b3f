"""The findings that a label's record gives by itself, or with the cause that the whole dataset points to."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from remaplabels.catalog.registry import find_legend
from remaplabels.dtypes import is_whole
from remaplabels.explain import appearance, causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.faults import shown, unit_for
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.record import Record
from remaplabels.text import counted, listed

NO_CLASS = "It is no class, and must be ignored in training."
WHITE = 255
MOST_PAIRS = 20


class Case(NamedTuple):
    record: Record
    expected: Expectation
    cause: Cause | None  # of its rejected values, or one that it shares with the labels that have some

    def finding(self, severity: str, kind: str, detail: str, advice: str, remedy: Remedy | None = None) -> Finding:
        file = self.record.file
        return Finding(self.record.name, severity, kind, detail, advice, remedy=remedy, key=file.key if file else None)

    @property
    def severity(self) -> str:
        """Of what is only remarked on where nothing was expected."""
        return ERROR if self.expected.strict else WARNING

    @property
    def shape(self) -> tuple[int, ...]:
        traits = self.record.traits
        if traits is None or traits.channels == 1:
            return self.record.space
        return (*self.record.space, traits.channels)


def _failure(case: Case) -> Finding | None:
    failure = case.record.failure
    return None if failure is None else case.finding(ERROR, *failure)


def _scan(case: Case) -> Finding | None:
    if not case.record.judgement.scan:
        return None
    detail = f"it has {case.record.distinct:,} values, which change from pixel to pixel"
    return case.finding(ERROR, "scan", detail, f"{causes.Scan().advice(case.expected.say)} {case.expected.say.pick}")


def _overlaps(case: Case) -> Finding | None:
    facts, unit = case.record.case, unit_for(case.record.space)
    if facts is None or not facts.overlaps:
        return None
    pairs = [f"{first!r} and {second!r} share {counted(pixels, unit)}" for first, second, pixels in facts.overlaps]
    option = case.expected.say.overlap
    advice = (
        f"Say who wins with {option} first, last or a list of names, the winner first.\n"
        f"If the classes truly overlap, {option} channels gives each a channel of its own."
    )
    severity = WARNING if case.expected.convention is None else ERROR
    return case.finding(severity, "overlap", listed(pairs, MOST_PAIRS), advice)


def class_files(name: str, files: int, expected: Expectation, severity: str) -> Finding:
    detail = f"it has {counted(files, 'binary file')}, each named after its class, so its values are no class indices"
    advice = f"To make one label of them, {expected.say.by_name}."
    return Finding(name, severity, "class_files", detail, advice, remedy=Remedy(by_name=True))


def _class_files(case: Case) -> Finding | None:
    """With a convention they were checked by name, and can be trained on so."""
    record, expected = case.record, case.expected
    if record.case is None:
        return None
    wants_indices = expected.num_classes is not None and expected.convention is None
    return class_files(record.name, record.case.files, expected, ERROR if wants_indices else WARNING)


def _contradiction(case: Case) -> Finding | None:
    file, convention = case.record.file, case.expected.convention
    if file is None or file.contradiction is None or convention is None:
        return None
    found = file.contradiction
    if not file.names:
        detail = f"it is binary and named after {found.named.name!r}, which is {found.belongs_at} in {convention.name}"
        advice = f"Give each case a folder in which each file has its class's name, and {case.expected.say.by_name}."
        return case.finding(ERROR, "class_files", detail, advice)
    detail = f"it calls {found.named.value} {found.named.name!r}"
    if found.belongs_at is not None:
        detail += f", which is {found.belongs_at} in {convention.name}"
        advice = f"Names outrank numbers. To number its classes as the table does, {case.expected.say.by_name}."
        return case.finding(ERROR, "names", detail, advice, Remedy(by_name=True))
    detail += f", and {convention.name} calls it {found.declared!r}"
    return case.finding(ERROR, "names", detail, "Check that this is its table. If both mean one class, rename one.")


def _joined(case: Case) -> Finding | None:
    if case.record.judgement.joined is None:
        return None
    old, new = case.record.judgement.joined
    detail = f"it holds both {old} and {new}, which the mapping would make one"
    advice = f"Check that the mapping is meant for these labels. To join them on purpose, add {new}:{new} to --map."
    return case.finding(ERROR, "joined", detail, advice)


def _lossy(case: Case) -> Finding | None:
    record, expected = case.record, case.expected
    if record.file is None or not record.file.lossy or expected.takes_lossy:
        return None
    detail = "it is stored as JPEG"
    if record.judgement.fault is not None:
        detail += f", and {_rejected_values(record)}"
    advice = "Lossy compression changes values along edges. Use the lossless originals"
    remedy = None
    if expected.reads_colors:
        advice += f", or {expected.say.nearest}."
        remedy = case.cause.remedy if isinstance(case.cause, causes.NoisyColors) else None
    elif expected.num_classes not in (None, 2):
        advice += ": no threshold can restore more than two classes."
    elif _holds_only_dark_greys(record):
        advice += ": its values are too close together for a threshold to restore them."
    else:
        advice += f" or, for black and white, {expected.say.threshold.format(causes.MID_GREY)}."
        remedy = Remedy(threshold=causes.MID_GREY) if _is_black_and_white(case) else None
    return _with_pixels(case.finding(case.severity, "lossy", detail, advice, remedy), record)


def _holds_only_dark_greys(record: Record) -> bool:
    return record.tally is not None and 0 < record.tally.census().values.max() < appearance.WHITE


def _is_black_and_white(case: Case) -> bool:
    tally = case.record.tally
    if tally is None or case.expected.num_classes != 2 or case.expected.given_ignore == WHITE:
        return False
    return not appearance.has_mid_greys(tally.census())


def _missing_colors(case: Case) -> Finding | None:
    if case.record.judgement.channels != "missing":
        return None
    return case.finding(ERROR, "channels", "it has one channel, not colours", "It may have been converted already.")


def _values(case: Case) -> Finding | None:
    record, cause = case.record, case.cause
    if cause is None or (record.judgement.forgiven and cause.forgivable):
        return None
    fault = record.judgement.fault
    if fault is None:
        detail = "its values pass, but it was made like the labels that fail"
    elif isinstance(cause, causes.ChannelsDiffer):
        detail = f"shape {case.shape} has colours, such as {shown(fault.offenders[0])}"
    else:
        detail = _rejected_values(record)
    advice, remedy = cause.advice(case.expected.say), cause.remedy
    if isinstance(cause, causes.SmearedBinary) and case.expected.given_ignore == WHITE:
        remedy = None
    nodata = record.file.nodata if record.file else None
    if isinstance(cause, causes.OneClassShort) and nodata == 0:
        advice, remedy = f"{advice}\nThe file marks 0 as no-data, which is no class.", None
    return _with_pixels(case.finding(ERROR, cause.kind, detail, advice, remedy), record)


def _white_first(case: Case) -> Finding | None:
    """The indices of a black and white palette are the opposite of what one sees if white comes first."""
    colors = case.record.file.colors if case.record.file else ()
    if len(colors) != 2 or [color for _, color in colors] != [bytes([WHITE] * 3), bytes(3)]:
        return None
    detail = f"its palette makes index {colors[0][0]} white and index {colors[1][0]} black"
    advice = "Its indices are the opposite of what one sees. If white is the foreground, save it as greyscale."
    return case.finding(WARNING if case.cause is None else ERROR, "palette", detail, advice)


def _rejected_values(record: Record) -> str:
    fault, unit = record.judgement.fault, unit_for(record.space)
    assert fault is not None
    return "; ".join(filter(None, [fault.headline(record.position, unit), fault.others(unit)]))


def _with_pixels(finding: Finding, record: Record) -> Finding:
    if record.judgement.fault is not None:
        finding.bad = record.judgement.fault.bad
    return finding


def _named_edition(case: Case) -> Finding | None:
    """Two editions of BraTS that both have a 4 may mean other tissues by it, which only a name can tell."""
    convention, record = case.expected.convention, case.record
    edition = record.file.edition if record.file else None
    if edition is None or convention is None or 4 not in convention.by_value or 4 not in (record.labels or ()):
        return None
    theirs = find_legend(edition).by_value.get(4)
    if theirs is None or theirs.name == convention.by_value[4].name:
        return None
    detail = f"its name is one of {edition}, where 4 is {theirs.name}, not {convention.by_value[4].name}"
    advice = f"Unless it was converted and kept its name, use {case.expected.say.convention.format(edition)}."
    return case.finding(ERROR, "edition", detail, advice, Remedy(convention=edition))


def _layers(case: Case) -> Finding | None:
    layers, shape = case.record.layers, case.shape
    if layers is None:
        return None
    if layers.style == "segments":
        advice = (
            f"Each layer numbers its segments anew, and they may overlap. To join them, {case.expected.say.by_name}."
        )
        return case.finding(ERROR, "layers", f"shape {shape} has {layers.length} layers on its first axis", advice)
    if layers.style == "one_hot":
        detail = f"shape {shape} looks one-hot, with {layers.length} classes on axis {layers.axis}"
        advice = f"No classes overlap, so argmax({layers.axis}) gives its indices."
        return case.finding(case.severity, "layers", detail, advice)
    advice = "If these are regions that overlap, RegionsToLabels paints them in order; argmax would lose some."
    return case.finding(WARNING, "layers", f"shape {shape} looks like layers of 0 and 1", advice)


def _two_foregrounds(case: Case) -> Finding | None:
    convention, labels = case.expected.convention, case.record.labels
    if labels is None or WHITE not in labels or 1 not in labels or convention is None or not convention.binary:
        return None
    advice = "Both would count as foreground. If 255 means ignore here, these are class indices, not black and white."
    return case.finding(ERROR, "two_foregrounds", "it holds both 1 and 255", advice)


def _no_data(case: Case) -> Finding | None:
    record, expected = case.record, case.expected
    file = record.file
    if file is None:
        return None
    if file.no_data is None:
        if expected.strict or not file.nodata or file.nodata not in (record.labels or ()):
            return None
        return case.finding(WARNING, "no_data", f"it marks the value {file.nodata:.10g} as no-data", NO_CLASS)

    value = None
    if not file.by_mask and file.nodata is not None and is_whole(file.nodata):
        value = int(file.nodata)
    detail = f"it holds {file.no_data.headline(unit_for(record.space))}"
    if not expected.strict:
        finding = case.finding(WARNING, "no_data", detail, NO_CLASS)
    elif expected.ignores_no_data:
        advice = "convert ignores it, and so does to_train() if it is given read_labels(path). A bare array loses it."
        finding = case.finding(WARNING, "no_data", detail, advice)
    elif value is not None and expected.given_ignore is None and not expected.reads_colors:
        advice = f"{NO_CLASS} To allow it, {expected.say.ignore.format(value)}."
        finding = case.finding(ERROR, "no_data", detail, advice, Remedy(ignore_index=value))
    else:
        finding = case.finding(ERROR, "no_data", detail, f"{NO_CLASS} To write it as ignored, {expected.say.no_data}.")
    if value is not None and record.traits is not None and record.traits.channels == 1:
        finding.bad = np.array([value], record.traits.dtype)
    return finding


def _equal_channels(case: Case) -> Finding | None:
    if case.record.judgement.channels != "equal":
        return None
    detail = f"the channels of shape {case.shape} are equal"
    return case.finding(case.severity, "channels", detail, f"A loss wants one: {case.expected.say.squeeze}.", Remedy())


def _smeared(case: Case) -> Finding | None:
    if not case.record.judgement.smeared:
        return None
    advice = causes.SmearedBinary(may_be_binary=True).advice(case.expected.say)
    return case.finding(WARNING, "noise", f"it has {case.record.distinct:,} grey levels", advice)


def _inverted(case: Case) -> Finding | None:
    if case.record.file is None or not case.record.file.inverted:
        return None
    detail = "it says that 0 is white, as tifffile writes an array of booleans"
    advice = "White is read as 1, as Pillow and OpenCV do, and tifffile and GDAL give the opposite. Look at it."
    return case.finding(WARNING, "inverted", detail, advice)


def _rotated(case: Case) -> Finding | None:
    if case.record.file is None or not case.record.file.rotated:
        return None
    advice = "OpenCV applies the tag and Pillow does not, so image and label may not line up. Save both upright."
    return case.finding(WARNING, "rotated", "it has an EXIF orientation tag", advice)


def _all_ignored(case: Case) -> Finding | None:
    results, ignore = case.record.judgement.results, case.expected.ignore
    if not results or ignore is None or results.count(ignore) < len(results):
        return None
    return case.finding(WARNING, "all_ignored", "every pixel is ignored", "A batch of such masks has a loss of NaN.")


# A cause comes before its symptoms, as only a label's first error is reported.
CHECKS: list[Callable[[Case], Finding | None]] = [
    _failure,
    _scan,
    _overlaps,
    _class_files,
    _contradiction,
    _lossy,
    _joined,
    _missing_colors,
    _white_first,
    _values,
    _named_edition,
    _layers,
    _two_foregrounds,
    _no_data,
    _equal_channels,
    _smeared,
    _inverted,
    _rotated,
    _all_ignored,
]


def findings_of(record: Record, expected: Expectation, cause: Cause | None = None) -> list[Finding]:
    case = Case(record, expected, cause)
    return [finding for check in CHECKS if (finding := check(case)) is not None]
