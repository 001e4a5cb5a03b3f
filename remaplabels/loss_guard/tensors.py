"""Reading a tensor's values without disturbing the program."""

from __future__ import annotations

from typing import NamedTuple

import torch

from remaplabels import private_api

# aminmax takes these integer dtypes as they are. Others, such as uint16, are cast to int64 first.
_REDUCIBLE_INTEGERS = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64


class Extent(NamedTuple):
    """What one pass finds out about the values of a tensor.

    The fields are Python numbers. If they were tensors, a bound that they are compared with would wrap round to
    their dtype.
    """

    minimum: float
    maximum: float
    largest_fraction: float  # the largest part after the decimal point
    all_ignored: bool

    def is_within(self, low: float, high: float) -> bool:
        """Whether every value is from ``low`` to ``high``, which NaN is not."""
        return low <= self.minimum and self.maximum <= high


def values_of(tensor: object) -> torch.Tensor | None:
    """The plain tensor behind one that ``torch.func`` may have wrapped, with any axes of ``vmap`` first.

    Return None if there are no values to read, or if reading them would do harm.
    """
    if not isinstance(tensor, torch.Tensor):
        return None
    wrapper = private_api.func_wrapper_of(tensor)
    if wrapper is not None:
        return _values_inside(wrapper)
    if type(tensor).__name__ == "FakeTensor" or tensor.is_meta:  # These have a shape, but no values.
        return None
    if tensor.is_nested or tensor.layout != torch.strided:
        return None
    if tensor.numel() == 0:
        return None
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():  # Reading would break the capture of a graph.
        return None
    return tensor.detach()


def _values_inside(wrapper: private_api.FuncWrapper) -> torch.Tensor | None:
    if wrapper.purpose == "other":
        return None
    values = values_of(wrapper.inner)
    if values is None or wrapper.mapped_axis is None:
        return values
    outer_axes = values.ndim - wrapper.inner.ndim  # those of any vmap around this one, which are in front already
    return values.movedim(outer_axes + wrapper.mapped_axis, outer_axes)


def before_flattening(tensor: torch.Tensor) -> torch.Tensor:
    """The batch that a flat tensor is a view of, so that a message can name the sample. Else the tensor itself."""
    base = private_api.viewed_tensor(tensor)
    if tensor.ndim != 1 or base is None:
        return tensor
    if not base.is_contiguous() or not tensor.is_contiguous():
        return tensor
    if base.numel() != tensor.numel() or base.dtype != tensor.dtype:
        return tensor
    return base


def extent_of(values: torch.Tensor, ignore: int | None = None, *, measure_fractions: bool = False) -> Extent:
    """Measure the values, with one synchronisation of their device.

    Those that equal ``ignore`` count as 0. The largest fraction is given as 0 unless it is asked for.
    """
    is_float = values.is_floating_point()
    # In a narrow dtype, the ignore value could wrap round and match a label.
    needs_int64 = ignore is not None or values.dtype not in _REDUCIBLE_INTEGERS
    if needs_int64 and not is_float:
        values = values.long()

    zero = values.new_zeros(())
    all_ignored = zero
    if ignore is not None:
        ignored = values == ignore
        all_ignored = ignored.all().to(values.dtype)
        values = values.masked_fill(ignored, 0)
    largest_fraction = zero
    if measure_fractions and is_float:
        largest_fraction = values.frac().abs_().amax()

    # The four numbers leave the device together.
    on_device = torch.stack([*torch.aminmax(values), largest_fraction, all_ignored])
    minimum, maximum, largest_fraction, all_ignored = on_device.tolist()
    return Extent(minimum, maximum, largest_fraction, bool(all_ignored))
