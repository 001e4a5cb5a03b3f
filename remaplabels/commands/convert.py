"""Rewriting a tree of label files under another convention, without touching the originals."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from remaplabels.commands import links
from remaplabels.commands.outputs import Done, State, Task, Writer, lost
from remaplabels.commands.patterns import lies_among_images
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import LeftOut, Selection, Why, as_list, select
from remaplabels.commands.survey import survey
from remaplabels.commands.targets import targets_of
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.formats.staging import remove_leftovers
from remaplabels.inspection.diagnosis import errors_of_labels
from remaplabels.inspection.expectation import GivenConvention
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.inspection.recipe import recipe_for
from remaplabels.inspection.record import Record
from remaplabels.inspection.request import Request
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
        from_: The files' convention, or its name or path, or "train" for class indices.
        to: The same, for what they are to become.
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
        from_, to, mapping, missing, unmapped, tolerance, threshold, alpha, order, ignore_index, num_classes
    )
    recipe, src, dst = recipe_for(request), os.fspath(src), os.fspath(dst)
    source = recipe.expected.convention
    selection = select([src], as_list(pattern), source.patterns if source else ())
    targets = targets_of(src, dst, selection.files)
    neighbours = neighbours_of(targets)

    with Pool(workers, executor) as pool:
        records = survey(targets, neighbours, recipe.expected, key, pool)
        if link and not pattern and src not in selection.patterns:
            records = _leave_out_images(records, selection)
        refused = _shared_targets(records, targets) | errors_of_labels(records, recipe.expected)
        if any(record.judgement.joined for record in records):
            findings = [*selection.findings, *refused.values()]
            return Report(len(records), findings, [f"Wrote nothing to {dst}.{selection.note}"], selection.reasons)

        tasks = [
            Task(record, targets[record.name], _carried(neighbours.get(record.name, {}), link))
            for record in records
            if record.name not in refused
        ]
        outcomes = pool.run("Converting", Writer(recipe, key, os.getcwd(), dry_run, overwrite), tasks, lost)
    if not dry_run:
        for folder in {os.path.dirname(task.target) for task in tasks}:
            remove_leftovers(folder)

    findings = [*selection.findings, *refused.values(), *(found for done in outcomes for found in done.findings)]
    line = _summary(outcomes, len(refused), dst, dry_run) + selection.note
    if link:
        linked = links.link_all(links.other_files(selection), selection.aliases, src, dst, overwrite, dry_run)
        findings += linked.findings
        line += f" {'Would link' if dry_run else 'Linked'} {counted(linked.files, 'other file')}."
    return Report(len(records), findings, [line], selection.reasons)


def _leave_out_images(records: Sequence[Record], selection: Selection) -> list[Record]:
    """Where no pattern tells the images from the labels, their pixels or their folders do."""
    images = {
        record.name: selection.files[record.name]
        for record in records
        if record.judgement.scan or lies_among_images(selection.files[record.name])
    }
    if len(images) == len(records):
        return list(records)
    selection.left_out += [LeftOut(path, below, Why.IMAGES) for path, below in images.items()]
    return [record for record in records if record.name not in images]


def _shared_targets(records: Sequence[Record], targets: Mapping[str, str]) -> dict[str, Finding]:
    own = {record.name: targets[record.name] for record in records}
    sources = Counter(own.values())
    advice = "Rename or remove one of them."
    return {
        path: Finding(path, ERROR, "conflict", f"another source would also become {target}", advice)
        for path, target in own.items()
        if sources[target] > 1
    }


def _carried(neighbours: Mapping[str, Path], link: bool) -> Mapping[str, Path] | None:
    """The files that are written with a label, or None if it has no neighbour at all. The rest get links."""
    if not neighbours:
        return None
    if not link:
        return neighbours
    return {suffix: path for suffix, path in neighbours.items() if links.belongs_to_label(path.name)}


def _summary(outcomes: Sequence[Done], refused: int, dst: str, dry_run: bool) -> str:
    states = Counter(done.state for done in outcomes)
    line = f"{'Would write' if dry_run else 'Wrote'} {counted(states[State.WRITTEN], 'file')} to {dst}."
    if states[State.UNCHANGED]:
        line += f" {states[State.UNCHANGED]:,} were there already."
    failed = refused + states[State.FAILED]
    if failed:
        line += f" {failed:,} failed, and none of those is written."
    return line
