"""Running fused steps on a label in any container, and giving the result back in the same."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from remaplabels import containers
from remaplabels.containers import AnyLabel
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import Fused, Pass
from remaplabels.transforms.files import reads_colors, run_on_file
from remaplabels.transforms.tensors import run_on_tensor

Step: TypeAlias = Callable[[AnyLabel], object]  # a transform, a chain or a plain function
Stage: TypeAlias = Fused | Step  # neighbouring transforms that run as one, or a plain function


def recover(rejecting: Pass, array: Array, name: str | None, origin: Shape | None) -> Array:
    """Deal with an array that a pass rejected. The code that explains a fault is imported only once there is one."""
    from remaplabels.explain import rejections

    return rejections.recover(rejecting, array, name, origin)


def run_stages(stages: Iterable[Stage], label: AnyLabel, channels: Channels, name: str | None) -> AnyLabel:
    for stage in stages:
        if isinstance(stage, Fused):
            label = run_fused(stage, label, channels, name)
        else:
            label = stage(label)
    return label


def run_fused(fused: Fused, label: AnyLabel, channels: Channels, name: str | None) -> AnyLabel:
    if containers.is_compiling():
        from remaplabels.transforms.compiled import outside_graph, run_in_graph

        if containers.is_plain_tensor(label):
            return run_in_graph(fused, label, channels, name)
        return outside_graph(run_fused, fused, label, channels, name)
    if type(label) is np.ndarray:
        return fused.run(label, channels, name)
    if containers.is_plain_tensor(label):
        return run_on_tensor(fused, label, channels, name)
    if not name:
        name = containers.file_name(label)
    return _run_in_container(fused, label, channels, name)


def _run_in_container(fused: Fused, label: AnyLabel, channels: Channels, name: str | None) -> AnyLabel:
    """Each rarer container has a module of its own, which is imported when one is first seen."""
    if containers.is_meta_tensor(label):
        if label.is_batch:
            channels = "batch"
        elif channels is None:
            channels = "first"
        return run_on_tensor(fused, label, channels, name)
    if containers.is_tensor(label):
        return run_on_tensor(fused, label, channels, name)
    if containers.is_masked(label):
        from remaplabels.engine.masked import run_masked

        return run_masked(fused, label, channels, name)
    if containers.is_a(label, "dask.array", "Array"):
        from remaplabels.engine.dask_arrays import run_lazily

        return run_lazily(fused, label, channels, name)
    if containers.is_a(label, "xarray", "DataArray"):
        from remaplabels.transforms.data_arrays import run_on_data_array

        return run_on_data_array(fused, label, channels, name)
    if containers.is_label_file(label):
        return run_on_file(fused, label, channels, name)

    by_color = reads_colors(fused, containers.palette_of(label), name)
    pixels = containers.unwrap(label, colors=by_color)
    return containers.rewrap(fused.run(pixels, channels, name), like=label)
