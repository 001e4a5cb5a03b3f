"""Writing what one file becomes under a recipe, once it has passed its inspection."""

from __future__ import annotations

import contextlib
import enum
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from remaplabels.commands.survey import as_seen_by
from remaplabels.dtypes import Array, DType
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census
from remaplabels.errors import LabelError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.rewriting import write_file
from remaplabels.formats.views import View
from remaplabels.formats.writing import stored_dtype
from remaplabels.inspection.findings import ERROR, OUR_FAULT, WARNING, Finding
from remaplabels.inspection.inspect import view_for
from remaplabels.inspection.judge import as_tuple
from remaplabels.inspection.recipe import Recipe
from remaplabels.inspection.record import Record
from remaplabels.text import listed
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import CastLabelDtype


class Task(NamedTuple):
    record: Record
    target: str
    neighbours: Mapping[str, Path] | None  # the files that go with it; None if no file is named after it


class State(enum.Enum):
    WRITTEN = enum.auto()
    UNCHANGED = enum.auto()
    FAILED = enum.auto()
    IMAGE = enum.auto()  # it was no label after all


class Done(NamedTuple):
    state: State
    findings: list[Finding]
    record: Record | None = None  # of a case that was merged


@dataclass(frozen=True)
class Destination:
    key: str | None
    here: str  # the folder that paths start from, as a cluster's workers have others
    dry_run: bool
    overwrite: bool

    def write(
        self, name: str, target: str, make: Callable[[], Output], neighbours: Mapping[str, Path] | None = None
    ) -> Done:
        """Write what ``make`` gives. All that goes wrong becomes a finding about ``name``."""
        try:
            changed, dropped = write_file(
                Path(self.here, target),
                make(),
                neighbours=neighbours,
                in_a_job=True,
                overwrite=self.overwrite,
                dry_run=self.dry_run,
            )
        except FileExistsError as error:
            in_the_way = os.path.join(os.path.dirname(target), os.path.basename(str(error.filename or error)))
            advice = "It was made from another source or mapping. Use a new folder, or pass --overwrite."
            detail = f"{in_the_way} exists, and differs from this run's"
            return Done(State.FAILED, [Finding(name, ERROR, "conflict", detail, advice)])
        except (LabelError, OSError) as error:
            return failed(name, " ".join(str(error).split()))
        except Exception as error:  # one bad file never ends a run
            return failed(name, repr(error), OUR_FAULT)
        findings = []
        if dropped:
            detail = f"it was written without {listed(list(dropped), most=len(dropped))}"
            advice = "The new format cannot hold that, or the remap may have made it false. The labels are whole."
            findings.append(Finding(name, WARNING, "dropped", detail, advice))
        return Done(State.WRITTEN if changed else State.UNCHANGED, findings)


@dataclass(frozen=True)
class Writer:
    recipe: Recipe
    destination: Destination

    def __call__(self, task: Task) -> Done:
        name, place = task.record.name, self.destination

        def make() -> Output:
            file = open_labels(os.path.join(place.here, name), place.key, alone=task.neighbours is None)
            return _output_of(file, task.record, self.recipe)

        done = place.write(name, task.target, make, task.neighbours)
        if done.state is not State.FAILED and _is_emptied(task.record, self.recipe):
            emptied = Finding(name, WARNING, "emptied", "it had labels, and has none now", "Check the mapping.")
            return done._replace(findings=[emptied, *done.findings])
        return done


def failed(name: str, why: str, advice: str = "") -> Done:
    return Done(State.FAILED, [Finding(name, ERROR, "failed", why, advice)])


def lost(task: Task, why: str) -> Done:
    return failed(task.record.name, why)


def _is_emptied(record: Record, recipe: Recipe) -> bool:
    if record.tally is None or set(record.labels or ()) <= recipe.blank_before:
        return False
    values = record.tally.census().values
    return set(as_tuple(recipe.lookup.chain(values.ndim == 2)(values))) <= recipe.blank_after


def _output_of(file: LabelFile, record: Record, recipe: Recipe) -> Output:
    view = view_for(as_seen_by(file, recipe.expected), recipe.expected)
    if record.tally is None or view.may_have_no_data:
        census = view.census()
    else:
        census = record.tally.census()
    chain = recipe.lookup.chain(view.channels)
    no_data_pixel = recipe.no_data_pixel if view.marks_any else None
    if census.pixels:
        results = chain(census.values)
        moves = _moves(view, census, results, chain)
    else:  # it is all no-data
        results, moves = np.array([no_data_pixel]), {}

    written = results if no_data_pixel is None else np.concatenate([results, [no_data_pixel]])
    span, colored = (int(written.min()), int(written.max())), results.ndim == 2
    dtype = results.dtype if colored else stored_dtype(span, file)
    return Output(
        shape=(*file.space, *results.shape[1:]),
        dtype=dtype,
        pieces=_converted(view, chain if colored else _ending_in(chain, dtype), no_data_pixel, dtype),
        memory_order=file.memory_order,
        channels=colored,
        span=span,
        x_first=file.x_first,
        like=file,
        is_remap=True,
        moves=moves,
        no_data_became=None if no_data_pixel is None or colored else int(no_data_pixel),
    )


def _moves(view: View, census: Census, results: Array, chain: Compose) -> dict[int, int]:
    """Where each value goes that the file holds or describes. It is empty where colours are read or written."""
    values = census.values
    if view.file.channels and (values[:, :3] == values[:, :1]).all():
        values = values[:, 0]
    if results.ndim == 2 or values.ndim == 2:
        return {}
    moves = {round(old): int(new) for old, new in zip(values.tolist(), results.tolist(), strict=True)}
    described = set() if view.channels else {*view.file.names, view.file.nodata} - {None}
    for value in described - moves.keys():
        with contextlib.suppress(LabelError):  # it is absent, and not declared
            moves[int(value)] = int(chain(value))  # type: ignore[arg-type]
    return moves


@functools.lru_cache(maxsize=8)
def _ending_in(chain: Compose, dtype: DType) -> Compose:
    """Kept, so that each file does not plan the chain and build its tables again."""
    return Compose([chain, CastLabelDtype(dtype)])


def _converted(view: View, chain: Compose, no_data_pixel: Array | None, dtype: DType) -> Iterator[Piece]:
    """Pixels go through flat, so that no piece's shape can be taken for channels."""
    dims = len(view.space)
    order = "C" if view.channels else view.file.memory_order
    for start, piece, missing in view.marked_pieces():
        if missing is None:
            flat = chain(piece.reshape((-1, *view.shape[dims:]), order=order))
            yield start, flat.reshape((*piece.shape[:dims], *flat.shape[1:]), order=order)
        else:
            assert no_data_pixel is not None
            result = np.full((*missing.shape, *no_data_pixel.shape), no_data_pixel, dtype)
            result[~missing] = chain(piece[~missing])
            yield start, result
