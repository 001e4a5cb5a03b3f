"""Running steps on an xarray ``DataArray``, which keeps its coordinates, CRS and no-data, and stays lazy."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from remaplabels import containers, private_api
from remaplabels.dtypes import Array, DType, is_whole
from remaplabels.engine import masked
from remaplabels.engine.axes import RGB, Channels
from remaplabels.engine.dask_arrays import run_lazily
from remaplabels.engine.passes import Fused, Part, Pass

# Neither library need be installed, so their classes cannot be named.
DataArray: TypeAlias = Any
Pixels: TypeAlias = Any  # a NumPy or a Dask array

CHANNEL_DIMS = {"band", "bands", "channel", "channels", "c", "rgb", "rgba"}
SPACE_AND_TIME_DIMS = {"x", "y", "z", "t", "time", "year", "depth", "lat", "lon", "latitude", "longitude"}
NO_DATA_KEYS = "_FillValue", "missing_value", "fill_value", "nodata"  # in the order in which rioxarray reads them
STORAGE_KEYS = "dtype", "rasterio_dtype", "scale_factor", "add_offset", "_Unsigned", "source", *NO_DATA_KEYS


def run_on_data_array(fused: Fused, label: DataArray, channels: Channels, name: str | None) -> DataArray:
    channels = _channels_by_name(label.dims) or channels
    name = name or label.encoding.get("source")
    pixels = label.data
    if not _is_lazy(pixels):
        pixels = np.asarray(pixels)
    passes = fused.passes(pixels.dtype, pixels.shape, channels, name)
    parts: list[Part] = []
    for each_pass in passes:
        parts.extend(each_pass.parts)

    marker = _no_data_marker(label)
    if marker is None or _is_a_label(marker, parts):
        result = _run(fused, pixels, channels, name)
        new_marker = _marker_after_lookups(marker, parts)
    else:
        result = _run_around(marker, fused, pixels, channels, name)
        new_marker = _marker_after_masking(marker, parts, result.dtype)
    return _rewrapped(result, label, passes, new_marker)


def _is_lazy(pixels: Pixels) -> bool:
    return containers.is_a(pixels, "dask.array", "Array")


def _run(fused: Fused, pixels: Pixels, channels: Channels, name: str | None) -> Pixels:
    if _is_lazy(pixels):
        return run_lazily(fused, pixels, channels, name)
    return fused.run(pixels, channels, name)


def _run_around(marker: float, fused: Fused, pixels: Pixels, channels: Channels, name: str | None) -> Pixels:
    """Mask the pixels that hold ``marker``, run the steps, and fill those pixels in again."""
    if not _is_lazy(pixels):
        return masked.run_masked(fused, _masked_at(pixels, marker), channels, name).filled()
    hidden = pixels.map_blocks(_masked_at, marker, meta=_masked_at(private_api.empty_chunk(pixels), marker))
    result = run_lazily(fused, hidden, channels, name)
    return result.map_blocks(np.ma.filled, meta=np.empty((0,) * result.ndim, result.dtype))


def _channels_by_name(dims: Sequence[Hashable]) -> Channels:
    names = [str(dim).lower() for dim in dims]
    if SPACE_AND_TIME_DIMS.issuperset(names):
        return "none"
    if names[0] in CHANNEL_DIMS:
        return "bands"
    if names[-1] in CHANNEL_DIMS:
        return "last"
    return None


def _no_data_marker(label: DataArray) -> float | None:
    """The value that marks missing pixels. Where xarray has decoded the file's own, that is NaN."""
    if label.dtype.kind == "f" and any(label.encoding.get(key) is not None for key in NO_DATA_KEYS):
        return math.nan
    for key in NO_DATA_KEYS:
        value = np.asarray(label.attrs.get(key))
        if value.size == 1 and value.dtype.kind in "iuf" and masked.can_mark(label.dtype, value.item()):
            marker: float = value.item()
            return marker
    return None


def _is_a_label(marker: float, parts: Sequence[Part]) -> bool:
    """As in a file, a value that the steps declare keeps its meaning, whatever the tag says."""
    declared = parts[0].step.no_data_rule().declared
    if not is_whole(marker) or not (int(marker) in declared or (int(marker),) * RGB in declared):
        return False
    for part in parts:
        moved = masked.looked_up(marker, part.plan)
        if moved is None:
            return False
        if part.plan.split:
            break
        marker = moved
    return True


def _marker_after_lookups(marker: float | None, parts: Sequence[Part]) -> float | None:
    """What a marker that is also a label becomes, or None if that is a class, which must not be tagged as no-data."""
    for part in parts:
        if marker is None or part.plan.split:
            return None
        marker = masked.looked_up(marker, part.plan)
        if marker is not None and part.step.is_class(marker):
            return None
    return marker


def _marker_after_masking(marker: float, parts: Sequence[Part], dtype: DType) -> float | None:
    """What the masked pixels are filled with, or None if that is a 0 which other pixels hold as a value."""
    fill = masked.fill_after(marker, parts)
    if fill == 0 and (dtype.kind == "b" or any(part.plan.split for part in parts)):
        return None
    return fill


def _masked_at(pixels: Array, marker: float) -> masked.Masked:
    if math.isnan(marker):
        missing = np.isnan(pixels)
    else:
        missing = pixels == pixels.dtype.type(marker)
    return np.ma.MaskedArray(pixels, missing, fill_value=marker)


def _rewrapped(result: Pixels, like: DataArray, passes: Sequence[Pass], marker: float | None) -> DataArray:
    """The result with those of the input's coordinates, attributes and encoding that are still true of it."""
    dims = _dims_after(like.dims, passes)
    kept_dims = {dim for dim in dims if dim is not None}
    coords = {key: coord for key, coord in like.coords.items() if kept_dims.issuperset(coord.dims)}

    attrs = {key: value for key, value in like.attrs.items() if key not in (*NO_DATA_KEYS, "nodatavals")}
    if marker is not None:
        keys = [key for key in NO_DATA_KEYS if key in like.attrs] or ["_FillValue"]
        attrs |= dict.fromkeys(keys, result.dtype.type(marker))
    encoding = {key: value for key, value in like.encoding.items() if key not in STORAGE_KEYS}
    if tuple(dims) != like.dims:
        encoding = {key: value for key, value in encoding.items() if key == "grid_mapping"}
        if isinstance(attrs.get("long_name"), list | tuple):  # a name for each band that it had
            del attrs["long_name"]

    named_dims = _with_new_names(dims, taken={*kept_dims, *coords})
    wrapped = sys.modules["xarray"].DataArray(result, coords=coords, dims=named_dims, attrs=attrs)
    wrapped.name = like.name  # or it would be that of a Dask array
    wrapped.encoding = encoding
    return wrapped


def _dims_after(dims: Sequence[Hashable], passes: Sequence[Pass]) -> Sequence[Hashable]:
    """The name of each axis of the result, or None for an axis that is new."""
    for each_pass in passes:
        name_of_axis = dict(enumerate(dims))
        dims = [name_of_axis.get(axis) for axis in each_pass.plan.axes]  # a plan gives a new axis a negative number
    return dims


def _with_new_names(dims: Sequence[Hashable], taken: set[Hashable]) -> list[Hashable]:
    offered = ["band", "channel", *(f"channel_{number}" for number in range(len(dims) + len(taken)))]
    free = (name for name in offered if name not in taken)
    named = list(dims)
    for axis, dim in enumerate(dims):
        if dim is None:
            named[axis] = next(free)
    return named
