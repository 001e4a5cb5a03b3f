"""Inspecting many label files."""

from __future__ import annotations

import functools
import os
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from remaplabels.commands.pool import Pool
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import open_labels
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.inspect import FETCH_AGAIN, failure_of, inspect_file
from remaplabels.inspection.record import Failure, Record

SMALL_FILE_BYTES = 2**16  # A file whose pixels take no more is decoded together with the others of its group.
GROUP_BYTES = 2**19  # A group is full when the pixels of its files take this much.

_Group = list[tuple[str, LabelFile | Failure]]  # Each path is with its open file, or with why it could not be opened.


class _Task(NamedTuple):
    path: str
    alone: bool  # whether no other file is named after it


def survey(
    paths: Iterable[str],
    accompanied: Container[str],
    expected: Expectation,
    key: str | None,
    pool: Pool,
    *,
    with_grids: bool = False,
) -> list[Record]:
    """Make a record of each label file.

    Args:
        paths: The files.
        accompanied: Those of them that other files are named after. Only for these are sidecars looked for.
        expected: What they should hold.
        key: The array to take from ``.npz`` and HDF5 files.
        pool: Where the work runs.
        with_grids: Whether to record where the pixels lie, to compare that with an image.
    """
    examine = functools.partial(_examine, expected=expected, key=key, here=os.getcwd(), with_grid=with_grids)
    tasks = [_Task(path, path not in accompanied) for path in paths]
    return pool.run_in_batches("Checking", examine, tasks, _lost)


def as_seen_by(file: LabelFile, expected: Expectation) -> LabelFile:
    """Drop a file's mask band for a mapping with no ignore value, which remaps the pixels under the band too."""
    if expected.mapping is not None and not expected.ignores_no_data and file.validity is not None:
        return replace(file, validity=None)
    return file


def _examine(
    tasks: Sequence[_Task], expected: Expectation, key: str | None, here: str, with_grid: bool
) -> list[Record]:
    """Small files go through each step together, which keeps its code in the cache and is a third faster."""
    records = []
    for group in _open_in_groups(tasks, key, here):
        for _, file in group:
            if isinstance(file, LabelFile) and file.nbytes <= SMALL_FILE_BYTES:
                _decode(file)
        records += [_record_of(name, file, expected, with_grid) for name, file in group]
    return records


def _open_in_groups(tasks: Sequence[_Task], key: str | None, here: str) -> Iterator[_Group]:
    has_other_working_folder = here != os.getcwd()
    group: _Group = []
    group_bytes = 0
    for task in tasks:
        path = task.path
        if has_other_working_folder:
            path = os.path.join(here, path)
        try:
            file = open_labels(path, key, alone=task.alone)
            group.append((task.path, file))
            group_bytes += file.nbytes
        except Exception as error:  # One bad file never ends a run.
            group.append((task.path, failure_of(error)))
        if group_bytes >= GROUP_BYTES:
            yield group
            group = []
            group_bytes = 0
    yield group


def _decode(file: LabelFile) -> None:
    """Decode the pixels, which the file then keeps. ``contextlib.suppress`` would cost three calls for each file."""
    try:
        _ = file.array
    except Exception:  # The inspection will meet the same error, and report it.
        return


def _record_of(name: str, file: LabelFile | Failure, expected: Expectation, with_grid: bool) -> Record:
    if isinstance(file, Failure):
        return Record(name, file)
    try:
        return inspect_file(name, as_seen_by(file, expected), expected, with_grid)
    except Exception as error:  # One bad file never ends a run.
        return Record(name, failure_of(error))


def _lost(task: _Task, reason: str) -> Record:
    return Record(task.path, Failure("unreadable", reason, FETCH_AGAIN))
