"""Whether the files of a case lie on one grid."""

from __future__ import annotations

from collections.abc import Iterator

from remaplabels.engine.axes import Shape
from remaplabels.errors import LabelShapeError
from remaplabels.formats import gdal, map_shift
from remaplabels.formats.labelfile import LabelFile
from remaplabels.text import printable


def grid_shape(file: LabelFile) -> Shape:
    """The file's shape, without its channels or layers."""
    if file.has_layer_axis:
        return file.space[1:]
    return file.space


def require_same_grid(file: LabelFile, grid: LabelFile) -> None:
    """Raise with the first way in which the file's pixels lie otherwise than those of ``grid``."""
    for difference in _differences(file, grid):
        headline = f"{file.filename} and {grid.filename} lie on different grids: {difference}"
        raise LabelShapeError(f"{printable(headline)}\n  Export all the classes on the grid of their image.")


def _differences(file: LabelFile, grid: LabelFile) -> Iterator[str]:
    shape = grid_shape(grid)
    if file.x_first != grid.x_first:
        yield f"{file.format} and {grid.format} order their axes differently"
    if grid_shape(file) != shape:
        yield f"its shape is {grid_shape(file)}, and {shape}"
    if file.orientation != grid.orientation:
        yield "their orientation tags differ"

    place = file.place
    grid_place = grid.place
    if place.affine is not None and grid_place.affine is not None:
        on_map = place.on_map and grid_place.on_map
        yield from map_shift.differences(place.affine, grid_place.affine, len(shape), on_map)
    elif place.says_something or grid_place.says_something:
        yield "only one of them says where it lies"
    if place.crs and grid_place.crs:
        systems = gdal.crs_difference(place.crs, grid_place.crs)
        if systems:
            system, grid_system = systems
            yield f"its coordinate system is {system}, and {grid_system}"
