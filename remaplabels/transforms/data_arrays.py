"""Running steps on an xarray ``DataArray``, which keeps its coordinates, CRS and no-data, and stays lazy."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from remaplabels import containers
from remaplabels.dtypes import Array, is_whole
from remaplabels.engine import masked
from remaplabels.engine.axes import RGB, Channels
from remaplabels.engine.dask_arrays import run_lazily
from remaplabels.engine.passes import Fused, Part, Pass

CHANNEL_DIMS = {"band", "bands", "channel", "channels", "c", "rgb", "rgba"}
SPACE_AND_TIME_DIMS = {"x", "y", "z", "t", "time", "year", "depth", "lat", "lon", "latitude", "longitude"}
NO_DATA_KEYS = "_FillValue", "missing_value", "fill_value", "nodata"  # in the order in which rioxarray reads them
STORAGE_KEYS = "dtype", "rasterio_dtype", "scale_factor", "add_offset", "_Unsigned", "source", *NO_DATA_KEYS


def run_on_data_array(fused: Fused, label: Any, channels: Channels, name: str | None) -> Any:
    channels = _channels_by_name(label.dims) or channels
    name = name or label.encoding.get("source")
    data = label.data
    is_lazy = containers.is_a(data, "dask.array", "Array")
    if not is_lazy:
        data = np.asarray(data)
    passes = fused.passes(data.dtype, data.shape, channels, name)
    parts = [part for one in passes for part in one.parts]

    marker = _no_data(label)
    if marker is None or _is_a_label(marker, parts):
        result = run_lazily(fused, data, channels, name) if is_lazy else fused.run(data, channels, name)
        return _like(label, result, passes, _followed(marker, parts))

    if is_lazy:
        hidden = data.map_blocks(_masked_at, marker, meta=_masked_at(data._meta, marker))
        lazy = run_lazily(fused, hidden, channels, name)
        result = lazy.map_blocks(np.ma.filled, meta=np.empty((0,) * lazy.ndim, lazy.dtype))
    else:
        result = masked.run_masked(fused, _masked_at(data, marker), channels, name).filled()
    fill = masked.fill_after(marker, parts)
    zeros_are_values = fill == 0 and (result.dtype.kind == "b" or any(part.plan.split for part in parts))
    return _like(label, result, passes, None if zeros_are_values else fill)


def _channels_by_name(dims: Sequence[Hashable]) -> Channels:
    names = [str(dim).lower() for dim in dims]
    if SPACE_AND_TIME_DIMS.issuperset(names):
        return "none"
    if names[0] in CHANNEL_DIMS:
        return "bands"
    return "last" if names[-1] in CHANNEL_DIMS else None


def _no_data(label: Any) -> float | None:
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


def _followed(marker: float | None, parts: Sequence[Part]) -> float | None:
    """What such a value becomes, or None if that is a class, which must not be tagged as no-data."""
    for part in parts:
        if marker is None or part.plan.split:
            return None
        marker = masked.looked_up(marker, part.plan)
        if marker is not None and part.step.is_class(marker):
            return None
    return marker


def _masked_at(data: Array, marker: float) -> masked.Masked:
    missing = np.isnan(data) if math.isnan(marker) else data == data.dtype.type(marker)
    return np.ma.MaskedArray(data, missing, fill_value=marker)


def _like(label: Any, result: Any, passes: Sequence[Pass], marker: float | None) -> Any:
    dims = _dims_after(label.dims, passes)
    kept = {dim for dim in dims if dim is not None}
    coords = {key: coord for key, coord in label.coords.items() if kept.issuperset(coord.dims)}

    attrs = {key: value for key, value in label.attrs.items() if key not in (*NO_DATA_KEYS, "nodatavals")}
    if marker is not None:
        keys = [key for key in NO_DATA_KEYS if key in label.attrs] or ["_FillValue"]
        attrs |= dict.fromkeys(keys, result.dtype.type(marker))
    encoding = {key: value for key, value in label.encoding.items() if key not in STORAGE_KEYS}
    if tuple(dims) != label.dims:
        encoding = {key: value for key, value in encoding.items() if key == "grid_mapping"}
        if isinstance(attrs.get("long_name"), list | tuple):  # a name for each band that it had
            del attrs["long_name"]

    named = _with_new_names(dims, taken={*kept, *coords})
    wrapped = sys.modules["xarray"].DataArray(result, coords=coords, dims=named, attrs=attrs)
    wrapped.name = label.name  # or it would be that of a Dask array
    wrapped.encoding = encoding
    return wrapped


def _dims_after(dims: Sequence[Hashable], passes: Sequence[Pass]) -> Sequence[Hashable]:
    """With None for each new axis."""
    for one in passes:
        dims = [dims[axis] if axis >= 0 else None for axis in one.plan.axes]
    return dims


def _with_new_names(dims: Sequence[Hashable], taken: set[Hashable]) -> list[Hashable]:
    offered = ["band", "channel", *(f"channel_{number}" for number in range(len(dims) + len(taken)))]
    free = (name for name in offered if name not in taken)
    return [next(free) if dim is None else dim for dim in dims]
