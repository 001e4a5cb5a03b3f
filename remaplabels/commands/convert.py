"""Rewriting a tree of label files under another convention, without touching the originals."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from remaplabels.commands import links
from remaplabels.commands.cases import plain_files, take_cases
from remaplabels.commands.destinations import targets_of
from remaplabels.commands.outputs import Destination, Done, State, Task, Writer, lost
from remaplabels.commands.patterns import lies_among_images
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import LeftOut, Selection, Why, as_list, select
from remaplabels.commands.survey import survey
from remaplabels.conventions import as_convention
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.formats.staging import remove_leftovers
from remaplabels.inspection.description import summary_of_cases
from remaplabels.inspection.diagnosis import errors_of_labels
from remaplabels.inspection.expectation import GivenConvention
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.inspection.label_checks import class_files
from remaplabels.inspection.recipe import recipe_for
from remaplabels.inspection.record import Record
from remaplabels.inspection.request import NAMES, Request
from remaplabels.reporting.report import Report
from remaplabels.text import counted


def convert(
    src: str | os.PathLike[str],
    dst: str | os.PathLike[str],
    *,
    from_: GivenConvention | None = None,
    to: GivenConvention | None = None,
    mapping: Mapping[Any, int] | None = None,
    missing: Any = None,
    unmapped: Literal["ignore", "nearest"] | int | None = None,
    tolerance: float | None = None,
    threshold: float | None = None,
    alpha: Literal["error", "ignore"] = "error",
    order: Literal["rgb", "bgr"] = "rgb",
    ignore_index: int | None = None,
    num_classes: int | None = None,
    channel: Literal["red", "green", "blue", "alpha"] | None = None,
    rgb_ids: Literal["red", "blue"] | None = None,
    overlap: Literal["error", "first", "last", "channels"] | Sequence[str] = "error",
    pattern: str | Sequence[str] | None = None,
    key: str | None = None,
    link: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Any = None,
) -> Report:
    """Write label files again with other values, as ``remaplabels convert`` does.

    All files are checked before any is written. One that ``audit`` would call an error is refused, unless that is the
    fault which these arguments mend.

    Args:
        src: A label file or a folder, which is never changed.
        dst: A separate folder, in which each file gets the place that it has under ``src``.
        from_: The files' convention, or its name or path, or "train" for class indices, or "names" for files that
            name their values and for cases that are one file for each class.
        to: The convention that they are to follow, or "train".
        mapping: In place of those two, the values to replace. The rest are kept. Nothing is written if it would join
            a value to one that it does not name, in a file that holds both.
        missing: Where classes go that have no counterpart, as in ``Convention.to``.
        unmapped: Where undeclared values go, as in ``Convention.to_train``.
        tolerance: How far a float may lie from a whole number.
        threshold: Make each pixel 1 if it is at least this, and else 0, before any mapping.
        alpha: Pass "ignore" to accept masks with transparent pixels.
        order: Pass "bgr" for colour masks that were saved with red and blue swapped.
        ignore_index: The value that marks ignored pixels, in the sources and in class indices. No-data becomes it.
        num_classes: With a mapping or a threshold, refuse each file whose results are not class indices.
        channel: Take the labels from this channel of a colour picture.
        rgb_ids: Read a colour as an id in base 256, whose lowest digit is in this channel.
        overlap: From names, what becomes of a pixel that several classes claim, as in ``read_labels``.
        pattern: One or more globs that pick the labels by name.
        key: The array to take from ``.npz`` and HDF5 files.
        link: Put links to the images and all other files beside the new labels.
        dry_run: Report, and write nothing.
        overwrite: Replace outputs that exist and differ. One that is the same is always left alone.
        workers: The number of local processes. By default all cores are used, once that pays.
        executor: A Dask client or any ``concurrent.futures.Executor``, to run on in place of local processes.

    Returns:
        A ``Report``, with a finding for each file that was not written.

    Raises:
        ValueError: If the arguments contradict each other, there are no label files, or ``dst`` overlaps ``src``.
    """
    request = Request(
        from_=from_,
        to=to,
        mapping=mapping,
        missing=missing,
        unmapped=unmapped,
        tolerance=tolerance,
        threshold=threshold,
        alpha=alpha,
        color_order=order,
        ignore_index=ignore_index,
        num_classes=num_classes,
        channel=channel,
        rgb_ids=rgb_ids,
        overlap=overlap,
    )
    job = _Job(
        os.fspath(src), os.fspath(dst), as_list(pattern), link, Destination(key, os.getcwd(), dry_run, overwrite)
    )
    with Pool(workers, executor) as pool:
        selection, outcomes = (_from_names if from_ == NAMES else _by_number)(request, job, pool)

    findings = [*selection.findings, *(finding for done in outcomes for finding in done.findings)]
    if any(finding.kind == "joined" for finding in findings):
        return Report(len(selection.files), findings, [f"Wrote nothing to {dst}.{selection.note}"], selection.reasons)
    line = _summary(outcomes, job) + selection.note
    if link:
        linked = links.link_all(links.other_files(selection), selection.aliases, job.src, job.dst, overwrite, dry_run)
        findings += linked.findings
        line += f" {'Would link' if dry_run else 'Linked'} {counted(linked.files, 'other file')}."
    lines = [line, *summary_of_cases(done.record for done in outcomes if done.record)]
    return Report(len(selection.files), findings, lines, selection.reasons)


class _Job(NamedTuple):
    src: str
    dst: str
    patterns: Sequence[str]
    link: bool
    destination: Destination

    def tidy(self, targets: Iterable[str]) -> None:
        if not self.destination.dry_run:
            for folder in set(map(os.path.dirname, targets)):
                remove_leftovers(folder)


def _by_number(request: Request, job: _Job, pool: Pool) -> tuple[Selection, list[Done]]:
    """Every file is inspected before any is written."""
    recipe = recipe_for(request)
    expected, source = recipe.expected, recipe.expected.convention
    selection = select([job.src], job.patterns, source.patterns if source else ())
    cases = [] if request.from_ is None else take_cases(selection, source)  # a mapping takes no value for a class
    selection.require_labels(job.patterns)
    targets = targets_of(job.src, job.dst, {path: selection.files[path] for path in plain_files(selection, cases)})
    neighbours = neighbours_of(targets)

    records = survey(targets, neighbours, expected, job.destination.key, pool)
    if job.link and not job.patterns and job.src not in selection.patterns:
        records = _leave_out_images(records, selection)
    refused = {case.path: class_files(case.path, len(case.files), expected, ERROR) for case in cases}
    refused |= _shared_targets({record.name: targets[record.name] for record in records})
    refused |= errors_of_labels(records, expected)
    outcomes = [Done(State.FAILED, [finding]) for finding in refused.values()]
    if any(record.judgement.joined for record in records):
        return selection, outcomes

    tasks = [
        Task(record, targets[record.name], _carried(neighbours.get(record.name, {}), job.link))
        for record in records
        if record.name not in refused
    ]
    outcomes += pool.run("Converting", Writer(recipe, job.destination), tasks, lost)
    job.tidy(task.target for task in tasks)
    return selection, outcomes


def _from_names(request: Request, job: _Job, pool: Pool) -> tuple[Selection, list[Done]]:
    from remaplabels.commands import merging

    assert request.to is not None
    merger = merging.Merger.of(as_convention(request.to), request.overlap, job.destination)
    selection = select([job.src], job.patterns)
    cases, places = merging.cases_by_name(selection, merger.table, request.overlap)
    selection.require_labels(job.patterns)
    targets = targets_of(job.src, job.dst, places, sources=selection.files)
    refused = _shared_targets(targets)

    tasks = [task for task in merging.tasks_for(cases, targets) if task.name not in refused]
    outcomes = pool.run("Merging", merger, tasks, merging.lost)
    job.tidy(task.target for task in tasks)
    images = [task.name for task, done in zip(tasks, outcomes, strict=True) if done.state is State.IMAGE]
    selection.move({}, [LeftOut(path, selection.files[path], Why.IMAGES) for path in images])
    selection.require_labels(job.patterns)
    return selection, outcomes + [Done(State.FAILED, [finding]) for finding in refused.values()]


def _leave_out_images(records: Sequence[Record], selection: Selection) -> list[Record]:
    """Where no pattern tells the images from the labels, their pixels or their folders do."""
    images = {
        record.name: selection.files[record.name]
        for record in records
        if record.judgement.scan or lies_among_images(selection.files[record.name])
    }
    if len(images) == len(records):
        return list(records)
    selection.move({}, [LeftOut(path, below, Why.IMAGES) for path, below in images.items()])
    return [record for record in records if record.name not in images]


def _shared_targets(targets: Mapping[str, str]) -> dict[str, Finding]:
    sources = Counter(targets.values())
    advice = "Rename or remove one of them."
    return {
        path: Finding(path, ERROR, "conflict", f"another source would also become {target}", advice)
        for path, target in targets.items()
        if sources[target] > 1
    }


def _carried(neighbours: Mapping[str, Path], link: bool) -> Mapping[str, Path] | None:
    """The files that are written with a label, or None if it has no neighbour at all. The rest get links."""
    if not neighbours:
        return None
    if not link:
        return neighbours
    return {suffix: path for suffix, path in neighbours.items() if links.belongs_to_label(path.name)}


def _summary(outcomes: Sequence[Done], job: _Job) -> str:
    states = Counter(done.state for done in outcomes)
    verb = "Would write" if job.destination.dry_run else "Wrote"
    line = f"{verb} {counted(states[State.WRITTEN], 'file')} to {job.dst}."
    if states[State.UNCHANGED]:
        line += f" {states[State.UNCHANGED]:,} were there already."
    if states[State.FAILED]:
        line += f" {states[State.FAILED]:,} failed, and none of those is written."
    return line
