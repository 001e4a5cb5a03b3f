"""Checking every label file under some paths."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from remaplabels.commands.cases import name_to_pair, own_table, plain_files, take_cases
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import Paths, Selection, as_list, select
from remaplabels.commands.survey import survey
from remaplabels.formats.by_name.cases import Case
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.inspection.counts import counts_of
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.description import class_pixels, describe, found_names, found_pixels, summary_of_cases
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Expectation, GivenConvention, Terms, expect
from remaplabels.inspection.findings import Finding
from remaplabels.reporting.report import Draft, Report
from remaplabels.reporting.subject import Subject
from remaplabels.text import counted, listed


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
    cases = take_cases(selection, expected.convention, num_classes=num_classes, images=folder)
    selection.require_labels(patterns)
    files = plain_files(selection, cases)
    with Pool(workers, executor) as pool:
        records = survey(files, neighbours_of(files), expected, key, pool, with_grids=folder is not None)
        if cases:
            from remaplabels.commands.merging import survey_cases  # most runs do not pay for these imports

            records += survey_cases(cases, expected, key, pool)
        data = Dataset(roots[0], records, expected)
        of_labels = diagnose(data)
        report = _report(
            sorted([*selection.findings, *of_labels], key=lambda finding: finding.file), data, selection, cases
        )
        if folder is not None:
            labels = {path: selection.files[path] for path in files}
            labels |= {case.path: name_to_pair(case, selection) for case in cases}
            report = _with_images(report, folder, labels, selection, data, pool)

    if any(finding.is_error or finding.remedy for finding in of_labels):
        from remaplabels.commands.fix_lines import Check, add_fixes

        case_of = {file.path: case.path for case in cases for file in case.files}
        add_fixes(report.findings, of_labels, data, Check(selection, terms, patterns, folder, key, case_of))
    return report


def _report(findings: list[Finding], data: Dataset, selection: Selection, cases: Sequence[Case]) -> Report:
    expected, checked = data.expected, len(selection.files)
    lines = [_opening(checked, expected) + selection.note]
    counts = counts_of(data, findings)
    if cases:
        names = listed(own_table(cases).class_names[1:])
        lines.append(f"They hold {counted(len(cases), 'case')} with a file for each class: {names}.")
        lines += summary_of_cases(data.records)
    described, fits = ([], []) if expected.strict else describe(data)
    draft: Draft | None = None
    if not expected.strict:
        draft = own_table(cases).class_names if cases else found_names(data) or found_pixels(data)
    fit_names = [legend.name for legend in fits]
    return Report(checked, findings, lines + described, selection.reasons, class_pixels(data), fit_names, counts, draft)


def _with_images(
    report: Report, folder: str, labels: Mapping[str, str], selection: Selection, data: Dataset, pool: Pool
) -> Report:
    from remaplabels.commands.images import compare_with_images, find_images

    images = find_images(folder, labels, selection.files)
    findings = report.findings + compare_with_images(images, data.records, data.expected, pool)
    keys = {record.name: record.file.key for record in data.records if record.file}
    pairs = {label: Subject(label, keys.get(label), image=found[0]) for label, found in images.paired.items() if found}
    return replace(report, findings=findings, left_out=images.and_left_out(report.left_out), pairs=pairs)


def _opening(count: int, expected: Expectation) -> str:
    checked = f"Checked {counted(count, 'label file')}"
    if expected.convention is not None:
        return f"{checked} against {expected.convention.name}."
    if expected.num_classes is not None:
        return f"{checked} against {counted(expected.num_classes, 'class')}."
    return f"{checked}."
