"""Steps inside ``torch.compile``, which sees them as one opaque operator of a known shape and dtype."""

from __future__ import annotations

from collections.abc import Callable

import torch

from remaplabels.dtypes import FLOAT32, as_dtype
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import LONG_AXIS, Fused
from remaplabels.errors import LabelError
from remaplabels.transforms.tensors import run_on_tensor

OPERATOR = "remaplabels::run"


def run_in_graph(fused: Fused, tensor: torch.Tensor, channels: Channels, name: str | None) -> torch.Tensor:
    return torch.ops.remaplabels.run(tensor.detach(), fused.handle, channels, name)


@torch.compiler.disable
def outside_graph(function: Callable[..., object], *arguments: object) -> object:
    """Call a function as plain Python, which breaks the graph there."""
    return function(*arguments)


def _run(tensor: torch.Tensor, handle: str, channels: Channels, name: str | None) -> torch.Tensor:
    """The operator itself. Its result must be memory of its own, laid out as ``_empty_result`` said."""
    result = run_on_tensor(Fused.with_handle(handle), tensor, channels, name)
    is_view_of_input = result.untyped_storage().data_ptr() == tensor.untyped_storage().data_ptr()
    if is_view_of_input:
        return result.clone(memory_format=torch.contiguous_format)
    return result.contiguous()


def _empty_result(tensor: torch.Tensor, handle: str, channels: Channels, name: str | None) -> torch.Tensor:
    """What the compiler calls in place of the operator while it traces, to learn the result's shape and dtype."""
    fused = Fused.with_handle(handle)
    if tensor.dtype == torch.bfloat16:
        dtype = FLOAT32
    else:
        dtype = as_dtype(tensor.dtype)
    try:
        passes = fused.passes(dtype, _with_long_axes_alike(tensor.shape), channels, name)
    except LabelError:  # either a step needs a long axis's true length, or the error should show it
        passes = fused.passes(dtype, tuple(map(int, tensor.shape)), channels, name)
    shape = tensor.shape
    for each_pass in passes:
        shape = each_pass.plan.shape_for(shape)
    return tensor.new_empty(shape, dtype=getattr(torch, passes[-1].plan.dtype.name))


def _with_long_axes_alike(shape: torch.Size) -> Shape:
    """Long axes share a plan. Their lengths are not read here, so they stay symbolic and one graph serves them all."""
    lengths = []
    for length in shape:
        if length >= LONG_AXIS:
            lengths.append(LONG_AXIS)
        else:
            lengths.append(int(length))
    return tuple(lengths)


_library = torch.library.Library("remaplabels", "DEF")
_library.define("run(Tensor label, str handle, str? channels, str? name) -> Tensor")
_library.impl("run", _run, "CompositeExplicitAutograd")
if hasattr(torch.library, "register_fake"):
    torch.library.register_fake(OPERATOR, _empty_result, lib=_library)
else:  # its name before torch 2.4
    torch.library.impl_abstract(OPERATOR, _empty_result, lib=_library)
torch.fx.node.has_side_effect(torch.ops.remaplabels.run.default)  # a check must run even if its result is unused
