"""Remapping one file by a recipe, once it has passed its inspection."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from remaplabels.commands.outputs import Outcome, WriteOptions, failed, not_written, write_output
from remaplabels.commands.survey import as_seen_by
from remaplabels.dtypes import Array, DType
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.views import View
from remaplabels.formats.writing import stored_dtype
from remaplabels.inspection.findings import WARNING, Finding
from remaplabels.inspection.inspect import view_for
from remaplabels.inspection.judge import as_tuple
from remaplabels.inspection.recipe import Recipe
from remaplabels.inspection.record import Record
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import CastLabelDtype


class RemapTask(NamedTuple):
    record: Record  # from the inspection of the file
    destination: str
    neighbours: Mapping[str, Path] | None  # the files that are written with it; None if no file is named after it


class _Remapped(NamedTuple):
    output: Output
    results: Array  # what each distinct value or colour of the file becomes


@dataclass(frozen=True)
class Remapper:
    """The function that a pool calls on each task."""

    recipe: Recipe
    options: WriteOptions

    def __call__(self, task: RemapTask) -> Outcome:
        name = task.record.name
        try:
            file = open_labels(os.path.join(self.options.here, name), self.options.key, alone=task.neighbours is None)
            remapped = _remap(file, task.record, self.recipe.for_label(task.record))
            outcome = write_output(name, task.destination, remapped.output, self.options, task.neighbours)
        except Exception as error:  # One bad file never ends a run.
            return not_written(name, task.destination, error)
        if _is_emptied(task.record, remapped.results, self.recipe):
            emptied = Finding(name, WARNING, "emptied", "it had labels, and has none now", "Check the mapping.")
            return outcome._replace(findings=[emptied, *outcome.findings])
        return outcome


def lost(task: RemapTask, reason: str) -> Outcome:
    """The outcome of a task that killed its worker."""
    return failed(task.record.name, reason)


def _is_emptied(record: Record, results: Array, recipe: Recipe) -> bool:
    """Whether the file held more than background and ignored pixels, and its output does not."""
    if record.tally is None or record.labels is None:
        return False
    if recipe.blank_before.issuperset(record.labels):
        return False
    return recipe.blank_after.issuperset(as_tuple(results))


def _remap(file: LabelFile, record: Record, recipe: Recipe) -> _Remapped:
    """Work out the output from the file's distinct values. Its pixels are remapped later, as they are written."""
    view = view_for(as_seen_by(file, recipe.expected), recipe.expected)
    if record.tally is None or view.may_have_no_data:
        census = view.census()  # Only once it has been read does the view know whether it has no-data.
    else:
        census = record.tally.census()
    chain = recipe.lookup.chain(view.channels)
    no_data_pixel = None
    if view.marks_any:
        no_data_pixel = recipe.no_data_pixel

    if census.pixels:
        results = chain(census.values)
        moves = _moves(view, census.values, results, chain)
    else:  # The file is all no-data.
        results = np.array([no_data_pixel])
        moves = {}
    span = _span(results, no_data_pixel)

    writes_colors = results.ndim == 2
    dtype = results.dtype
    no_data_became = None
    if not writes_colors:
        dtype = stored_dtype(span, file)
        chain = _ending_in(chain, dtype)
        if no_data_pixel is not None:
            no_data_became = int(no_data_pixel)
    output = Output(
        shape=(*file.space, *results.shape[1:]),
        dtype=dtype,
        pieces=_remapped_pieces(view, chain, no_data_pixel, dtype),
        memory_order=file.memory_order,
        channels=writes_colors,
        span=span,
        x_first=file.x_first,
        like=file,
        is_remap=True,
        moves=moves,
        no_data_became=no_data_became,
    )
    return _Remapped(output, results)


def _span(results: Array, no_data_pixel: Array | None) -> tuple[int, int]:
    """The least and the greatest value that are written."""
    if no_data_pixel is not None:
        results = np.concatenate([results, [no_data_pixel]])
    return int(results.min()), int(results.max())


def _moves(view: View, values: Array, results: Array, chain: Compose) -> dict[int, int]:
    """Where each value goes that the file holds or describes. It is empty where colours are read or written."""
    is_grey = view.file.channels and (values[:, :3] == values[:, :1]).all()
    if is_grey:
        values = values[:, 0]
    if results.ndim == 2 or values.ndim == 2:
        return {}
    moves = {round(old): int(new) for old, new in zip(values.tolist(), results.tolist(), strict=True)}
    if view.channels:
        return moves

    described: set[float] = set(view.file.names)
    if view.file.nodata is not None:
        described.add(view.file.nodata)
    for value in described - moves.keys():
        with contextlib.suppress(LabelError):  # No pixel holds this value, so the chain need not accept it.
            moves[int(value)] = int(chain(value))
    return moves


@functools.lru_cache(maxsize=8)
def _ending_in(chain: Compose, dtype: DType) -> Compose:
    """The chain with a cast at its end. It is cached, so that it is not planned and built again for each file."""
    return Compose([chain, CastLabelDtype(dtype)])


def _remapped_pieces(view: View, chain: Compose, no_data_pixel: Array | None, dtype: DType) -> Iterator[Piece]:
    """Pixels go through the chain as a flat list, so that no axis of a piece can be taken for channels."""
    dims = len(view.space)
    memory_order = view.file.memory_order
    if view.channels:
        memory_order = "C"
    for start, piece, missing in view.marked_pieces():
        if missing is None:
            flat = chain(piece.reshape((-1, *view.shape[dims:]), order=memory_order))
            yield start, flat.reshape((*piece.shape[:dims], *flat.shape[1:]), order=memory_order)
        else:
            assert no_data_pixel is not None
            result = np.full((*missing.shape, *no_data_pixel.shape), no_data_pixel, dtype)
            result[~missing] = chain(piece[~missing])
            yield start, result
