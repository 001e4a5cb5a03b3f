"""Checking every label file under some paths."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from typing import Any

from remaplabels.engine.census import Census
from remaplabels.errors import LabelError, LabelFileError
from remaplabels.formats.api import open_labels
from remaplabels.formats.labelfile import LabelFile
from remaplabels.jobs import across, pairs
from remaplabels.jobs.expect import Expectation, Summary, as_stored
from remaplabels.jobs.find import Selection, as_list, select
from remaplabels.jobs.fixes import add_fixes
from remaplabels.jobs.pool import run_all
from remaplabels.jobs.report import ERROR, WARNING, Finding, Report
from remaplabels.text import counted

UNREADABLE = "Fetch or export it again."


def audit(
    paths: Any,
    convention: Any = None,
    *,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    images: str | os.PathLike[str] | None = None,
    pattern: str | Sequence[str] | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Report:
    """Check the label files under ``paths`` against a convention (or its name or file), or a class count.

    With neither, describe them. ``images`` is a folder of images to pair them with, and ``pattern`` picks the labels
    by name. ``workers`` is a number of local processes; ``executor`` may be a Dask client or any ``Executor``.
    """
    expected, roots = Expectation(convention, num_classes, ignore_index), as_list(paths)
    usual = expected.convention.patterns if expected.convention else ()
    selection = select(roots, as_list(pattern), usual, avoid=os.fspath(images or ""))
    scans = {} if images is None else _images(os.fspath(images), selection)
    here = os.getcwd()  # a cluster's workers have other working folders
    examine = functools.partial(_examine, expected=expected, here=here, paired=images is not None)
    summaries = run_all("Checking", examine, list(selection.files), _unreadable, workers, executor)

    totals, classes = across.class_pixels(summaries, expected)
    findings = [
        *selection.findings,
        *(finding for summary in summaries for finding in summary.findings),
        *across.of_classes(roots[0], summaries, expected, totals),
        *across.of_editions(roots[0], summaries, expected),
        *across.of_odd_files(summaries, expected),
        *across.of_segment_names(summaries),
        *across.of_interpolation(summaries),
    ]
    if images is not None:
        headers = run_all("Pairing", functools.partial(_header, here=here), list(scans), _unreadable, workers, executor)
        grids = {summary.name: summary.grid for summary in [*summaries, *headers] if summary.grid}
        findings += [finding for summary in headers for finding in summary.findings]
        findings += pairs.compare(pairs.pair(selection.files, scans), scans, grids)
    add_fixes(findings, summaries, roots, selection.patterns, expected)

    against = (
        expected.convention.name if expected.convention else expected.strict and counted(num_classes or 0, "class")
    )
    opening = f"Checked {counted(len(summaries), 'label file')}" + (f" against {against}." if against else ".")
    lines, fits = ([], []) if expected.strict else across.describe(summaries, totals)
    lines = [opening + selection.note, *lines]
    return Report(len(summaries), findings, lines, selection.left_out, classes, [legend.name for legend in fits])


def _images(folder: str, labels: Selection) -> dict[str, str]:
    own = set(map(os.path.abspath, labels.files))
    found = select([folder], ()).files
    return {path: below for path, below in found.items() if os.path.abspath(path) not in own}


def _unreadable(path: str, why: str) -> Summary:
    return Summary(path, [Finding(path, ERROR, "unreadable", why, UNREADABLE)])


def _header(path: str, here: str) -> Summary:
    try:
        file = open_labels(os.path.join(here, path))
    except LabelFileError as error:
        return _unreadable(path, str(error))
    summary = Summary(path, grid=pairs.Grid.of(file))
    _check_rotation(summary, file)
    return summary


def _examine(path: str, expected: Expectation, here: str, paired: bool) -> Summary:
    summary, convention = Summary(path), expected.convention
    try:
        original = file = open_labels(os.path.join(here, path))
        try:
            file = as_stored(original, expected.chain(False))
        except LabelError as error:
            summary.add(ERROR, "palette", *str(error).split("\n", 1))
        census = expected.judge(summary, file.pieces, file.space, file.channels)
    except Exception as error:  # one bad file never ends a run
        return _unreadable(path, str(error) if isinstance(error, LabelError) else repr(error))
    summary.grid = pairs.Grid.of(original) if paired else None
    if any(finding.kind == "scan" for finding in summary.findings):
        return summary
    channels = original.shape[-1] if original.channels else 1
    palette = "absent" if original.palette is None else "present"
    summary.traits = original.dtype.name, channels, len(file.space), palette
    summary.names = tuple(file.names.items())
    if file.palette is not None and summary.values:
        summary.colors = tuple((i, file.palette[i].tobytes()) for i in summary.values if i < len(file.palette))
    if file.lossy and not (convention and convention.jpeg):
        advice = "Lossy compression changes values along edges. Use the lossless originals, or BinarizeLabels(128)."
        summary.add(ERROR if expected.strict else WARNING, "lossy", "it is stored as JPEG", advice)
    if convention and convention.binary and {1, 255} <= set(census.values.reshape(len(census.values), -1)[:, 0]):
        advice = "Both count as foreground. If 255 means ignore here, check with a class count and an ignore index."
        summary.add(ERROR, "two_foregrounds", "it holds both 1 and 255", advice)
    _check_layers(summary, file, census, expected)
    _check_rotation(summary, file)
    return summary


def _check_layers(summary: Summary, file: LabelFile, census: Census, expected: Expectation) -> None:
    if file.layers > 1:
        advice = "Segments overlap, so a voxel may have several labels. Export each layer, or remove the overlap."
        summary.add(ERROR, "layers", f"shape {file.shape} has {file.layers} layers on its first axis", advice)
    elif len(file.space) > 2 and census.values.tolist() == [0, 1]:
        for axis in (0, len(file.space) - 1):
            length = file.space[axis]
            one_each = int(census.counts[1]) * length == math.prod(file.space)
            if 1 < length <= 256 and one_each and file.nbytes < 2**30 and (file.array.sum(axis) == 1).all():
                detail = f"shape {file.shape} looks one-hot, with {length} classes on axis {axis}"
                advice = f"No classes overlap, so argmax({axis}) gives its indices."
                summary.add(ERROR if expected.strict else WARNING, "layers", detail, advice)
                return
        if len(file.space) == 4 and 1 < min(file.space[0], file.space[3]) <= 8 and summary.dims == 4:
            advice = "If these are regions that overlap, RegionsToLabels paints them in order; argmax would lose some."
            summary.add(WARNING, "layers", f"shape {file.shape} looks like layers of 0 and 1", advice)


def _check_rotation(summary: Summary, file: LabelFile) -> None:
    if file.rotated:
        advice = "OpenCV applies the tag and Pillow does not, so image and label may not line up. Save both upright."
        summary.add(WARNING, "rotated", "it has an EXIF orientation tag", advice)
