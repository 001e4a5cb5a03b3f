"""Looking at one label, in a file or an array, and recording the facts. Every command does it here."""

from __future__ import annotations

import functools
import math

from remaplabels.catalog.name_comparison import Disagreement, compare_names, named_by_path
from remaplabels.dtypes import Array, DType
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.census import Census, take_census
from remaplabels.errors import LabelError, LabelShapeError
from remaplabels.explain.editions import edition_named_by
from remaplabels.explain.faults import spatial_dims
from remaplabels.explain.levels import WHITE
from remaplabels.formats.damage import DamagedFileError
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.views import View
from remaplabels.inspection.arrangement import Pixels, is_padded, layers_of
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import OUR_FAULT
from remaplabels.inspection.judge import judge, tally_of
from remaplabels.inspection.record import Failure, FileFacts, Grid, Judgement, Layers, PaletteEntry, Record, Traits

FETCH_AGAIN = "Fetch or export it again."
MOST_READ_WHOLE = 2**28  # a label of more pixels is not read whole to look for layers
BINARY_WITH_WHITE = (0, 1, WHITE)


def inspect_file(name: str, file: LabelFile, expected: Expectation, with_grid: bool = False) -> Record:
    """The record of a label file. ``with_grid`` also keeps where it lies, to compare it with its image."""
    try:
        view = view_for(file, expected)
    except LabelError as error:
        return Record(name, Failure.of("palette", error))
    census = view.census()
    palette = file.palette
    axes = len(view.space)
    has_palette = palette is not None
    traits = _traits(file.dtype, file.shape[axes:], axes, has_palette)

    colors: tuple[PaletteEntry, ...] = ()
    if palette is not None and view.palette is None:  # it is read by its indices, not by their colours
        colors = tuple((index, palette[index].tobytes()) for index in census.values.tolist() if index < len(palette))
    facts = facts_of(file, view, colors)
    is_binary = len(census.values) == 2  # such a file may be named after its one class
    if facts.names or is_binary:
        facts = facts._replace(contradiction=_contradiction(file, census, expected))
    if expected.convention is not None and expected.convention.family == "brats":
        facts = facts._replace(edition=edition_named_by(name))

    grid = None
    if with_grid:
        grid = grid_of(file)
    in_memory = not file.streams
    pixels = Pixels(view.space, view.pieces, lambda: file.array, in_memory)
    record = _inspect(name, census, traits, pixels, expected, facts, grid)
    if file.layers > 1:
        return record._replace(layers=Layers("segments", axis=0, length=file.layers))
    return record


def inspect_array(name: str, label: Array, channels: bool, expected: Expectation) -> Record:
    """The record of a label in memory. With ``channels``, its last axis holds those of a picture."""
    space = label.shape
    if channels:
        space = space[:-1]
    pixels = Pixels(space, pieces=lambda: blocks.pieces(label, channels), whole=lambda: label, in_memory=True)
    axes = len(space)
    traits = _traits(label.dtype, label.shape[axes:], axes, has_palette=False)
    census = take_census(pixels.pieces(), channels)
    return _inspect(name, census, traits, pixels, expected, file=None, grid=None)


def view_for(file: LabelFile, expected: Expectation) -> View:
    """The file as ``expected`` reads it: with its no-data set aside, and by its palette's colours if they matter."""
    by_color = file.palette is not None and expected.lookup.plain.steps[0].wants_colors(file.palette)
    return View(file, expected.no_data, by_color)


def failure_of(error: Exception) -> Failure:
    """What to record of a file whose reading raised. Only a ``LabelError`` is blamed on the file."""
    if not isinstance(error, LabelError):
        return Failure("failed", repr(error), OUR_FAULT)
    if isinstance(error, DamagedFileError):
        return Failure("unreadable", str(error), FETCH_AGAIN)
    return Failure("unreadable", str(error))


def facts_of(file: LabelFile, view: View | None = None, colors: tuple[PaletteEntry, ...] = ()) -> FileFacts:
    """What the file says of itself. A label's ``view`` must have been read to its end, and an image needs none."""
    no_data = None
    if view is not None:
        no_data = view.no_data
    return FileFacts(
        format=file.format,
        key=file.key,
        lossy=file.lossy,
        inverted=file.inverted,
        rotated=file.orientation != UPRIGHT,
        nodata=file.nodata,
        no_data=no_data,
        by_mask=file.validity is not None,
        names=tuple(file.named_values),
        colors=colors,
    )


def grid_of(file: LabelFile) -> Grid:
    """Where a file's pixels lie, in a form that can be compared between formats."""
    shape = file.space
    if file.format == "MetaImage":  # its arrays run z, y, x, and those of the other medical formats x, y, z
        shape = shape[::-1]
    if file.has_layer_axis:
        shape = shape[1:]
    while len(shape) > 2 and shape[-1] == 1:
        shape = shape[:-1]
    channels = 1
    if file.channels:
        channels = file.shape[-1]
    return Grid(shape, channels, file.dtype.name, file.place.affine, file.crs, file.place.on_map)


def _contradiction(file: LabelFile, census: Census, expected: Expectation) -> Disagreement | None:
    """The first clash between a convention and the names that a file gives its values or, failing those, its own."""
    if expected.convention is None or expected.finder is None:
        return None
    named = file.named_values
    if not named and not expected.convention.binary and file.grid_of is None:
        named = named_by_path(file.filename, expected.finder.__contains__, lambda: census.values)
    if not named:
        return None
    for disagreement in compare_names(named, expected.convention, file.palette):
        if disagreement.contradicts:
            return disagreement
    return None


@functools.lru_cache(maxsize=64)  # a dtype's name takes as long as a small census
def _traits(dtype: DType, channel_shape: Shape, axes: int, has_palette: bool) -> Traits:
    """``channel_shape`` is what follows the ``axes`` of space in the label's shape: its channels, or nothing."""
    channels = math.prod(channel_shape)
    if has_palette:
        return Traits(dtype.name, channels, axes, palette="present")
    return Traits(dtype.name, channels, axes, palette="absent")


def _inspect(
    name: str,
    census: Census,
    traits: Traits,
    pixels: Pixels,
    expected: Expectation,
    file: FileFacts | None,
    grid: Grid | None,
) -> Record:
    """Judge a label by its census, and look at its pixels again only where that leaves a question."""
    space = pixels.space
    tally = tally_of(census)
    if not census.counts[0]:  # it is all no-data
        return Record(name, traits=traits, space=space, judgement=Judgement(labels=()), file=file, grid=grid)
    try:
        judgement = judge(census, tally, expected, spatial_dims(space))
    except LabelShapeError as error:
        return Record(name, Failure.of("channels", error), file=file)

    labels = judgement.labels
    fault = judgement.fault
    position: tuple[int, ...] = ()
    if fault is not None:
        position = fault.position(pixels.pieces())

    axes = len(space)
    step_share = None
    padded = False
    layers = None
    if labels:
        if axes > 1 and census.values.ndim == 1 and census.shows_steps:
            step_share = census.step_share
        if axes == 2 and len(labels) <= 2:
            is_worth_a_look = pixels.in_memory or fault is not None or labels[-1] == expected.given_ignore
            padded = is_worth_a_look and is_padded(census, pixels)
        elif axes == 2 and labels == BINARY_WITH_WHITE and expected.num_classes == 2:
            padded = is_padded(census, pixels)
        may_be_layers = axes > 2 and labels == (0, 1) and traits.channels == 1
        if may_be_layers and math.prod(space) <= MOST_READ_WHOLE:
            layers = layers_of(census, pixels)

    failure = None
    distinct = len(census.values)
    # This runs for every file, and a record is made faster by position than by keyword.
    return Record(
        name, failure, traits, space, tally, distinct, judgement, position, step_share, padded, layers, file, grid
    )
