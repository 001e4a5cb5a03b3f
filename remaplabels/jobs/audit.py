"""Checking every label file under some paths."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from remaplabels.dtypes import is_whole
from remaplabels.engine.census import Census
from remaplabels.errors import LabelError
from remaplabels.explain.faults import unit_for
from remaplabels.formats.damage import DamagedFileError
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.reading import open_labels
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.formats.views import View
from remaplabels.jobs import across, pairs
from remaplabels.jobs.expect import Expectation, Summary, reads_colors
from remaplabels.jobs.find import Selection, as_list, select
from remaplabels.jobs.fixes import add_fixes
from remaplabels.jobs.pool import run_all
from remaplabels.jobs.report import ERROR, OUR_FAULT, WARNING, Finding, Report
from remaplabels.text import counted

FETCH_AGAIN = "Fetch or export it again."
NO_CLASS = "It is no class, and must be ignored in training."


class _Task(NamedTuple):
    path: str
    alone: bool  # whether no other file is named after it


def audit(
    paths: Any,
    convention: Any = None,
    *,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    images: str | os.PathLike[str] | None = None,
    pattern: str | Sequence[str] | None = None,
    key: str | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Report:
    """Check the label files under ``paths`` against a convention (or its name or file), or a class count.

    With neither, describe them. ``images`` is a folder of images to pair them with, and ``pattern`` picks the labels
    by name. ``key`` names the array in ``.npz`` and HDF5 files. ``workers`` is a number of local processes;
    ``executor`` may be a Dask client or any ``Executor``.
    """
    expected, roots = Expectation(convention, num_classes, ignore_index), as_list(paths)
    usual = expected.convention.patterns if expected.convention else ()
    selection = select(roots, as_list(pattern), usual, avoid=os.fspath(images or ""))
    scans = {} if images is None else _images(os.fspath(images), selection)
    here = os.getcwd()  # a cluster's workers have other working folders
    examine = functools.partial(_examine, expected=expected, key=key, here=here, paired=images is not None)
    accompanied = neighbours_of(selection.files).keys()
    tasks = [_Task(path, alone=path not in accompanied) for path in selection.files]
    summaries = run_all("Checking", examine, tasks, lambda task, why: _lost(task.path, why), workers, executor)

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
        headers = run_all("Pairing", functools.partial(_header, here=here), list(scans), _lost, workers, executor)
        grids = {summary.name: summary.grid for summary in [*summaries, *headers] if summary.grid}
        findings += [finding for summary in headers for finding in summary.findings]
        findings += pairs.compare(pairs.pair(selection.files, scans), scans, grids)
    add_fixes(findings, summaries, roots, selection.patterns, expected, key)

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


def _lost(path: str, why: str) -> Summary:
    return Summary(path, [Finding(path, ERROR, "unreadable", why, FETCH_AGAIN)])


def _failed(path: str, error: Exception) -> Summary:
    if not isinstance(error, LabelError):
        return Summary(path, [Finding(path, ERROR, "failed", repr(error), OUR_FAULT)])
    advice = FETCH_AGAIN if isinstance(error, DamagedFileError) else ""
    return Summary(path, [Finding(path, ERROR, "unreadable", str(error), advice)])


def _header(path: str, here: str) -> Summary:
    try:
        file = open_labels(os.path.join(here, path))
        summary = Summary(path, grid=pairs.Grid.of(file))
    except Exception as error:  # one bad file never ends a run
        return _failed(path, error)
    _check_rotation(summary, file)
    return summary


def _examine(task: _Task, expected: Expectation, key: str | None, here: str, paired: bool) -> Summary:
    path = task.path
    try:
        file = open_labels(os.path.join(here, path), key, alone=task.alone)
        summary = _summary_of(path, file, expected)
        summary.grid = pairs.Grid.of(file) if paired else None
    except Exception as error:  # one bad file never ends a run
        return _failed(path, error)
    for finding in summary.findings:
        finding.key = file.key
    return summary


def _summary_of(path: str, file: LabelFile, expected: Expectation) -> Summary:
    summary, convention = Summary(path), expected.convention
    by_color = False
    try:
        by_color = reads_colors(expected.chain(False), file)
    except LabelError as error:
        summary.add(ERROR, "palette", *str(error).split("\n", 1))
    view = View(file, expected.no_data, by_color)
    census = view.census()
    if census.pixels:
        expected.judge(summary, census, view.pieces, view.space)
    if any(finding.kind == "scan" for finding in summary.findings):
        return summary
    channels = file.shape[-1] if file.channels else 1
    palette = "absent" if file.palette is None else "present"
    summary.traits = file.dtype.name, channels, len(file.space), palette
    summary.names = tuple(file.names.items())
    if file.palette is not None and not by_color and summary.values:
        summary.colors = tuple((i, file.palette[i].tobytes()) for i in summary.values if i < len(file.palette))
    if file.lossy and not (convention and convention.jpeg):
        advice = "Lossy compression changes values along edges. Use the lossless originals, or BinarizeLabels(128)."
        summary.add(ERROR if expected.strict else WARNING, "lossy", "it is stored as JPEG", advice)
    if convention and convention.binary and {1, 255} <= set(census.values.reshape(len(census.values), -1)[:, 0]):
        advice = "Both count as foreground. If 255 means ignore here, check with a class count and an ignore index."
        summary.add(ERROR, "two_foregrounds", "it holds both 1 and 255", advice)
    if file.inverted:
        advice = "White is read as 1, as Pillow and OpenCV do, and tifffile and GDAL give the opposite. Look at it."
        summary.add(WARNING, "inverted", "it says that 0 is white, as tifffile writes an array of booleans", advice)
    _check_no_data(summary, view, census, expected)
    _check_layers(summary, file, census, expected)
    _check_rotation(summary, file)
    return summary


def _check_no_data(summary: Summary, view: View, census: Census, expected: Expectation) -> None:
    nodata = view.file.nodata
    if view.no_data is None:
        if not expected.strict and nodata and nodata in census.values:
            summary.add(WARNING, "no_data", f"it marks the value {nodata:.10g} as no-data", NO_CLASS)
        return
    summary.no_data_pixels = view.no_data.pixels
    detail = f"it holds {view.no_data.headline(unit_for(view.space))}"
    if not expected.strict:
        summary.add(WARNING, "no_data", detail, NO_CLASS)
    elif expected.convention is not None and expected.no_data.result is not None:
        advice = "convert ignores it, and so does to_train() if it is given read_labels(path). A bare array loses it."
        summary.add(WARNING, "no_data", detail, advice)
    else:
        advice = f"{NO_CLASS} A convention's to_train(ignore_index=255) ignores it, if it is given read_labels(path)."
        summary.add(ERROR, "no_data", detail, advice)
    by_value = view.file.validity is None and nodata is not None and is_whole(nodata)
    if by_value and not view.channels:
        summary.findings[-1].bad = np.array([nodata], view.file.dtype)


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
    if file.orientation != UPRIGHT:
        advice = "OpenCV applies the tag and Pillow does not, so image and label may not line up. Save both upright."
        summary.add(WARNING, "rotated", "it has an EXIF orientation tag", advice)
