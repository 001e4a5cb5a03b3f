"""Checking every label file under some paths."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from remaplabels.commands.cases import name_to_pair, own_table, plain_files, take_cases
from remaplabels.commands.fixable import calls_for_a_fix
from remaplabels.commands.label_search import select
from remaplabels.commands.nearby_table import table_hint
from remaplabels.commands.paths import as_list
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import Selection
from remaplabels.commands.survey import survey
from remaplabels.commands.tree import ListedFolder
from remaplabels.conventions import Convention
from remaplabels.formats.by_name.cases import Case
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.inspection.counts import counts_of
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.description import class_pixels, describe, found_names, found_pixels, summary_of_cases
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Expectation, Terms, expect
from remaplabels.inspection.findings import Finding
from remaplabels.inspection.record import Record
from remaplabels.reporting.report import Draft, Report
from remaplabels.reporting.subject import Declared, Subject
from remaplabels.text import counted, listed

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client


def audit(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    convention: Convention | str | os.PathLike[str] | None = None,
    *,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    images: str | os.PathLike[str] | None = None,
    pattern: str | Sequence[str] | None = None,
    key: str | None = None,
    workers: int | None = None,
    executor: Executor | Client | None = None,
) -> Report:
    """Check label files, as ``remaplabels check`` does.

    Say what the files should hold with a convention or a class count. With neither, the report describes them.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> mask = np.zeros((16, 16), np.uint8)
    >>> mask[8:] = 1
    >>> rl.write_labels("masks/a.png", mask)
    >>> rl.audit("masks", num_classes=2)
    Checked 1 label file against 2 classes.
    No problems found.

    A bad file raises nothing, so look at ``ok``:

    >>> mask[2, 3] = 7
    >>> rl.write_labels("masks/b.png", mask)
    >>> report = rl.audit("masks", num_classes=2)
    >>> report.ok
    False
    >>> report.findings[0].file, report.findings[0].detail
    ('masks/b.png', 'label 7 is outside 0..1 (1 pixel, first at (2, 3))')

    Args:
        paths: A label file or a folder to search, or several.
        convention: The convention whose stored labels the files should hold, or its name, or the path of its table.
        num_classes: In place of a convention, the number of classes. The files should hold 0 to one less than this.
        ignore_index: A further value that they may hold, which marks ignored pixels.
        images: A folder of images to pair the labels with. Each label must lie on its image's grid.
        pattern: One or more globs that pick the labels by name, in place of the convention's usual names. One that
            starts with ``!`` leaves files out.
        key: The array to take from ``.npz`` and HDF5 files.
        workers: The number of local processes. By default all cores are used, once that pays.
        executor: A Dask client or any ``concurrent.futures.Executor``, to run on in place of local processes.

    Returns:
        A ``Report``, with a finding for each bad file.

    Raises:
        ValueError: If the arguments contradict each other, a path does not exist, or there are no label files.
    """
    expected = expect(convention, num_classes, ignore_index)
    roots = as_list(paths)
    patterns = as_list(pattern)
    image_folder = None
    if images is not None:
        images = os.fspath(images)
        image_folder = ListedFolder(images)
    selection = select(roots, patterns, usual_patterns=expected.usual_patterns, images=images)
    cases = take_cases(selection, expected.convention, num_classes=num_classes, images=image_folder)
    selection.require_labels(patterns)

    with Pool(workers, executor) as pool:
        records = _inspect(selection, cases, expected, key, pool, with_grids=image_folder is not None)
        data = Dataset(roots[0], records, expected)
        diagnosis = diagnose(data)
        report = _report(diagnosis, data, selection, cases)
        if image_folder is not None:
            report = _with_images(report, image_folder, data, selection, cases, pool)

    if any(map(calls_for_a_fix, diagnosis)):
        from remaplabels.commands.fix_lines import Check, add_fixes  # A clean check does not pay for these imports.

        terms = Terms(convention, num_classes, ignore_index)
        check = Check(selection=selection, cases=cases, terms=terms, patterns=patterns, images=images, key=key)
        add_fixes(report.findings, diagnosis, data, check)
    return report


def _inspect(
    selection: Selection, cases: Sequence[Case], expected: Expectation, key: str | None, pool: Pool, with_grids: bool
) -> list[Record]:
    """Make a record of each plain file, and then of each case."""
    files = plain_files(selection, cases)
    records = survey(files, neighbours_of(files), expected, key, pool, with_grids=with_grids)
    if cases:
        from remaplabels.commands.merging import survey_cases  # Most runs do not pay for these imports.

        records += survey_cases(cases, expected, key, pool)
    return records


def _report(diagnosis: Sequence[Finding], data: Dataset, selection: Selection, cases: Sequence[Case]) -> Report:
    findings = sorted([*selection.findings, *diagnosis], key=lambda finding: finding.file)
    summary = [_opening(len(selection.files), data.expected) + selection.note]
    if cases:
        names = listed(own_table(cases).class_names[1:])  # The first is the background, which has no file.
        summary.append(f"They hold {counted(len(cases), 'case')} with a file for each class: {names}.")
        summary += summary_of_cases(data.records)
    fits = []
    draft = None
    if not data.expected.strict:  # Nothing was expected, so the labels are described.
        description, fitting_legends = describe(data)
        summary += description
        hint = table_hint(data.name)
        if hint is not None:
            summary.append(hint)
        fits = [legend.name for legend in fitting_legends]
        draft = _draft(data, cases)
    return Report(
        files_checked=len(selection.files),
        findings=findings,
        summary=summary,
        left_out=selection.reasons,
        classes=class_pixels(data),
        fits=fits,
        tallies=counts_of(data, findings),
        draft=draft,
        declared=Declared(data.expected.convention, data.expected.num_classes, data.expected.given_ignore),
    )


def _opening(count: int, expected: Expectation) -> str:
    checked = f"Checked {counted(count, 'label file')}"
    if expected.convention is not None:
        return f"{checked} against {expected.convention.name}."
    if expected.num_classes is not None:
        return f"{checked} against {counted(expected.num_classes, 'class')}."
    return f"{checked}."


def _draft(data: Dataset, cases: Sequence[Case]) -> Draft | None:
    """What a table is drafted from: the names of the classes if the files tell them, or else the values."""
    if cases:
        return own_table(cases).class_names
    names = found_names(data)
    if names:
        return names
    return found_pixels(data)


def _with_images(
    report: Report, folder: ListedFolder, data: Dataset, selection: Selection, cases: Sequence[Case], pool: Pool
) -> Report:
    """The report, with what is found by comparing the labels with their images."""
    from remaplabels.commands.images import compare_with_images, find_images, read_headers

    labels = {path: selection.files[path] for path in plain_files(selection, cases)}
    for case in cases:
        labels[case.path] = name_to_pair(case, selection)
    images = find_images(folder, labels, selection.files)
    headers = read_headers(images, pool)
    findings = report.findings + compare_with_images(images, headers, data.records, data.expected)

    keys = {record.name: record.file.key for record in data.records if record.file}
    pairs = {}
    for label, its_images in images.paired.items():
        if its_images:
            pairs[label] = Subject(label, keys.get(label), image=its_images[0])
    return replace(report, findings=findings, left_out=images.with_own_reasons(report.left_out), pairs=pairs)
