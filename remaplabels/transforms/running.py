"""Running fused steps on a label in any container, and giving the result back in the same."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from remaplabels import containers
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import Fused, Pass
from remaplabels.errors import LabelError, placed
from remaplabels.transforms.no_data import run_around_no_data
from remaplabels.transforms.tensors import run_on_tensor

if TYPE_CHECKING:
    pass


def recover(rejecting: Pass, array: Array, name: str | None, origin: Shape | None) -> Array:
    """What explains a fault is imported only once there is one."""
    from remaplabels.explain import rejections

    return rejections.recover(rejecting, array, name, origin)


def run_fused(fused: Fused, label: Any, channels: Channels, name: str | None) -> Any:
    if containers.is_compiling():
        from remaplabels.transforms.compiled import outside_graph, run_in_graph

        if containers.is_plain_tensor(label):
            return run_in_graph(fused, label, channels, name)
        return outside_graph(run_fused, fused, label, channels, name)
    if type(label) is np.ndarray:
        return fused.run(label, channels, name)
    if containers.is_plain_tensor(label):
        return run_on_tensor(fused, label, channels, name)
    return _run_in_container(fused, label, channels, name or containers.file_name(label))


def _run_in_container(fused: Fused, label: Any, channels: Channels, name: str | None) -> Any:
    """Each rarer container has a module of its own, which is imported when one is first seen."""
    if containers.is_meta_tensor(label):
        return run_on_tensor(fused, label, "batch" if label.is_batch else channels or "first", name)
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

    if containers.is_a(label, "remaplabels.formats.labelfile", "LabelFile"):
        check_names(fused, label, name)
    by_color = reads_colors(fused, containers.palette_of(label), name)
    if containers.marks_no_data(label):
        return _run_on_marked_file(fused, label, by_color, channels, name)
    return containers.rewrap(fused.run(containers.unwrap(label, colors=by_color), channels, name), label)


def _run_on_marked_file(fused: Fused, file: Any, by_color: bool, channels: Channels, name: str | None) -> Array:
    filled, missing, found = file.without_no_data(fused.steps[0].no_data_rule(), by_color)
    if found is None:
        return fused.run(containers.unwrap(file, colors=by_color), channels, name)
    if all(step.only_relabels for step in fused.steps) and file.validity is not None and not file.channels:
        from remaplabels.engine.masked import run_masked

        return run_masked(fused, np.ma.MaskedArray(file.array, missing), channels, name)
    return run_around_no_data(fused, filled, missing, found, channels, name)


def reads_colors(fused: Fused, palette: Array | None, name: str | None) -> bool:
    """Whether the first step is to be given a palette's colours in place of its indices."""
    if palette is None:
        return False
    first = fused.steps[0]
    try:
        return first.wants_colors(palette)
    except LabelError as error:
        raise placed(error, name, f"{fused.numbers[0]}{first!r}") from None


def check_names(fused: Fused, file: Any, name: str | None) -> None:
    """Show a file's names to each step that is given its stored values."""
    for step, number in zip(fused.steps, fused.numbers, strict=True):
        try:
            step.check_names(file)
        except LabelError as error:
            raise placed(error, name, f"{number}{step!r}") from None
        if not step.keeps_values:
            return
