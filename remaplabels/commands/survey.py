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

SMALL, HELD_AT_ONCE = 2**16, 2**19  # bytes of pixels, in one file and in all that are open


class _Task(NamedTuple):
    path: str
    alone: bool  # whether no other file is named after it


def survey(
    paths: Iterable[str],
    accompanied: Container[str],
    expected: Expectation,
    key: str | None,
    pool: Pool,
    with_grids: bool = False,
) -> list[Record]:
    """``accompanied`` are the files that others are named after, which may be their sidecars."""
    here = os.getcwd()  # a cluster's workers have other working folders
    examine = functools.partial(_examine, expected, key, here, with_grids)
    return pool.run_in_batches("Checking", examine, [_Task(path, path not in accompanied) for path in paths], _lost)


def as_seen_by(file: LabelFile, expected: Expectation) -> LabelFile:
    """A mapping with no ignore value remaps what lies under a mask band, and the band is carried over."""
    if expected.mapping is not None and not expected.ignores_no_data and file.validity is not None:
        return replace(file, validity=None)
    return file


def _examine(
    expected: Expectation, key: str | None, here: str, with_grid: bool, tasks: Sequence[_Task]
) -> list[Record]:
    """Small files go through each step together, which keeps its code in the cache and is a third faster."""
    records = []
    for group in _opened(tasks, key, here):
        for _, file in group:
            if isinstance(file, LabelFile) and file.nbytes <= SMALL:
                _decode(file)
        records += [_record_of(name, file, expected, with_grid) for name, file in group]
    return records


def _opened(tasks: Sequence[_Task], key: str | None, here: str) -> Iterator[list[tuple[str, LabelFile | Failure]]]:
    group: list[tuple[str, LabelFile | Failure]] = []
    held, is_here = 0, here == os.getcwd()
    for task in tasks:
        try:
            file = open_labels(task.path if is_here else os.path.join(here, task.path), key, alone=task.alone)
            group.append((task.path, file))
            held += file.nbytes
        except Exception as error:  # one bad file never ends a run
            group.append((task.path, failure_of(error)))
        if held >= HELD_AT_ONCE:
            yield group
            group, held = [], 0
    yield group


def _decode(file: LabelFile) -> None:
    try:
        _ = file.array
    except Exception:  # which its inspection will meet again, and report
        return


def _record_of(name: str, file: LabelFile | Failure, expected: Expectation, with_grid: bool) -> Record:
    if isinstance(file, Failure):
        return Record(name, file)
    try:
        return inspect_file(name, as_seen_by(file, expected), expected, with_grid)
    except Exception as error:
        return Record(name, failure_of(error))


def _lost(task: _Task, why: str) -> Record:
    return Record(task.path, Failure("unreadable", why, FETCH_AGAIN))
