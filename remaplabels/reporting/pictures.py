"""Drawing the mask over its image if it has one, with its bad pixels marked."""

from __future__ import annotations

import base64
import os
from dataclasses import replace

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
from remaplabels.reporting.subject import Subject

WINDOW = 2048  # pixels a side that are drawn of a larger mask
SIDE = 236
CALM = ["steelblue", "darkseagreen", "slateblue", "lightskyblue", "teal", "lightgray", "olivedrab", "navy"]
VIVID = ["deepskyblue", "lime", "magenta", "orange", "cyan", "blueviolet", "gold", "springgreen"]  # over an image
RED, YELLOW = (1, 0, 0), (1, 1, 0)
MOST_CLASSES = 64  # in a mask; more values are drawn as a scan
OPACITY = 0.45  # of a mask over its image
FEW_SPOTS = 0.002  # a share of bad pixels so small that they are ringed


def draw(subject: Subject) -> tuple[str, str] | None:
    """A PNG as a data address, and its caption."""
    bad = subject.bad
    if not os.path.isfile(subject.file):
        return None
    try:
        file = open_labels(subject.file, subject.key)
        if bad is not None and bad.ndim == 2:
            view = View(file, None, by_color=True)
            file = replace(file, shape=view.shape, dtype=view.dtype, channels=True, decode=lambda _: view.pieces())
        if len(file.space) < 2:
            return None
        window, where = _window(file, bad)
        plane = _cut(file, window)
    except LabelError:
        return None
    marked = np.zeros(plane.shape[:2], bool) if bad is None else matches(plane, bad)
    backdrop = None if subject.image is None else _backdrop(subject.image, file, window)
    caption = os.path.basename(subject.file) + where
    if subject.image is not None and backdrop is not None:
        caption += f", over {os.path.basename(subject.image)}"
    if marked.any():
        caption += "; bad pixels in red"
    picture = imagecodecs.png_encode(_paint(plane, marked, backdrop))
    return "data:image/png;base64," + base64.b64encode(picture).decode(), caption


def _backdrop(path: str, mask: LabelFile, window: list[slice]) -> Array | None:
    """The same part of the image, in its first contrast. None if it is not on the mask's grid, or cannot be read."""
    try:
        image = open_labels(path)
        dims = len(mask.space)
        if image.space[:dims] != mask.space or {image.x_first, mask.x_first} == {True, False}:
            return None
        plane = _cut(image, [*window, *[slice(0, 1)] * (len(image.space) - dims)])
        return plane if image.palette is None else in_color(plane, image.palette)
    except LabelError:
        return None


def _window(file: LabelFile, bad: Array | None) -> tuple[list[slice], str]:
    """The slice with most bad pixels, or else most labelled ones, and in a huge one the part around the first."""
    space = file.space
    shown = sorted(sorted(range(len(space)), key=lambda axis: -space[axis])[:2])
    others = [axis for axis in range(len(space)) if axis not in shown]
    window, where = [slice(0, min(length, WINDOW)) for length in space], ""
    if others:
        scores = np.zeros([space[axis] for axis in others], np.int64)
        for start, piece in file.pieces():
            region = tuple(slice(start[axis], start[axis] + piece.shape[axis]) for axis in others)
            scores[region] += _of_interest(piece, bad, file.channels).sum(tuple(shown))
        worst = [int(index) for index in np.unravel_index(scores.argmax(), scores.shape)]
        for axis, index in zip(others, worst, strict=True):
            window[axis] = slice(index, index + 1)
        where = f", slice {', '.join(map(str, worst))}"
    if max(space[axis] for axis in shown) > WINDOW:
        centre = (0,) * len(space) if bad is None else first_position(file.pieces(), bad)
        for axis in shown:
            low = max(0, min(centre[axis] - WINDOW // 2, space[axis] - WINDOW))
            window[axis] = slice(low, min(low + WINDOW, space[axis]))
        where += f", from {tuple(window[axis].start for axis in shown)}"
    return window, where


def _of_interest(piece: Array, bad: Array | None, channels: bool) -> Array:
    if bad is not None:
        return matches(piece, bad)
    return np.asarray(piece.any(-1) if channels else piece != 0)


def _cut(file: LabelFile, window: list[slice]) -> Array:
    lengths, channels = [part.stop - part.start for part in window], file.shape[len(window) :]
    cut = np.zeros((*lengths, *channels), file.dtype)
    for start, piece in file.pieces():
        part = piece[tuple(slice(max(0, w.start - a), max(0, w.stop - a)) for w, a in zip(window, start, strict=True))]
        corner = [max(0, a - w.start) for w, a in zip(window, start, strict=True)]
        cut[tuple(slice(c, c + n) for c, n in zip(corner, part.shape, strict=False))] = part
    return cut.reshape(*([n for n in lengths if n > 1] + [1, 1])[:2], *channels)


def _paint(plane: Array, marked: Array, backdrop: Array | None) -> Array:
    step = max(1, max(marked.shape) // (2 * SIDE))
    small = _finite(plane[::step, ::step])
    picture = _in_colors(small, CALM if backdrop is None else VIVID)
    if backdrop is None:
        picture *= 0.8  # so that the marks stand out
    else:
        labelled = np.atleast_3d(small)[..., :3].any(axis=-1, keepdims=True)
        behind = _as_photo(_finite(backdrop[::step, ::step]))
        picture = np.where(labelled, OPACITY * picture + (1 - OPACITY) * behind, behind)

    spots = np.zeros(small.shape[:2], bool)
    spots[tuple(index // step for index in np.nonzero(marked))] = True  # shrinking must not lose a lone pixel
    if 0 < spots.mean() < FEW_SPOTS:
        radius = max(2, max(spots.shape) // 30)
        ring = morphology.isotropic_dilation(spots, radius + 1.5) & ~morphology.isotropic_dilation(spots, radius)
        picture[ring] = YELLOW
    picture[spots] = RED
    return np.ascontiguousarray(picture * 255, np.uint8)


def _finite(plane: Array) -> Array:
    return np.nan_to_num(plane.astype(np.float64), posinf=0, neginf=0)


def _in_colors(mask: Array, colors: list[str]) -> Array:
    if mask.ndim == 3 and (mask[..., :3] == mask[..., :1]).all():
        mask = mask[..., 0]  # white would not show over a photo
    values, ranks = np.unique(mask, return_inverse=True)
    if mask.ndim == 3 or len(values) > MOST_CLASSES:
        return _as_photo(mask)
    numbers = np.where(mask == 0, 0, ranks.reshape(mask.shape) + 1)
    return np.asarray(color.label2rgb(numbers, colors=colors, bg_label=0))


def _as_photo(plane: Array) -> Array:
    """As RGB in 0..1."""
    planes = np.atleast_3d(plane)
    rgb = planes[..., :3] if planes.shape[2] > 2 else planes[..., [0, 0, 0]]
    return np.asarray((rgb - rgb.min()) / max(np.ptp(rgb), 1e-9))
