"""Steps inside ``torch.compile``, which sees them as one opaque operator of a known shape and dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from remaplabels.dtypes import FLOAT32, as_dtype
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import LONG_AXIS, Fused
from remaplabels.errors import LabelError
from remaplabels.transforms.tensors import run_on_tensor

OPERATOR = "remaplabels::run"


def run_in_graph(fused: Fused, tensor: torch.Tensor, channels: Channels, name: str | None) -> torch.Tensor:
    return torch.ops.remaplabels.run(tensor.detach(), fused.handle, channels, name)


@torch.compiler.disable
def outside_graph(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _run(tensor: torch.Tensor, handle: str, channels: Channels, name: str | None) -> torch.Tensor:
    """An operator's result must be memory of its own, laid out as ``_empty_result`` said."""
    result = run_on_tensor(Fused.with_handle(handle), tensor, channels, name)
    if result.untyped_storage().data_ptr() == tensor.untyped_storage().data_ptr():
        return result.clone(memory_format=torch.contiguous_format)
    return result.contiguous()


def _empty_result(tensor: torch.Tensor, handle: str, channels: Channels, name: str | None) -> torch.Tensor:
    fused = Fused.with_handle(handle)
    dtype = FLOAT32 if tensor.dtype == torch.bfloat16 else as_dtype(tensor.dtype)
    try:  # long axes share a plan, so their lengths may stay symbolic
        likeness = tuple(LONG_AXIS if length >= LONG_AXIS else int(length) for length in tensor.shape)
        passes = fused.passes(dtype, likeness, channels, name)
    except LabelError:
        passes = fused.passes(dtype, tuple(map(int, tensor.shape)), channels, name)
    shape = tensor.shape
    for one in passes:
        shape = one.plan.shape_for(shape)
    return tensor.new_empty(shape, dtype=getattr(torch, passes[-1].plan.dtype.name))


_library = torch.library.Library("remaplabels", "DEF")
_library.define("run(Tensor label, str handle, str? channels, str? name) -> Tensor")
_library.impl("run", _run, "CompositeExplicitAutograd")
_register_fake = getattr(torch.library, "register_fake", None) or torch.library.impl_abstract  # its name before 2.4
_register_fake(OPERATOR, _empty_result, lib=_library)
torch.fx.node.has_side_effect(torch.ops.remaplabels.run.default)  # a check must run even if its result is unused
