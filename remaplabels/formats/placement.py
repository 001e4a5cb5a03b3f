"""Where a label lies, in a scanner or on a map, and whether two lie alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # from ITK's coordinates to RAS, and back
# How far two affines may differ and still agree. Headers hold float32, often printed to a few digits.
AXIS_TOLERANCE = 1e-3  # as a share of the spacing, and of a direction's unit vector
ORIGIN_TOLERANCE = 0.1  # in voxels
LEAST_SPACING = 1e-30  # so that an axis of no length is not divided by zero


class Place(NamedTuple):
    """Where a label lies."""

    affine: Array | None = None  # 4x4, from x, y and z, the fastest axis first, to the centre of that pixel
    on_map: bool = False  # whether the affine gives map units, and not RAS millimetres
    crs: str | None = None  # the map's coordinate system, as WKT
    by_control_points: bool = False  # whether ground control points or polynomials (RPC) place it
    millimetres_a_unit: float = 1.0  # the unit of the file's own header, which the affine has been scaled by

    @property
    def says_something(self) -> bool:
        """Whether it differs from what a tool writes that was given no geometry."""
        if self.affine is None:
            return False
        return self.on_map or not any(np.allclose(self.affine, plain) for plain in (np.eye(4), LPS))


def scaling(factor: float) -> Array:
    """The affine that multiplies each coordinate by ``factor``."""
    return np.diag([factor, factor, factor, 1])


def scaled(affine: Array, millimetres_a_unit: float) -> Place:
    """The place, in millimetres, of an affine that is given in another unit."""
    return Place(scaling(millimetres_a_unit) @ affine, millimetres_a_unit=millimetres_a_unit)


def affine_of(directions: Array, origin: Array) -> Array:
    """The 4x4 affine from a row of ``directions`` for each axis, and an origin, in up to three dimensions."""
    affine = np.eye(4)
    directions = directions[:3, :3]
    origin = origin[:3]
    affine[: directions.shape[1], : len(directions)] = directions.T
    affine[: len(origin), 3] = origin
    if directions.shape == (2, 3):  # It is a slice in space, so its third axis is its normal.
        normal = np.cross(*directions)
        length = np.linalg.norm(normal)
        if length:
            normal = normal / length
        affine[:3, 2] = normal
    return affine


def differences(mine: Array, theirs: Array, dims: int) -> Iterator[str]:
    """How two affines disagree on their first ``dims`` axes, of which an affine has at most three."""
    dims = min(dims, 3)
    my_spacing = np.maximum(np.linalg.norm(mine[:3, :dims], axis=0), LEAST_SPACING)
    their_spacing = np.maximum(np.linalg.norm(theirs[:3, :dims], axis=0), LEAST_SPACING)
    if not np.allclose(my_spacing, their_spacing, rtol=AXIS_TOLERANCE, atol=0):
        yield f"its spacing is {_numbers(my_spacing)}, and {_numbers(their_spacing)}"

    my_directions = mine[:3, :dims] / my_spacing
    their_directions = theirs[:3, :dims] / their_spacing
    if not np.allclose(my_directions, their_directions, rtol=0, atol=AXIS_TOLERANCE):
        yield f"its orientation is {_numbers(my_directions.T)}, and {_numbers(their_directions.T)}"

    my_origin = mine[:3, 3]
    their_origin = theirs[:3, 3]
    if np.linalg.norm(my_origin - their_origin) > ORIGIN_TOLERANCE * my_spacing.min():
        yield f"its origin is {_numbers(my_origin)}, and {_numbers(their_origin)}"


def agree(mine: Array, theirs: Array, dims: int) -> bool:
    return not any(differences(mine, theirs, dims))


def _numbers(values: Array) -> str:
    if np.ndim(values) == 0:
        return f"{values + 0:.7g}"  # Adding 0 turns -0 into 0.
    return f"({', '.join(map(_numbers, values))})"
