"""Drawing the mask behind a finding, with its bad pixels marked."""

from __future__ import annotations

import base64
import os
from dataclasses import replace

import imagecodecs
import numpy as np
from skimage import color, morphology

from remaplabels.dtypes import Array
from remaplabels.engine.census import first_position, matches
from remaplabels.errors import LabelError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.reading import open_labels
from remaplabels.formats.views import View
from remaplabels.inspection.findings import Finding

WINDOW = 2048  # pixels a side that are drawn of a larger mask
SIDE = 236
CALM = ["steelblue", "darkseagreen", "slateblue", "lightskyblue", "teal", "lightgray", "olivedrab", "navy"]
DRAWN = {"interpolation", "unlike", "lossy", "scan", "all_ignored", "channels", "geometry"}  # even with no bad pixel


def draw(finding: Finding) -> tuple[str, str] | None:
    """A PNG as a data address, and its caption."""
    bad = finding.bad
    if (bad is None and finding.kind not in DRAWN) or not os.path.isfile(finding.file):
        return None
    try:
        file = open_labels(finding.file, finding.key)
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
    image = _paint(plane, marked)
    caption = os.path.basename(finding.file) + where + ("; bad pixels in red" if marked.any() else "")
    return "data:image/png;base64," + base64.b64encode(imagecodecs.png_encode(image)).decode(), caption


def _window(file: LabelFile, bad: Array | None) -> tuple[list[slice], str]:
    """The slice with most bad pixels, or else most labelled ones, and in a huge one the part around the first."""
    space = file.space
    shown = sorted(sorted(range(len(space)), key=lambda axis: -space[axis])[:2])
    others = [axis for axis in range(len(space)) if axis not in shown]
    scores = np.zeros([space[axis] for axis in others], np.int64)
    for start, piece in file.pieces() if others else ():
        found = matches(piece, bad) if bad is not None else piece.any(-1) if file.channels else piece != 0
        scores[tuple(slice(start[a], start[a] + piece.shape[a]) for a in others)] += found.sum(tuple(shown))
    worst = [int(i) for i in np.unravel_index(scores.argmax(), scores.shape)]
    window = [slice(0, min(n, WINDOW)) for n in space]
    for axis, index in zip(others, worst, strict=True):
        window[axis] = slice(index, index + 1)
    where = f", slice {', '.join(map(str, worst))}" * bool(others)
    if max(space[axis] for axis in shown) > WINDOW:
        centre = (0,) * len(space) if bad is None else first_position(file.pieces(), bad)
        for axis in shown:
            low = max(0, min(centre[axis] - WINDOW // 2, space[axis] - WINDOW))
            window[axis] = slice(low, min(low + WINDOW, space[axis]))
        where += f", from {tuple(window[axis].start for axis in shown)}"
    return window, where


def _cut(file: LabelFile, window: list[slice]) -> Array:
    lengths, channels = [part.stop - part.start for part in window], file.shape[len(window) :]
    cut = np.zeros((*lengths, *channels), file.dtype)
    for start, piece in file.pieces():
        part = piece[tuple(slice(max(0, w.start - a), max(0, w.stop - a)) for w, a in zip(window, start, strict=True))]
        corner = [max(0, a - w.start) for w, a in zip(window, start, strict=True)]
        cut[tuple(slice(c, c + n) for c, n in zip(corner, part.shape, strict=False))] = part
    return cut.reshape(*([n for n in lengths if n > 1] + [1, 1])[:2], *channels)


def _paint(plane: Array, marked: Array) -> Array:
    step = max(1, max(marked.shape) // (2 * SIDE))
    small = np.nan_to_num(plane[::step, ::step].astype(np.float64), posinf=0, neginf=0)
    values, ranks = np.unique(small, return_inverse=True)
    if plane.ndim == 3 or len(values) > 64:  # colours, or a scan
        image = (small - values[0]) / max(values[-1] - values[0], 1e-9) * 0.8
        image = (
            image[..., :3] if image.ndim == 3 and image.shape[2] > 2 else color.gray2rgb(np.atleast_3d(image)[..., 0])
        )
    else:
        image = color.label2rgb(ranks.reshape(small.shape) + (values[0] != 0), colors=CALM, bg_label=0) * 0.8
    spots = np.zeros(small.shape[:2], bool)
    spots[tuple(index // step for index in np.nonzero(marked))] = True  # shrinking must not lose a lone pixel
    if 0 < spots.mean() < 0.002:
        radius = max(2, max(spots.shape) // 30)
        image[morphology.isotropic_dilation(spots, radius + 1.5) & ~morphology.isotropic_dilation(spots, radius)] = (
            1,
            1,
            0,
        )
    image[spots] = 1, 0, 0
    return np.asarray(image * 255, np.uint8)
