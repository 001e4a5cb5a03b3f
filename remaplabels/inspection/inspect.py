"""Looking at one label, in a file or an array, and recording the facts. Every command does it here."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census, take_census
from remaplabels.errors import LabelError, LabelShapeError
from remaplabels.explain.faults import spatial_dims
from remaplabels.formats.damage import DamagedFileError
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.views import View
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import OUR_FAULT
from remaplabels.inspection.judge import judge, tally_of
from remaplabels.inspection.record import Failure, FileFacts, Grid, Judgement, Layers, Record, Traits

FETCH_AGAIN = "Fetch or export it again."
MOST_READ_WHOLE = 2**30  # bytes, for the checks that a census cannot make
MOST_TILE_PIXELS = 2**24
MOST_ONE_HOT_CLASSES, MOST_REGIONS = 256, 8


def inspect_file(name: str, file: LabelFile, expected: Expectation, with_grid: bool = False) -> Record:
    try:
        view = view_for(file, expected)
    except LabelError as error:
        return Record(name, Failure("palette", *str(error).split("\n", 1)))
    census = view.census()
    channels = file.shape[-1] if file.channels else 1
    palette = file.palette
    traits = Traits(_NAMES.get(file.dtype) or file.dtype.name, channels, len(view.space), "absent")
    if palette is not None:
        traits = traits._replace(palette="present")
    whole = (lambda: file.array) if file.nbytes <= MOST_READ_WHOLE else None
    record = _inspect(name, census, traits, view.space, view.pieces, whole, expected)

    colors: tuple[tuple[int, bytes], ...] = ()
    if palette is not None and view.palette is None and record.labels:
        colors = tuple((index, palette[index].tobytes()) for index in census.values.tolist() if index < len(palette))
    layers = record.layers
    if file.layers > 1:
        layers = Layers("segments", 0, file.layers)
    grid = grid_of(file) if with_grid else None
    return record._replace(file=facts_of(file, view, colors), layers=layers, grid=grid)


def inspect_array(name: str, label: Array, channels: bool, expected: Expectation) -> Record:
    """With ``channels``, its last axis holds those of a picture."""

    def pieces() -> Iterable[Piece]:
        return blocks.pieces(label, channels)

    space = label.shape[:-1] if channels else label.shape
    traits = Traits(label.dtype.name, label.shape[-1] if channels else 1, len(space), "absent")
    return _inspect(name, take_census(pieces(), channels), traits, space, pieces, lambda: label, expected)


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
        tuple(file.names.items()),
        colors,
    )


def grid_of(file: LabelFile) -> Grid:
    shape = file.space
    if file.format == "MetaImage":  # its arrays run z, y, x, and those of the other medical formats x, y, z
        shape = shape[::-1]
    if file.layers > 1:
        shape = shape[1:]
    while len(shape) > 2 and shape[-1] == 1:
        shape = shape[:-1]
    return Grid(shape, file.shape[-1] if file.channels else 1, file.dtype.name, file.place.affine, file.crs)


_NAMES = {np.dtype(name): name for name in ("uint8", "uint16")}  # dtype.name takes as long as a small census


def _inspect(
    name: str,
    census: Census,
    traits: Traits,
    space: Shape,
    pieces: Callable[[], Iterable[Piece]],
    whole: Callable[[], Array] | None,
    expected: Expectation,
) -> Record:
    if not census.counts[0]:  # it is all no-data
        return Record(name, traits=traits, space=space, judgement=Judgement(labels=()))
    tally = tally_of(census)
    try:
        judgement = judge(census, tally, expected, spatial_dims(space))
    except LabelShapeError as error:
        return Record(name, Failure("channels", *str(error).split("\n", 1)))

    position = () if judgement.fault is None else judgement.fault.position(pieces())
    step_share = None
    if census.values.ndim == 1 and len(space) > 1 and judgement.labels and census.shows_steps:
        step_share = census.step_share
    padded, layers = False, None
    if whole is not None and judgement.labels is not None and len(judgement.labels) <= 2:
        padded = len(space) == 2 and math.prod(space) <= MOST_TILE_PIXELS and _is_padded(census, whole)
        if len(space) > 2 and judgement.labels == (0, 1) and traits.channels == 1:
            layers = _layers(census, space, whole)
    distinct = len(census.values)
    return Record(name, None, traits, space, tally, distinct, judgement, position, step_share, padded, layers)


def _is_padded(census: Census, whole: Callable[[], Array]) -> bool:
    """Whether the lower of two values fills one rectangle, as a tile does within its padding."""
    if len(census.values) == 1:
        return True
    inside = int(census.counts[0])
    if census.boundaries and 2 * inside % census.boundaries:
        return False  # each row of a rectangle has as many pixels, and one or two ends
    label = whole()
    if label.ndim == 3:
        label = label[..., 0]
    is_inside = label == label.min()
    rows, columns = np.flatnonzero(is_inside.any(axis=1)), np.flatnonzero(is_inside.any(axis=0))
    return bool(len(rows) and (np.ptp(rows) + 1) * (np.ptp(columns) + 1) == inside)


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
