"""Saying how far a label on a map is shifted against its image, in the terms that GIS tools use."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.formats import placement

MAP_AXES = 2
FIRST_CORNER = -0.5, -0.5, 0, 1  # an affine gives the centres of pixels, and a raster's origin is this corner
SHIFT_DECIMALS = 2
ORIGIN_DECIMALS = 6  # of a pixel: enough to tell two origins apart, and too few to show the error of floats


def differences(label: Array, image: Array, dims: int, on_map: bool) -> Iterator[str]:
    """How two affines disagree, as ``placement.differences`` says it, but with a shift on a map in pixels."""
    shift = None
    if on_map:
        shift = _describe_shift(label, image)
    if shift is None:
        yield from placement.differences(label, image, dims)
    else:
        yield shift


def _describe_shift(label: Array, image: Array) -> str | None:
    """The shift in pixels and both origins. None unless the two affines differ by a shift and nothing else."""
    if not _is_only_shifted(label, image):
        return None
    axes = image[:MAP_AXES, :MAP_AXES]
    if np.linalg.det(axes) == 0:
        return None  # its pixels have no size to measure in
    label_origin = _origin(label)
    image_origin = _origin(image)
    columns, rows = np.linalg.solve(axes, label_origin - image_origin)
    moves = _moves(columns, rows)
    if not moves:
        return None

    pixel_size = np.linalg.norm(axes, axis=0).min()
    decimals = ORIGIN_DECIMALS - math.floor(math.log10(pixel_size))
    origins = f"its origin is {_point(label_origin, decimals)}, and {_point(image_origin, decimals)}"
    return f"it is shifted {' and '.join(moves)}: {origins}"


def _is_only_shifted(label: Array, image: Array) -> bool:
    if placement.agree(label, image, MAP_AXES):
        return False
    moved_back = label.copy()
    moved_back[:, -1] = image[:, -1]
    return placement.agree(moved_back, image, MAP_AXES)


def _origin(affine: Array) -> Array:
    corner: Array = affine @ FIRST_CORNER
    return corner[:MAP_AXES]


def _moves(columns: float, rows: float) -> list[str]:
    """
    >>> _moves(-1, 2.5), _moves(3, 1e-9)
    (['1 pixel left', '2.5 pixels down'], ['3 pixels right'])
    """
    moves = []
    for pixels, direction in (columns, "right"), (-columns, "left"), (rows, "down"), (-rows, "up"):
        distance = round(pixels, SHIFT_DECIMALS)
        if distance == 1:
            moves.append(f"1 pixel {direction}")
        elif distance > 0:
            moves.append(f"{_number(distance, SHIFT_DECIMALS)} pixels {direction}")
    return moves


def _point(point: Array, decimals: int) -> str:
    x, y = point
    return f"({_number(x, decimals)}, {_number(y, decimals)})"


def _number(value: float, decimals: int) -> str:
    rounded = round(float(value), decimals) + 0.0  # adding 0 turns -0 into 0
    return np.format_float_positional(rounded, trim="-")
