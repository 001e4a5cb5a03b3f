"""Drawing a mask with its bad pixels marked, over its image if it has one."""

from __future__ import annotations

import base64
import os
from dataclasses import replace
from typing import NamedTuple

import imagecodecs
import numpy as np
from skimage import color, morphology

from remaplabels.containers import in_color
from remaplabels.dtypes import Array
from remaplabels.engine.census import first_position, matches
from remaplabels.errors import LabelError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import open_labels
from remaplabels.formats.views import View
from remaplabels.reporting.subject import Figure, Subject

WINDOW_SIDE = 2048  # Of a larger mask, only a part with this many pixels a side is drawn.
PICTURE_SIDE = 2 * 236  # A picture is shrunk to no less than this, which is twice its size on the page.
MOST_CLASSES = 64  # A mask with more values is drawn as a scan is, in greys.

# The classes of a mask alone are drawn in calm colours, and those of a mask over its image in vivid ones.
CALM = ["steelblue", "darkseagreen", "slateblue", "lightskyblue", "teal", "lightgray", "olivedrab", "navy"]
VIVID = ["deepskyblue", "lime", "magenta", "orange", "cyan", "blueviolet", "gold", "springgreen"]
BRIGHTNESS = 0.8  # A mask alone is dimmed to this, so that the marks stand out.
OPACITY = 0.45  # A mask covers its image by this much.
LEAST_RANGE = 1e-9  # This stands in for the range of a picture of one value, which cannot be divided by.

RED = (1, 0, 0)
YELLOW = (1, 1, 0)
FEW_SPOTS = 0.002  # Bad pixels that make up less of the picture are hard to find, and get a yellow ring.
RADII_PER_SIDE = 30  # A ring's radius is the picture's side divided by this.
SMALLEST_RADIUS = 2
RING_WIDTH = 1.5


class _Window(NamedTuple):
    """The flat part of a mask that is drawn."""

    slices: list[slice]  # one for each axis of space
    note: str  # the words that say in a caption where it is, which are none for a whole mask


def draw(subject: Subject) -> Figure | None:
    """Draw a mask as a PNG. The result is None if it is no file, cannot be read, or has only one axis."""
    if not os.path.isfile(subject.file):
        return None
    try:
        file = open_labels(subject.file, subject.key)
        marks_colors = subject.bad is not None and subject.bad.ndim == 2
        if marks_colors:
            file = _in_its_colors(file)
        if len(file.space) < 2:
            return None
        window = _window(file, subject.bad)
        plane = _cut(file, window.slices)
    except LabelError:
        return None

    caption = os.path.basename(subject.file) + window.note
    backdrop = None
    if subject.image is not None:
        backdrop = _backdrop(subject.image, file, window.slices)
        if backdrop is not None:
            caption += f", over {os.path.basename(subject.image)}"
    if subject.bad is None:
        marked = np.zeros(plane.shape[:2], bool)
    else:
        marked = matches(plane, subject.bad)
    if marked.any():
        caption += "; bad pixels in red"
    png = imagecodecs.png_encode(_paint(plane, marked, backdrop))
    return Figure("data:image/png;base64," + base64.b64encode(png).decode(), caption)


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


def _window(file: LabelFile, bad: Array | None) -> _Window:
    """Choose a slice across the two longest axes, and in a huge one the part around the first bad pixel."""
    space = file.space
    longest_first = sorted(range(len(space)), key=lambda axis: -space[axis])
    shown_axes = sorted(longest_first[:2])
    other_axes = sorted(longest_first[2:])
    slices = [slice(0, min(length, WINDOW_SIDE)) for length in space]
    note = ""
    if other_axes:
        indices = _most_telling_slice(file, bad, shown_axes, other_axes)
        for axis, index in zip(other_axes, indices, strict=True):
            slices[axis] = slice(index, index + 1)
        note += f", slice {', '.join(map(str, indices))}"
    if max(space) > WINDOW_SIDE:
        centre = (0,) * len(space)
        if bad is not None:
            centre = first_position(file.pieces(), bad)
        for axis in shown_axes:
            start = max(0, min(centre[axis] - WINDOW_SIDE // 2, space[axis] - WINDOW_SIDE))
            slices[axis] = slice(start, min(start + WINDOW_SIDE, space[axis]))
        note += f", from {tuple(slices[axis].start for axis in shown_axes)}"
    return _Window(slices, note)


def _most_telling_slice(file: LabelFile, bad: Array | None, shown_axes: list[int], other_axes: list[int]) -> list[int]:
    """The index on each of the other axes of the slice with the most bad pixels, or else the most labelled ones."""
    scores = np.zeros([file.space[axis] for axis in other_axes], np.int64)
    for start, piece in file.pieces():
        region = tuple(slice(start[axis], start[axis] + piece.shape[axis]) for axis in other_axes)
        scores[region] += _of_interest(piece, bad, file.channels).sum(tuple(shown_axes))
    return [int(index) for index in np.unravel_index(scores.argmax(), scores.shape)]


def _of_interest(piece: Array, bad: Array | None, has_channels: bool) -> Array:
    if bad is not None:
        return matches(piece, bad)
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


def _paint(plane: Array, marked: Array, backdrop: Array | None) -> Array:
    """Shrink and colour a mask, and mark its bad pixels. The result is RGB in bytes."""
    step = max(1, max(marked.shape) // PICTURE_SIDE)
    small = _finite(plane[::step, ::step])
    if backdrop is None:
        picture = BRIGHTNESS * _in_class_colors(small, CALM)
    else:
        is_labelled = np.atleast_3d(small)[..., :3].any(axis=-1, keepdims=True)
        behind = _as_photo(_finite(backdrop[::step, ::step]))
        blended = OPACITY * _in_class_colors(small, VIVID) + (1 - OPACITY) * behind
        picture = np.where(is_labelled, blended, behind)

    spots = np.zeros(small.shape[:2], bool)
    rows, columns = np.nonzero(marked)
    spots[rows // step, columns // step] = True  # Taking every few pixels would lose a lone one.
    if 0 < spots.mean() < FEW_SPOTS:
        picture[_rings_around(spots)] = YELLOW
    picture[spots] = RED
    return np.ascontiguousarray(picture * 255, np.uint8)


def _rings_around(spots: Array) -> Array:
    radius = max(SMALLEST_RADIUS, max(spots.shape) // RADII_PER_SIDE)
    outer = morphology.isotropic_dilation(spots, radius + RING_WIDTH)
    inner = morphology.isotropic_dilation(spots, radius)
    return np.asarray(outer & ~inner)


def _finite(plane: Array) -> Array:
    return np.nan_to_num(plane.astype(np.float64), posinf=0, neginf=0)


def _in_class_colors(mask: Array, colors: list[str]) -> Array:
    """Give each value but 0 one of the colours. A mask in colour keeps its own."""
    has_equal_channels = mask.ndim == 3 and (mask[..., :3] == mask[..., :1]).all()
    if has_equal_channels:
        mask = mask[..., 0]  # Its own white would not show over a photo.
    values, ranks = np.unique(mask, return_inverse=True)
    if mask.ndim == 3 or len(values) > MOST_CLASSES:
        return _as_photo(mask)
    numbers = np.where(mask == 0, 0, ranks.reshape(mask.shape) + 1)
    return np.asarray(color.label2rgb(numbers, colors=colors, bg_label=0))


def _as_photo(plane: Array) -> Array:
    """Stretch the pixels to RGB in 0..1."""
    channels = np.atleast_3d(plane)
    if channels.shape[2] >= 3:
        rgb = channels[..., :3]
    else:
        rgb = channels[..., [0, 0, 0]]
    return np.asarray((rgb - rgb.min()) / max(np.ptp(rgb), LEAST_RANGE))
