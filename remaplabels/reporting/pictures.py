"""Drawing a mask with its bad pixels marked, over its image if it has one."""

from __future__ import annotations

import base64
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
from skimage import morphology

from remaplabels.catalog.legend import BLACK
from remaplabels.containers import in_color
from remaplabels.dtypes import Array
from remaplabels.engine.census import first_position, matches
from remaplabels.errors import LabelError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import open_labels
from remaplabels.formats.views import View
from remaplabels.reporting.coloring import RED, Colored, Coloring, as_photo, entry_of_bad
from remaplabels.reporting.subject import Color, Figure, KeyEntry, Subject

WINDOW_SIDE = 2048  # Of a larger mask, only a part with this many pixels a side is drawn.
PICTURE_SIDE = 2 * 236  # A picture is shrunk to no less than this, which is twice its size on the page.
OPACITY = 0.45  # A mask covers its image by this much.

YELLOW = (255, 255, 0)
FEW_SPOTS = 0.002  # Marked pixels that make up less of the picture are hard to find, and get a yellow ring.
RADII_PER_SIDE = 30  # A ring's radius is the picture's side divided by this.
SMALLEST_RADIUS = 2
RING_WIDTH = 1.5


class _Window(NamedTuple):
    """The flat part of a mask that is drawn."""

    slices: list[slice]  # one for each axis of space
    note: str  # the words that say in a caption where it is, which are none for a whole mask


def draw(subject: Subject, coloring: Coloring) -> Figure | None:
    """Draw a mask as a PNG. The result is None if it is no file, cannot be read, or has only one axis."""
    if not os.path.isfile(subject.file):
        return None
    try:
        file = _opened(subject, coloring)
        if len(file.space) < 2:
            return None
        sought = subject.bad
        if sought is None and subject.rivals:
            file = _first_channel(file)
            sought = _rarest(file, subject.rivals)
        window = _window(file, sought)
        plane = _cut(file, window.slices)
    except LabelError:
        return None

    caption = os.path.basename(subject.file) + window.note
    backdrop = None
    if subject.image is not None:
        backdrop = _backdrop(subject.image, file, window.slices)
        if backdrop is not None:
            caption += f", over {Path(*Path(subject.image).parts[-2:])}"  # The two often have one name.

    is_sought = np.zeros(plane.shape[:2], bool)
    if sought is not None:
        is_sought = matches(plane, sought)
    step = max(1, max(is_sought.shape) // PICTURE_SIDE)
    colored = coloring.color(plane[::step, ::step], is_sought[::step, ::step], file.names)
    if backdrop is not None:
        colored = _over(backdrop[::step, ::step], colored)
    if is_sought.any():
        if subject.bad is None:
            rarest = plane[is_sought][0]
            _mark(colored.pixels, is_sought, step, coloring.color_of(rarest))
            colored.color_key.append(coloring.entry_of(rarest, file.names)._replace(is_marked=True))
        else:
            _mark(colored.pixels, is_sought, step, RED)
            colored.color_key.append(entry_of_bad(plane[is_sought]))
            caption += "; bad pixels in red"
    png = imagecodecs.png_encode(np.ascontiguousarray(colored.pixels))
    return Figure("data:image/png;base64," + base64.b64encode(png).decode(), caption, colored.color_key)


def _opened(subject: Subject, coloring: Coloring) -> LabelFile:
    """The mask, in colour or as indices, as it was checked."""
    file = open_labels(subject.file, subject.key)
    if subject.bad is None:
        in_colors = coloring.reads_palettes_as_colors and file.palette is not None
    else:
        in_colors = subject.bad.ndim == 2
    if in_colors:
        return _in_its_colors(file)
    return file


def _first_channel(file: LabelFile) -> LabelFile:
    if not file.channels:
        return file
    return replace(
        file,
        shape=file.space,
        channels=False,
        decode=lambda _: ((start, piece[..., 0]) for start, piece in file.pieces()),
    )


def _rarest(file: LabelFile, values: tuple[int, ...]) -> Array:
    """The one of these values that has the fewest pixels, in an array."""
    counts = np.zeros(len(values), np.int64)
    for _, piece in file.pieces():
        counts += [np.count_nonzero(piece == value) for value in values]
    return np.array([values[counts.argmin()]])


def _in_its_colors(file: LabelFile) -> LabelFile:
    """The file, with colours in place of any palette's indices."""
    view = View(file, None, by_color=True)
    return replace(file, shape=view.shape, dtype=view.dtype, channels=True, decode=lambda _: view.pieces())


def _backdrop(path: str, mask: LabelFile, window: list[slice]) -> Array | None:
    """The same part of the image, in its first contrast. None if it is not on the mask's grid, or cannot be read."""
    dims = len(mask.space)
    try:
        image = open_labels(path)
        has_reversed_axes = {image.x_first, mask.x_first} == {True, False}
        if image.space[:dims] != mask.space or has_reversed_axes:
            return None
        first_contrast = [slice(0, 1) for _ in image.space[dims:]]
        plane = _cut(image, window + first_contrast)
        if image.palette is None:
            return plane
        return in_color(plane, image.palette)
    except LabelError:
        return None


def _window(file: LabelFile, sought: Array | None) -> _Window:
    """Choose a slice across the two longest axes, and in a huge one the part around the first sought pixel."""
    space = file.space
    longest_first = sorted(range(len(space)), key=lambda axis: -space[axis])
    shown_axes = sorted(longest_first[:2])
    other_axes = sorted(longest_first[2:])
    slices = [slice(0, min(length, WINDOW_SIDE)) for length in space]
    note = ""
    if other_axes:
        indices = _most_telling_slice(file, sought, shown_axes, other_axes)
        for axis, index in zip(other_axes, indices, strict=True):
            slices[axis] = slice(index, index + 1)
        note += f", slice {', '.join(map(str, indices))}"
    if max(space) > WINDOW_SIDE:
        centre = (0,) * len(space)
        if sought is not None:
            centre = first_position(file.pieces(), sought)
        for axis in shown_axes:
            start = max(0, min(centre[axis] - WINDOW_SIDE // 2, space[axis] - WINDOW_SIDE))
            slices[axis] = slice(start, min(start + WINDOW_SIDE, space[axis]))
        note += f", from {tuple(slices[axis].start for axis in shown_axes)}"
    return _Window(slices, note)


def _most_telling_slice(
    file: LabelFile, sought: Array | None, shown_axes: list[int], other_axes: list[int]
) -> list[int]:
    """The index on each of the other axes of the slice with the most sought pixels, or else the most labelled ones."""
    scores = np.zeros([file.space[axis] for axis in other_axes], np.int64)
    for start, piece in file.pieces():
        region = tuple(slice(start[axis], start[axis] + piece.shape[axis]) for axis in other_axes)
        scores[region] += _of_interest(piece, sought, file.channels).sum(tuple(shown_axes))
    return [int(index) for index in np.unravel_index(scores.argmax(), scores.shape)]


def _of_interest(piece: Array, sought: Array | None, has_channels: bool) -> Array:
    if sought is not None:
        return matches(piece, sought)
    if has_channels:
        return np.asarray(piece.any(-1))
    return np.asarray(piece != 0)


def _cut(file: LabelFile, window: list[slice]) -> Array:
    """Gather the window's pixels from the file's pieces, as rows and columns with any channels last."""
    lengths = [part.stop - part.start for part in window]
    channel_shape = file.shape[len(window) :]
    cut = np.zeros((*lengths, *channel_shape), file.dtype)
    for start, piece in file.pieces():
        in_piece = []
        in_cut = []
        for wanted, offset, length in zip(window, start, piece.shape, strict=False):  # The piece may have channels.
            first = max(wanted.start, offset)
            end = max(first, min(wanted.stop, offset + length))
            in_piece.append(slice(first - offset, end - offset))
            in_cut.append(slice(first - wanted.start, end - wanted.start))
        cut[tuple(in_cut)] = piece[tuple(in_piece)]

    sides = [length for length in lengths if length > 1]
    while len(sides) < 2:
        sides.append(1)
    return cut.reshape(*sides, *channel_shape)


def _over(backdrop: Array, mask: Colored) -> Colored:
    """Lay a mask over its image. Its black is the background, which is left clear."""
    behind = as_photo(backdrop)
    blended = OPACITY * mask.pixels + (1 - OPACITY) * behind
    is_labelled = mask.pixels.any(axis=-1, keepdims=True)
    pixels = np.where(is_labelled, blended, behind).astype(np.uint8)
    color_key: list[KeyEntry] = []
    for entry in mask.color_key:
        if entry.color == BLACK:
            entry = entry._replace(color=None)
        color_key.append(entry)
    return Colored(pixels, color_key)


def _mark(picture: Array, is_sought: Array, step: int, color: Color) -> None:
    """Paint some pixels of a mask into its picture, which is ``step`` times smaller."""
    spots = np.zeros(picture.shape[:2], bool)
    rows, columns = np.nonzero(is_sought)
    spots[rows // step, columns // step] = True  # Taking every few pixels would lose a lone one.
    if spots.mean() < FEW_SPOTS:
        picture[_rings_around(spots)] = YELLOW
    picture[spots] = color


def _rings_around(spots: Array) -> Array:
    radius = max(SMALLEST_RADIUS, max(spots.shape) // RADII_PER_SIDE)
    outer = morphology.isotropic_dilation(spots, radius + RING_WIDTH)
    inner = morphology.isotropic_dilation(spots, radius)
    return np.asarray(outer & ~inner)
