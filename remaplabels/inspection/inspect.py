"""Looking at one label, in a file or an array, and recording the facts. Every command does it here."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from remaplabels.catalog.name_comparison import Disagreement, compare_names, named_by_path
from remaplabels.dtypes import Array, DType
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census, take_census
from remaplabels.errors import LabelError, LabelShapeError
from remaplabels.explain.editions import edition_named_by
from remaplabels.explain.faults import spatial_dims
from remaplabels.formats.damage import DamagedFileError
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.views import View
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import OUR_FAULT
from remaplabels.inspection.judge import judge, tally_of
from remaplabels.inspection.record import Failure, FileFacts, Grid, Judgement, Layers, Record, Traits

FETCH_AGAIN = "Fetch or export it again."
MOST_READ_WHOLE = 2**28  # pixels, for the checks that a census cannot make
MOST_TILE_PIXELS = 2**24
MOST_ONE_HOT_CLASSES, MOST_REGIONS = 256, 8


class _Pixels(NamedTuple):
    space: Shape
    pieces: Callable[[], Iterable[Piece]]
    whole: Callable[[], Array]
    in_memory: bool  # if not, each of those reads the file again


def inspect_file(name: str, file: LabelFile, expected: Expectation, with_grid: bool = False) -> Record:
    try:
        view = view_for(file, expected)
    except LabelError as error:
        return Record(name, Failure("palette", *str(error).split("\n", 1)))
    census, palette = view.census(), file.palette
    traits = _traits(file.dtype, file.shape[len(view.space) :], len(view.space), palette is not None)
    colors: tuple[tuple[int, bytes], ...] = ()
    if palette is not None and view.palette is None:
        colors = tuple((index, palette[index].tobytes()) for index in census.values.tolist() if index < len(palette))

    pixels = _Pixels(view.space, view.pieces, lambda: file.array, not file.streams)
    grid = grid_of(file) if with_grid else None
    facts = facts_of(file, view, colors)
    if facts.names or len(census.values) == 2:
        facts = facts._replace(contradiction=_contradiction(file, census, expected))
    if expected.convention is not None and expected.convention.family == "brats":
        facts = facts._replace(edition=edition_named_by(name))
    record = _inspect(name, census, traits, pixels, expected, facts, grid)
    if file.layers > 1:
        return record._replace(layers=Layers("segments", 0, file.layers))
    return record


def inspect_array(name: str, label: Array, channels: bool, expected: Expectation) -> Record:
    """With ``channels``, its last axis holds those of a picture."""
    space = label.shape[:-1] if channels else label.shape
    pixels = _Pixels(space, lambda: blocks.pieces(label, channels), lambda: label, in_memory=True)
    traits = _traits(label.dtype, label.shape[len(space) :], len(space), False)
    return _inspect(name, take_census(pixels.pieces(), channels), traits, pixels, expected, None, None)


def view_for(file: LabelFile, expected: Expectation) -> View:
    by_color = file.palette is not None and expected.lookup.plain.steps[0].wants_colors(file.palette)
    return View(file, expected.no_data, by_color)


def failure_of(error: Exception) -> Failure:
    if not isinstance(error, LabelError):
        return Failure("failed", repr(error), OUR_FAULT)
    return Failure("unreadable", str(error), FETCH_AGAIN if isinstance(error, DamagedFileError) else "")


def facts_of(file: LabelFile, view: View | None = None, colors: tuple[tuple[int, bytes], ...] = ()) -> FileFacts:
    """``view`` has been read to its end. An image's header needs none."""
    return FileFacts(
        file.format,
        file.key,
        file.lossy,
        file.inverted,
        file.orientation != UPRIGHT,
        file.nodata,
        view.no_data if view else None,
        file.validity is not None,
        tuple(file.named_values),
        None,
        colors,
    )


def grid_of(file: LabelFile) -> Grid:
    shape = file.space
    if file.format == "MetaImage":  # its arrays run z, y, x, and those of the other medical formats x, y, z
        shape = shape[::-1]
    if file.has_layer_axis:
        shape = shape[1:]
    while len(shape) > 2 and shape[-1] == 1:
        shape = shape[:-1]
    return Grid(shape, file.shape[-1] if file.channels else 1, file.dtype.name, file.place.affine, file.crs)


def _contradiction(file: LabelFile, census: Census, expected: Expectation) -> Disagreement | None:
    """Between a convention and the names that a file gives its values or, failing those, its own name."""
    if expected.convention is None or expected.finder is None:
        return None
    named = file.named_values
    if not named and not expected.convention.binary and file.grid_of is None:
        named = named_by_path(file.filename, expected.finder.__contains__, lambda: census.values)
    if not named:
        return None
    return next((found for found in compare_names(named, expected.convention, file.palette) if found.contradicts), None)


@functools.lru_cache(maxsize=64)  # a dtype's name takes as long as a small census
def _traits(dtype: DType, channel_axis: Shape, axes: int, has_palette: bool) -> Traits:
    return Traits(dtype.name, math.prod(channel_axis), axes, "present" if has_palette else "absent")


def _inspect(
    name: str,
    census: Census,
    traits: Traits,
    pixels: _Pixels,
    expected: Expectation,
    file: FileFacts | None,
    grid: Grid | None,
) -> Record:
    space, tally = pixels.space, tally_of(census)
    if not census.counts[0]:  # it is all no-data
        return Record(name, traits=traits, space=space, judgement=Judgement(labels=()), file=file, grid=grid)
    try:
        judgement = judge(census, tally, expected, spatial_dims(space))
    except LabelShapeError as error:
        return Record(name, Failure("channels", *str(error).split("\n", 1)), file=file)

    labels, fault = judgement.labels or (), judgement.fault
    position = () if fault is None else fault.position(pixels.pieces())
    step_share = None
    if labels and len(space) > 1 and census.values.ndim == 1 and census.shows_steps:
        step_share = census.step_share
    padded, layers = False, None
    if len(space) == 2 and 0 < len(labels) <= 2:
        is_worth_a_look = pixels.in_memory or fault is not None or labels[-1] == expected.given_ignore
        padded = is_worth_a_look and _is_padded(census, pixels)
    elif len(space) > 2 and labels == (0, 1) and traits.channels == 1 and math.prod(space) <= MOST_READ_WHOLE:
        layers = _layers(census, space, pixels.whole)
    distinct = len(census.values)
    return Record(
        name, None, traits, space, tally, distinct, judgement, position, step_share, padded, layers, file, grid
    )


def _is_padded(census: Census, pixels: _Pixels) -> bool:
    """Whether the lower of two values is one area with no dent, as a tile is after a pad, a rotation or a warp."""
    if len(census.values) == 1:
        return True
    if census.boundaries > 2 * max(pixels.space) or math.prod(pixels.space) > MOST_TILE_PIXELS:
        return False
    label = pixels.whole()
    if label.ndim == 3:
        label = label[..., 0]
    corners = label[0, 0], label[0, -1], label[-1, 0], label[-1, -1]
    if max(corners) == census.values.flat[0]:
        return False
    inside = label == census.values.flat[0]
    return all(map(_has_one_run_a_row, (inside, inside.T, inside.any(axis=0)[None], inside.any(axis=1)[None])))


def _has_one_run_a_row(inside: Array) -> bool:
    runs = np.count_nonzero(inside[:, 1:] > inside[:, :-1], axis=1) + inside[:, 0]
    return bool(runs.max() <= 1)


def _layers(census: Census, space: Shape, whole: Callable[[], Array]) -> Layers | None:
    """Of a label of 0 and 1."""
    for axis in (0, len(space) - 1):
        length = space[axis]
        one_each = int(census.counts[1]) * length == math.prod(space)
        if 1 < length <= MOST_ONE_HOT_CLASSES and one_each and (whole().sum(axis) == 1).all():
            return Layers("one_hot", axis, length)
    if len(space) == spatial_dims(space) == 4:
        axis = 0 if space[0] <= space[3] else 3
        if space[axis] <= MOST_REGIONS:
            return Layers("regions", axis, space[axis])
    return None
