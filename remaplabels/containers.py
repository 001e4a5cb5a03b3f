"""Taking a label out of its container and putting the result back, importing no framework that is not loaded."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from remaplabels import private_api
from remaplabels.dtypes import Array
from remaplabels.errors import LabelShapeError

if TYPE_CHECKING:
    import torch

# A label in whatever container the user keeps it. The tests below tell which, and a type checker cannot follow them.
AnyLabel: TypeAlias = Any

PALETTE_MODES = ("P", "PA")  # Pillow's names for palette images, without alpha and with it
CHANNEL_DIM_KEY = "original_channel_dim"  # where MONAI's metadata says which axis holds channels


def is_a(value: object, module: str, name: str) -> bool:
    """Like ``isinstance``, for a class whose module may not have been imported. If it was not, nothing is one."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: object) -> bool:
    return is_a(value, "torch", "Tensor")


def is_plain_tensor(value: object) -> bool:
    """Whether it is a tensor, and of no subclass."""
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is torch.Tensor


def is_meta_tensor(value: object) -> bool:
    """Whether it is MONAI's tensor with metadata."""
    return is_a(value, "monai.data.meta_tensor", "MetaTensor")


def is_masked(value: object) -> bool:
    return is_a(value, "numpy.ma", "MaskedArray")


def is_label_file(value: object) -> bool:
    return is_a(value, "remaplabels.formats.labelfile", "LabelFile")


def is_mask(value: object) -> bool:
    """Whether torchvision marks it as a mask."""
    return is_a(value, "torchvision.tv_tensors", "Mask")


def is_picture(value: object) -> bool:
    return is_a(value, "PIL.Image", "Image")


def is_compiling() -> bool:
    """Whether ``torch.compile`` is tracing this call."""
    return private_api.is_dynamo_loaded() and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_lone_label(value: object) -> bool:
    """Whether it is one array, picture, number or nest of numbers, as opposed to a sample that holds several."""
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float | np.number) or type(item) is list for item in value)
    return isinstance(value, int | float) or hasattr(value, "__array__") or is_picture(value)


def file_name(label: object) -> str | None:
    """The file that a ``MetaTensor``, a picture or a ``LabelFile`` says it was read from."""
    meta = getattr(label, "meta", None)
    if isinstance(meta, dict):
        name = meta.get("filename_or_obj")
    else:
        name = getattr(label, "filename", None)
    if not name:
        return None
    return str(name)


def palette_of(label: AnyLabel) -> Array | None:
    """The colours of a palette image or file, as rows of RGB."""
    if not is_picture(label):
        return getattr(label, "palette", None)
    if label.mode not in PALETTE_MODES:
        return None
    return np.array(label.getpalette(), np.uint8).reshape(-1, 3)


def in_color(indices: Array, palette: Array) -> Array:
    """The palette's colour for each index, on a new last axis."""
    if indices.max(initial=0) >= len(palette):
        raise LabelShapeError(f"index {indices.max()} has no colour in the image's palette of {len(palette)}")
    return palette.take(indices, axis=0)


def unwrap_tensor(label: torch.Tensor) -> Array | torch.Tensor:
    """The pixels of a tensor: a NumPy array if they are on the CPU, and otherwise a plain tensor."""
    torch = sys.modules["torch"]
    with private_api.without_subclass_hooks():
        if label.requires_grad:
            label = label.detach()
        if label.dtype == torch.bfloat16:
            label = label.float()  # NumPy has no bfloat16
        if label.is_cpu:
            return torch.Tensor.numpy(label)
        return label.as_subclass(torch.Tensor)


def unwrap(label: AnyLabel, *, colors: bool = False) -> Array:
    """The pixels of anything but a tensor. ``colors`` asks for a palette's colours in place of its indices."""
    if is_picture(label):
        is_grey_with_alpha = label.mode == "LA"
        if is_grey_with_alpha or (colors and label.mode in PALETTE_MODES):
            label = label.convert("RGBA")
        if label.mode == "1":  # one bit a pixel, which NumPy would read as booleans
            return np.array(label, np.uint8)
        return np.array(label)
    if colors:
        palette = palette_of(label)
        if palette is not None:
            return in_color(np.asarray(label), palette)
    return np.asarray(label)


def as_numpy(label: AnyLabel) -> Array:
    """The pixels of any label, copied from its device if need be."""
    if not is_tensor(label):
        return unwrap(label)
    pixels = unwrap_tensor(label)
    if isinstance(pixels, np.ndarray):
        return pixels
    return np.asarray(pixels.cpu().numpy())


def rewrap(result: Array, like: object) -> AnyLabel:
    """Give a scalar back for a scalar, and the array for anything else."""
    if isinstance(like, np.generic):
        return result[()]
    if isinstance(like, int | float) and result.ndim == 0:
        return result.item()
    return result


def rewrap_tensor(result: Array | torch.Tensor, like: AnyLabel) -> AnyLabel:
    """Give a ``MetaTensor`` or a torchvision ``Mask`` back for one, and a plain tensor for any other."""
    torch = sys.modules["torch"]
    if isinstance(result, np.ndarray):
        tensor = torch.from_numpy(result)
    else:
        tensor = result
    if type(like) is torch.Tensor:
        return tensor
    if is_meta_tensor(like):
        wrapped = tensor.as_subclass(type(like))
        wrapped.copy_meta_from(like)
        with private_api.without_subclass_hooks():
            lost_axis = tensor.ndim < like.ndim
            gained_first_axis = tensor.shape[1:] == like.shape
        if lost_axis and CHANNEL_DIM_KEY in wrapped.meta:
            wrapped.meta[CHANNEL_DIM_KEY] = math.nan  # or EnsureChannelFirst would move an axis of space
        if gained_first_axis and _had_no_channels(wrapped.meta):
            wrapped.meta[CHANNEL_DIM_KEY] = 0  # or EnsureChannelFirst would add another axis
        return wrapped
    if is_mask(like):
        return tensor.as_subclass(type(like))
    return tensor


def _had_no_channels(meta: Mapping[str, object]) -> bool:
    """Whether MONAI's reader found no channels in the file. Readers have two ways to say so."""
    axis = meta.get(CHANNEL_DIM_KEY)
    if isinstance(axis, float):
        return math.isnan(axis)
    return isinstance(axis, str) and axis == "no_channel"
