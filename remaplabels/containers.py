"""Taking a label out of its container and putting the result back, importing no framework that is not loaded."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.errors import LabelShapeError


def is_a(value: object, module: str, name: str) -> bool:
    """isinstance for a class that may not be imported, in which case nothing is one."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: object) -> bool:
    return is_a(value, "torch", "Tensor")


def is_plain_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is torch.Tensor


def is_meta_tensor(value: object) -> bool:
    return is_a(value, "monai.data.meta_tensor", "MetaTensor")


def is_masked(value: object) -> bool:
    return is_a(value, "numpy.ma", "MaskedArray")


def is_compiling() -> bool:
    """Whether ``torch.compile`` is tracing this call."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_picture(value: object) -> bool:
    return is_a(value, "PIL.Image", "Image")


def is_lone_label(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float | np.number) or type(item) is list for item in value)
    return isinstance(value, int | float) or hasattr(value, "__array__") or is_picture(value)


def file_name(label: Any) -> str | None:
    meta = getattr(label, "meta", None)
    name = meta.get("filename_or_obj") if isinstance(meta, dict) else getattr(label, "filename", None)
    return str(name) if name else None


def marks_no_data(label: Any) -> bool:
    return is_a(label, "remaplabels.formats.labelfile", "LabelFile") and bool(label.marks_no_data)


def palette_of(label: Any) -> Array | None:
    """The colours of a palette image or file, as rows of RGB."""
    if is_picture(label):
        return np.array(label.getpalette(), np.uint8).reshape(-1, 3) if label.mode in ("P", "PA") else None
    return getattr(label, "palette", None)


def in_color(indices: Array, palette: Array) -> Array:
    if indices.max(initial=0) >= len(palette):
        raise LabelShapeError(f"index {indices.max()} has no colour in the image's palette of {len(palette)}")
    return palette.take(indices, axis=0)


def unwrap_tensor(label: Any) -> Any:
    """A NumPy array, or else a plain tensor that is on another device."""
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunctionSubclass():  # MetaTensor's hooks cost more than a small lookup
        if label.requires_grad:
            label = label.detach()
        if label.dtype == torch.bfloat16:
            label = label.float()
        return torch.Tensor.numpy(label) if label.is_cpu else label.as_subclass(torch.Tensor)


def unwrap(label: Any, *, colors: bool = False) -> Array:
    """The pixels of anything but a tensor. ``colors`` asks for a palette's colours in place of its indices."""
    if is_picture(label):
        if label.mode == "LA" or (colors and label.mode in ("P", "PA")):
            label = label.convert("RGBA")
        return np.array(label, np.uint8 if label.mode == "1" else None)
    palette = palette_of(label) if colors else None
    return np.asarray(label) if palette is None else in_color(np.asarray(label), palette)


def as_numpy(label: Any) -> Array:
    if not is_tensor(label):
        return unwrap(label)
    array = unwrap_tensor(label)
    return np.asarray(array.cpu().numpy() if is_tensor(array) else array)


def rewrap(result: Array, like: object) -> Any:
    """A scalar for a scalar, and otherwise the array."""
    if isinstance(like, np.generic):
        return result[()]
    return result.item() if isinstance(like, int | float) and result.ndim == 0 else result


def rewrap_tensor(result: Any, like: Any) -> Any:
    torch = sys.modules["torch"]
    if isinstance(result, np.ndarray):
        result = torch.from_numpy(result)
    if type(like) is torch.Tensor:
        return result
    if is_meta_tensor(like):
        wrapped = result.as_subclass(type(like))
        wrapped.copy_meta_from(like)
        with torch._C.DisableTorchFunctionSubclass():
            lost_axis = result.ndim < like.ndim
            gained_first_axis = result.shape[1:] == like.shape
        if lost_axis and "original_channel_dim" in wrapped.meta:
            wrapped.meta["original_channel_dim"] = math.nan  # or EnsureChannelFirst would move an axis of space
        if gained_first_axis and _had_no_channels(wrapped.meta):
            wrapped.meta["original_channel_dim"] = 0  # or it would add another
        return wrapped
    return result.as_subclass(type(like)) if is_a(like, "torchvision.tv_tensors", "Mask") else result


def _had_no_channels(meta: dict[str, Any]) -> bool:
    """Whether MONAI's reader found none in the file."""
    axis = meta.get("original_channel_dim")
    return (isinstance(axis, float) and math.isnan(axis)) or (isinstance(axis, str) and axis == "no_channel")
