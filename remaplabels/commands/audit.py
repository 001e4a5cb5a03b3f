"""Checking every label file under some paths."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import Paths, as_list, select
from remaplabels.commands.survey import survey
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.description import class_pixels, describe
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Expectation, GivenConvention, Terms, expect
from remaplabels.reporting.report import Report
from remaplabels.text import counted


def audit(
    paths: Paths,
    convention: GivenConvention | None = None,
    *,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    images: str | os.PathLike[str] | None = None,
    pattern: str | Sequence[str] | None = None,
    key: str | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Report:
    """Check label files, as ``remaplabels check`` does. With no convention and no class count, describe them.

    Args:
        paths: A label file or a folder to search, or several.
        convention: The convention whose stored labels the files should hold, or its name, or the path of its table.
        num_classes: In place of a convention, the number of classes. The files should hold 0 to one less than this.
        ignore_index: A further value that they may hold, which marks ignored pixels.
        images: A folder of images to pair the labels with. Each label must lie on its image's grid.
        pattern: One or more globs that pick the labels by name, in place of the convention's usual names.
        key: The array to take from ``.npz`` and HDF5 files.
        workers: The number of local processes. By default all cores are used, once that pays.
        executor: A Dask client or any ``concurrent.futures.Executor``, to run on in place of local processes.

    Returns:
        A ``Report``. A bad file is one of its findings, and raises nothing.

    Raises:
        ValueError: If the arguments contradict each other, or there are no label files.
    """
    terms = Terms(convention, num_classes, ignore_index)
    expected, roots, patterns = expect(*terms), as_list(paths), as_list(pattern)
    folder = None if images is None else os.fspath(images)
    selection = select(roots, patterns, expected.convention.patterns if expected.convention else (), folder)
    with Pool(workers, executor) as pool:
        records = survey(selection.files, neighbours_of(selection.files), expected, key, pool, folder is not None)
        data = Dataset(roots[0], records, expected)
        of_labels, of_pairs = diagnose(data), []
        left_out = selection.reasons
        if folder is not None:
            from remaplabels.commands.images import compare_with_images, find_images

            found = find_images(folder, selection)
            of_pairs = compare_with_images(found, records, expected, pool)
            left_out = found.and_left_out(left_out)

    findings = [*selection.findings, *of_labels, *of_pairs]
    if any(finding.is_error for finding in of_labels):
        from remaplabels.commands.fix_lines import Check, add_fixes  # a clean run does not pay for its imports

        add_fixes(findings, of_labels, data, Check(selection, terms, patterns, folder, key))

    described, fits = ([], []) if expected.strict else describe(data)
    lines = [_opening(len(records), expected) + selection.note, *described]
    return Report(len(records), findings, lines, left_out, class_pixels(data), [legend.name for legend in fits])


def _opening(count: int, expected: Expectation) -> str:
    checked = f"Checked {counted(count, 'label file')}"
    if expected.convention is not None:
        return f"{checked} against {expected.convention.name}."
    if expected.num_classes is not None:
        return f"{checked} against {counted(expected.num_classes, 'class')}."
    return f"{checked}."
