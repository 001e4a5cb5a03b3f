"""Reading a tensor's values without being seen. Every use that the guard makes of torch's private API is here."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch._C import _functorch

_REDUCIBLE = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64


class Extent(NamedTuple):
    """Of the values that are not ignored. Python numbers, as torch would wrap a bound to the tensor's dtype."""

    least: float
    most: float
    fraction: float  # the largest part after the point
    all_ignored: bool

    def is_within(self, low: float, high: float) -> bool:
        return low <= self.least and self.most <= high


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide our own operations from modes, tensor subclasses and ``torch.func``."""
    with torch._C.DisableTorchFunction(), torch._C._DisableFuncTorch():
        yield


def values_of(tensor: object) -> torch.Tensor | None:
    """A plain tensor, with any axes of ``vmap`` first. None if there are no values, or reading them would do harm."""
    if not isinstance(tensor, torch.Tensor):
        return None
    if _functorch.is_gradtrackingtensor(tensor):
        return values_of(_functorch.get_unwrapped(tensor))
    if _functorch.is_batchedtensor(tensor):
        return _values_under_vmap(tensor)
    if _functorch.is_functorch_wrapped_tensor(tensor) or type(tensor).__name__ == "FakeTensor":
        return None
    if tensor.is_meta or tensor.is_nested or tensor.layout != torch.strided or not tensor.numel():
        return None
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        return None
    return tensor.detach()


def _values_under_vmap(tensor: torch.Tensor) -> torch.Tensor | None:
    inner = _functorch.get_unwrapped(tensor)
    values = values_of(inner)
    if values is None:
        return None
    outer_axes = values.ndim - inner.ndim
    return values.movedim(outer_axes + _functorch.maybe_get_bdim(tensor), outer_axes)


def before_flattening(tensor: torch.Tensor) -> torch.Tensor:
    """The batch that a flat tensor is a view of, or else the tensor."""
    base = tensor._base
    if tensor.ndim != 1 or base is None or not (base.is_contiguous() and tensor.is_contiguous()):
        return tensor
    if base.numel() != tensor.numel() or base.dtype != tensor.dtype:
        return tensor
    return base


def extent_of(values: torch.Tensor, ignore: int | None = None, *, fractions: bool = False) -> Extent:
    """With one synchronisation. Ignored values count as 0, and so does ``fraction`` unless it is asked for."""
    is_float = values.is_floating_point()
    if not is_float and (ignore is not None or values.dtype not in _REDUCIBLE):
        values = values.long()
    fraction = all_ignored = values.new_zeros(())
    if ignore is not None:
        ignored = values == ignore
        all_ignored = ignored.all().to(values.dtype)
        values = values.masked_fill(ignored, 0)
    if fractions and is_float:
        fraction = values.frac().abs_().amax()
    least, most, largest, nothing_left = torch.stack([*torch.aminmax(values), fraction, all_ignored]).tolist()
    return Extent(least, most, largest, bool(nothing_left))
