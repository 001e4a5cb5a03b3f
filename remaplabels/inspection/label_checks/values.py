"""The checks of the values that a label holds."""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import is_whole
from remaplabels.explain import causes
from remaplabels.explain.causes import Remedy
from remaplabels.explain.faults import shown, unit_for
from remaplabels.explain.levels import WHITE
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.label_checks.inspected import Inspected
from remaplabels.inspection.record import FileFacts
from remaplabels.no_data import NoDataFound

NO_CLASS = "It is no class, and must be ignored in training."


def scan(label: Inspected) -> Finding | None:
    """It is an image, and no label."""
    if not label.record.judgement.scan:
        return None
    detail = f"it has {label.record.distinct:,} values, which change from pixel to pixel"
    advice = f"{causes.Scan().advice(label.options)} {label.options.pick}"
    return label.finding(ERROR, "scan", detail, advice)


def joined(label: Inspected) -> Finding | None:
    """The mapping would move one of its values onto another, and does not say that this is meant."""
    if label.record.judgement.joined is None:
        return None
    old, new = label.record.judgement.joined
    detail = f"it holds both {old} and {new}, which the mapping would make one"
    advice = f"Check that the mapping is meant for these labels. To join them on purpose, add {new}:{new} to --map."
    return label.finding(ERROR, "joined", detail, advice)


def rejected(label: Inspected) -> Finding | None:
    """Some of its values were rejected, or it shares the cause of those that were in other labels."""
    record = label.record
    cause = label.cause
    if cause is None:
        return None
    if record.judgement.forgiven and cause.forgivable:
        return None

    fault = record.judgement.fault
    if fault is None:
        detail = "its values pass, but it was made like the labels that fail"
    elif isinstance(cause, causes.ChannelsDiffer):
        detail = f"shape {label.shape} has colours, such as {shown(fault.offenders[0])}"
    else:
        detail = label.describe_rejected()

    advice = cause.advice(label.options)
    remedy = cause.remedy
    if isinstance(cause, causes.SmearedBinary) and label.expected.given_ignore == WHITE:
        remedy = None  # a threshold would make foreground of the ignored pixels
    zero_is_no_data = record.file is not None and record.file.nodata == 0
    if isinstance(cause, causes.OneClassShort) and zero_is_no_data:
        advice += "\nThe file marks 0 as no-data, which is no class."
        remedy = None
    return label.finding(ERROR, cause.kind, detail, advice, remedy, bad=label.rejected_pixels)


def two_foregrounds(label: Inspected) -> Finding | None:
    """A binary convention takes either 1 or 255 for the foreground, and it holds both."""
    convention = label.expected.convention
    labels = label.record.labels
    if labels is None or WHITE not in labels or 1 not in labels:
        return None
    if convention is None or not convention.binary:
        return None
    advice = "Both would count as foreground. If 255 means ignore here, these are class indices, not black and white."
    return label.finding(ERROR, "two_foregrounds", "it holds both 1 and 255", advice)


def no_data(label: Inspected) -> Finding | None:
    """Its file marks some of its pixels as no-data."""
    file = label.record.file
    if file is None:
        return None
    if file.no_data is not None:
        return _undeclared_no_data(label, file.no_data, _no_data_value(file))

    # Where nothing is expected, every whole number is accepted, and so the no-data value is among the labels.
    if label.expected.strict or file.nodata in (None, 0):
        return None
    labels = label.record.labels
    if labels is None or file.nodata not in labels:
        return None
    return label.finding(WARNING, "no_data", f"it marks the value {file.nodata:.10g} as no-data", NO_CLASS)


def _no_data_value(file: FileFacts) -> int | None:
    """The whole number that marks all of a file's no-data, if there is one."""
    if file.by_mask or file.nodata is None or not is_whole(file.nodata):
        return None
    return int(file.nodata)


def _undeclared_no_data(label: Inspected, found: NoDataFound, value: int | None) -> Finding:
    expected = label.expected
    traits = label.record.traits
    detail = f"it holds {found.headline(unit_for(label.record.space))}"
    bad = None
    if value is not None and traits is not None and traits.channels == 1:
        bad = np.array([value], traits.dtype)

    if not expected.strict:
        return label.finding(WARNING, "no_data", detail, NO_CLASS, bad=bad)
    if expected.ignores_no_data:
        advice = "convert ignores it, and so does to_train() if it is given read_labels(path). A bare array loses it."
        return label.finding(WARNING, "no_data", detail, advice, bad=bad)
    is_a_label = expected.convention is not None and value in expected.convention.by_value
    if value is not None and expected.given_ignore is None and not expected.reads_colors and not is_a_label:
        advice = f"{NO_CLASS} To allow it, {label.options.ignore.format(value)}."
        return label.finding(ERROR, "no_data", detail, advice, Remedy(ignore_index=value), bad=bad)
    advice = f"{NO_CLASS} To write it as ignored, {label.options.no_data}."
    return label.finding(ERROR, "no_data", detail, advice, bad=bad)


def smeared(label: Inspected) -> Finding | None:
    """It is black and white with grey edges, where nothing is expected that would reject the greys."""
    if not label.record.judgement.smeared:
        return None
    advice = causes.SmearedBinary(may_be_binary=True).advice(label.options)
    return label.finding(WARNING, "noise", f"it has {label.record.distinct:,} grey levels", advice)


def all_ignored(label: Inspected) -> Finding | None:
    """No pixel of it has a class."""
    results = label.record.judgement.results
    ignore = label.expected.ignore
    if not results or ignore is None or results.count(ignore) < len(results):
        return None
    return label.finding(WARNING, "all_ignored", "every pixel is ignored", "A batch of such masks has a loss of NaN.")
