"""Inspecting many label files."""

from __future__ import annotations

import functools
import os
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import NamedTuple

from remaplabels.commands.pool import Pool
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.reading import open_labels
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.inspect import FETCH_AGAIN, failure_of, inspect_file
from remaplabels.inspection.record import Failure, Record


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
    here = os.path.join(os.getcwd(), "")  # a cluster's workers have other working folders
    examine = functools.partial(_examine, expected=expected, key=key, here=here, with_grid=with_grids)
    return pool.run("Checking", examine, [_Task(path, path not in accompanied) for path in paths], _lost)


def as_seen_by(file: LabelFile, expected: Expectation) -> LabelFile:
    """A mapping with no ignore value remaps what lies under a mask band, and the band is carried over."""
    if expected.mapping is not None and not expected.ignores_no_data and file.validity is not None:
        return replace(file, validity=None)
    return file


def _examine(task: _Task, expected: Expectation, key: str | None, here: str, with_grid: bool) -> Record:
    try:
        file = open_labels(os.path.join(here, task.path), key, alone=task.alone)
        return inspect_file(task.path, as_seen_by(file, expected), expected, with_grid)
    except Exception as error:  # one bad file never ends a run
        return Record(task.path, failure_of(error))


def _lost(task: _Task, why: str) -> Record:
    return Record(task.path, Failure("unreadable", why, FETCH_AGAIN))
