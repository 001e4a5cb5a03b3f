"""Where a label lies, in a scanner or on a map, and whether two lie alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # from ITK's coordinates to RAS, and back
RELATIVE = 1e-3  # of spacing and direction: headers hold float32, often printed to a few digits
VOXELS = 0.1  # of the origin


class Place(NamedTuple):
    affine: Array | None = None  # 4x4, from x, y and z, the fastest axis first, to the centre of that pixel
    on_map: bool = False  # whether that is in map units, and not in RAS millimetres
    crs: str | None = None  # as WKT
    by_control_points: bool = False
    millimetres_a_unit: float = 1.0  # of the file's own header, which the affine has been scaled by

    @property
    def says_something(self) -> bool:
        """Whether it differs from what a tool writes that was given no geometry."""
        if self.affine is None:
            return False
        return self.on_map or not any(np.allclose(self.affine, plain) for plain in (np.eye(4), LPS))


def scaled(affine: Array, millimetres_a_unit: float) -> Place:
    return Place(np.diag([*[millimetres_a_unit] * 3, 1]) @ affine, millimetres_a_unit=millimetres_a_unit)


def affine_of(directions: Array, origin: Array) -> Array:
    """From a row for each axis, and an origin, in up to three dimensions."""
    affine = np.eye(4)
    directions, origin = directions[:3, :3], origin[:3]
    affine[: directions.shape[1], : len(directions)] = directions.T
    affine[: len(origin), 3] = origin
    if directions.shape == (2, 3):  # a slice in space: its third axis is its normal
        normal = np.cross(*directions)
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return affine


def differences(mine: Array, theirs: Array, dims: int) -> Iterator[str]:
    """How two affines disagree on their first ``dims`` axes."""
    my_axes, their_axes = mine[:3, :dims], theirs[:3, :dims]
    spacing, other = (np.maximum(np.linalg.norm(axes, axis=0), 1e-30) for axes in (my_axes, their_axes))
    if not np.allclose(spacing, other, rtol=RELATIVE, atol=0):
        yield f"its spacing is {_numbers(spacing)}, and {_numbers(other)}"
    if not np.allclose(my_axes / spacing, their_axes / other, rtol=0, atol=RELATIVE):
        yield f"its orientation is {_numbers((my_axes / spacing).T)}, and {_numbers((their_axes / other).T)}"
    if np.linalg.norm(mine[:3, 3] - theirs[:3, 3]) > VOXELS * spacing.min():
        yield f"its origin is {_numbers(mine[:3, 3])}, and {_numbers(theirs[:3, 3])}"


def agree(mine: Array, theirs: Array, dims: int) -> bool:
    return not any(differences(mine, theirs, min(dims, 3)))


def _numbers(values: Array) -> str:
    if np.ndim(values) == 0:
        return f"{values + 0:.7g}"
    return f"({', '.join(map(_numbers, values))})"
