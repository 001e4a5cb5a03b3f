"""Rewriting a tree of label files under another convention, without touching the originals."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from remaplabels.commands import links, remapping
from remaplabels.commands.cases import plain_files, take_cases
from remaplabels.commands.destinations import destinations_of
from remaplabels.commands.label_search import select
from remaplabels.commands.outputs import Outcome, State, WriteOptions
from remaplabels.commands.paths import as_list
from remaplabels.commands.patterns import lies_among_images
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import Selection
from remaplabels.commands.survey import survey
from remaplabels.conventions import Convention, as_convention
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.formats.staging import remove_leftovers
from remaplabels.inspection.description import summary_of_cases
from remaplabels.inspection.diagnosis import errors_of_labels
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.inspection.label_checks import class_files
from remaplabels.inspection.recipe import recipe_for
from remaplabels.inspection.record import Record
from remaplabels.inspection.request import NAMES, Request
from remaplabels.reporting.report import Report
from remaplabels.text import counted

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client


def convert(
    src: str | os.PathLike[str],
    dst: str | os.PathLike[str],
    *,
    from_: Convention | str | os.PathLike[str] | None = None,
    to: Convention | str | os.PathLike[str] | None = None,
    mapping: Mapping[int, int] | Mapping[str, int] | None = None,
    missing: str | int | Mapping[str, str | int] | None = None,
    unmapped: Literal["ignore", "nearest"] | int | None = None,
    tolerance: float | None = None,
    threshold: float | None = None,
    denoise: bool = False,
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
    executor: Executor | Client | None = None,
) -> Report:
    """Write label files again with other values, as ``remaplabels convert`` does.

    All files are checked before any is written. One that ``audit`` would call an error is refused, unless that is the
    fault which these arguments mend.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.write_labels("old/a.png", np.uint8([[0, 1, 2, 4]] * 2))
    >>> rl.convert("old", "new", mapping={4: 3})
    Wrote 1 file to new.
    No problems found.
    >>> np.asarray(rl.read_labels("new/a.png")).tolist()
    [[0, 1, 2, 3], [0, 1, 2, 3]]

    A mapping does not join two classes by accident. To join them on purpose, name both:

    >>> rl.convert("old", "joined", mapping={4: 2}).summary
    ['Wrote nothing to joined.']
    >>> rl.convert("old", "joined", mapping={4: 2, 2: 2}).summary
    ['Wrote 1 file to joined.']

    Args:
        src: A label file or a folder, which is never changed.
        dst: A separate folder, in which each file gets the place that it has under ``src``. For a single label, it
            may be the new file.
        from_: The files' convention, or its name or path. Pass ``"train"`` for class indices, or ``"names"`` for files
            that name their values and for cases that are one file for each class.
        to: The convention that they are to follow, or its name or path, or ``"train"`` for class indices.
        mapping: In place of those two, the values to replace. The rest are kept. Nothing is written if it would join
            a value to one that it does not name, in a file that holds both.
        missing: Where classes go that have no counterpart, as in ``Convention.to``.
        unmapped: Where undeclared values go, as in ``Convention.to_train``.
        tolerance: How far a float may lie from a whole number.
        threshold: Make each pixel 1 if it is at least this, and else 0, before any mapping.
        denoise: Make each black and white mask that has grey edges pure, before any mapping. The rest stay.
        alpha: Pass ``"ignore"`` to accept masks with transparent pixels.
        order: Pass ``"bgr"`` for colour masks that were saved with red and blue swapped.
        ignore_index: The value that marks ignored pixels, in the sources and in class indices. No-data becomes it.
        num_classes: With a mapping or a threshold, refuse each file whose results are not class indices.
        channel: Take the labels from this channel of a colour picture.
        rgb_ids: Read a colour as an id in base 256, whose lowest digit is in this channel.
        overlap: With ``from_="names"``, what becomes of a pixel that several classes claim, as in ``read_labels``.
        pattern: One or more globs that pick the labels by name. One that starts with ``!`` leaves files out.
        key: The array to take from ``.npz`` and HDF5 files.
        link: Put links to the images and all other files beside the new labels.
        dry_run: Report, and write nothing.
        overwrite: Replace outputs that exist and differ. One that is the same is always left alone.
        workers: The number of local processes. By default all cores are used, once that pays.
        executor: A Dask client or any ``concurrent.futures.Executor``, to run on in place of local processes.

    Returns:
        A ``Report``, with a finding for each file that was not written. Such a file raises nothing.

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
        denoise=denoise,
        alpha=alpha,
        color_order=order,
        ignore_index=ignore_index,
        num_classes=num_classes,
        channel=channel,
        rgb_ids=rgb_ids,
        overlap=overlap,
    )
    options = WriteOptions(key=key, here=os.getcwd(), dry_run=dry_run, overwrite=overwrite)
    job = _Job(src=os.fspath(src), dst=os.fspath(dst), patterns=as_list(pattern), link=link, options=options)
    with Pool(workers, executor) as pool:
        if from_ == NAMES:
            selection, outcomes = _convert_by_name(request, job, pool)
        else:
            selection, outcomes = _convert_by_value(request, job, pool)

    findings = list(selection.findings)
    for outcome in outcomes:
        findings += outcome.findings
    if any(finding.kind == "joined" for finding in findings):
        summary = [f"Wrote nothing to {job.dst}.{selection.note}"]
    else:
        opening = _what_was_written(outcomes, job) + selection.note
        if link:
            linked = links.link_other_files(selection, job.src, job.dst, options)
            findings += linked.findings
            opening += _what_was_linked(linked, job)
        summary = [opening, *summary_of_cases(outcome.record for outcome in outcomes if outcome.record)]
    return Report(files_checked=len(selection.files), findings=findings, summary=summary, left_out=selection.reasons)


class _Job(NamedTuple):
    """Which files are converted, and where to. A ``Request`` says what becomes of their pixels."""

    src: str
    dst: str
    patterns: Sequence[str]
    link: bool
    options: WriteOptions

    def tidy(self, destinations: Iterable[str]) -> None:
        """Remove the unfinished files that a killed run may have left beside these."""
        if self.options.dry_run:
            return
        for folder in set(map(os.path.dirname, destinations)):
            remove_leftovers(folder)


def _convert_by_value(request: Request, job: _Job, pool: Pool) -> tuple[Selection, list[Outcome]]:
    """Inspect every file, and then remap those that pass."""
    recipe = recipe_for(request)
    expected = recipe.expected
    selection = select([job.src], job.patterns, usual_patterns=expected.usual_patterns)
    cases = []
    if request.from_ is not None:  # A mapping reads no value as a class, so it may remap a file for each class.
        cases = take_cases(selection, expected.convention)
    selection.require_labels(job.patterns)
    places = {path: selection.files[path] for path in plain_files(selection, cases)}
    destinations = destinations_of(job.src, job.dst, places)
    neighbours = neighbours_of(destinations)

    records = survey(destinations, neighbours, expected, job.options.key, pool)
    were_picked_by_pattern = bool(job.patterns) or job.src in selection.patterns
    if job.link and not were_picked_by_pattern:
        records = _leave_out_images(records, selection)
    refused = {case.path: class_files(case.path, len(case.files), expected, ERROR) for case in cases}
    refused.update(_conflicts({record.name: destinations[record.name] for record in records}))
    refused.update(errors_of_labels(records, expected))
    outcomes = _as_failures(refused.values())
    if any(record.judgement.joined for record in records):
        return selection, outcomes  # The mapping is wrong, so it is applied to no file.

    tasks = []
    for record in records:
        if record.name not in refused:
            carried = _carried(neighbours.get(record.name), job)
            tasks.append(remapping.RemapTask(record, destinations[record.name], carried))
    outcomes += pool.run("Converting", remapping.Remapper(recipe, job.options), tasks, remapping.lost)
    job.tidy(task.destination for task in tasks)
    return selection, outcomes


def _convert_by_name(request: Request, job: _Job, pool: Pool) -> tuple[Selection, list[Outcome]]:
    """Write one label for each case, and for each other file that names its values."""
    from remaplabels.commands import merging  # Most runs do not pay for these imports.

    assert request.to is not None
    merger = merging.Merger.checked(as_convention(request.to), request.overlap, job.options)
    selection = select([job.src], job.patterns)
    cases = take_cases(selection, merger.table, by_name=True)
    selection.require_labels(job.patterns)
    places = merging.output_places(selection, cases, request.overlap)
    destinations = destinations_of(job.src, job.dst, places, sources=selection.files)
    refused = _conflicts(destinations)

    tasks = [task for task in merging.tasks_for(cases, destinations) if task.name not in refused]
    outcomes = pool.run("Merging", merger, tasks, merging.lost)
    job.tidy(task.destination for task in tasks)

    images = {}
    for task, outcome in zip(tasks, outcomes, strict=True):
        if outcome.state is State.IMAGE:
            images[task.name] = selection.files[task.name]
    selection.reconsider(labels={}, images=images)
    selection.require_labels(job.patterns)  # Every file may have been an image.
    return selection, outcomes + _as_failures(refused.values())


def _leave_out_images(records: Sequence[Record], selection: Selection) -> list[Record]:
    """Tell the images by their pixels or their folders, leave them out of the selection, and return the labels."""
    images = {}
    for record in records:
        below = selection.files[record.name]
        if record.judgement.scan or lies_among_images(below):
            images[record.name] = below
    if len(images) == len(records):  # Nothing would be left, so each is judged as a label.
        return list(records)
    selection.reconsider(labels={}, images=images)
    return [record for record in records if record.name not in images]


def _conflicts(destinations: Mapping[str, str]) -> dict[str, Finding]:
    """An error for each label whose destination is also that of another."""
    source_counts = Counter(destinations.values())
    conflicts = {}
    for name, destination in destinations.items():
        if source_counts[destination] > 1:
            detail = f"another source would also become {destination}"
            conflicts[name] = Finding(name, ERROR, "conflict", detail, "Rename or remove one of them.")
    return conflicts


def _as_failures(errors: Iterable[Finding]) -> list[Outcome]:
    return [Outcome(State.FAILED, [error]) for error in errors]


def _carried(neighbours: Mapping[str, Path] | None, job: _Job) -> Mapping[str, Path] | None:
    """Those of a label's neighbours that are written with it, or None if it has no neighbour at all."""
    if not neighbours:
        return None
    if not job.link:
        return neighbours
    return {suffix: path for suffix, path in neighbours.items() if links.belongs_to_label(path.name)}


def _what_was_written(outcomes: Sequence[Outcome], job: _Job) -> str:
    states = Counter(outcome.state for outcome in outcomes)
    verb = "Wrote"
    if job.options.dry_run:
        verb = "Would write"
    line = f"{verb} {counted(states[State.WRITTEN], 'file')} to {job.dst}."
    if states[State.UNCHANGED]:
        line += f" {states[State.UNCHANGED]:,} were there already."
    if states[State.FAILED]:
        line += f" {states[State.FAILED]:,} failed, and none of those is written."
    return line


def _what_was_linked(linked: links.Linked, job: _Job) -> str:
    files = counted(linked.files, "other file")
    if job.options.dry_run:
        return f" Would link {files}."
    return f" Linked {files}."
