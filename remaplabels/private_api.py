"""Every use of another library's private API, but for the frames that ``transforms.host_frames`` reads.

None of these has a public equivalent. Each has a test in ``test_private_api.py``, which fails when it goes or changes.
No library is imported here: whoever calls a function holds one of its objects, so it is loaded already.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    import albumentations
    import dask.array
    import monai.data
    import numpy as np
    import torch

TORCHIO_LONE_IMAGE = "default_image_name"  # the key of a lone image, in the subject that TorchIO makes of it


class FuncWrapper(NamedTuple):
    """What ``torch.func`` has put around a tensor."""

    purpose: Literal["grad", "vmap", "other"]
    inner: torch.Tensor
    mapped_axis: int | None = None  # the axis of ``inner`` that ``vmap`` hides


def without_subclass_hooks() -> contextlib.AbstractContextManager[None]:
    """Let a tensor subclass act as a plain tensor. A MetaTensor's hooks cost more than a small lookup."""
    context: contextlib.AbstractContextManager[None] = sys.modules["torch"]._C.DisableTorchFunctionSubclass()
    return context


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Hide our own operations from torch's modes, from tensor subclasses and from ``torch.func``."""
    internals = sys.modules["torch"]._C
    with internals.DisableTorchFunction(), internals._DisableFuncTorch():
        yield


def func_wrapper_of(tensor: torch.Tensor) -> FuncWrapper | None:
    """The outermost wrapper of a tensor under ``torch.func``, or None if it has none."""
    functorch = sys.modules["torch"]._C._functorch
    if not functorch.is_functorch_wrapped_tensor(tensor):
        return None
    inner = functorch.get_unwrapped(tensor)
    if functorch.is_gradtrackingtensor(tensor):
        return FuncWrapper("grad", inner)
    if functorch.is_batchedtensor(tensor):
        return FuncWrapper("vmap", inner, mapped_axis=functorch.maybe_get_bdim(tensor))
    return FuncWrapper("other", inner)


def viewed_tensor(tensor: torch.Tensor) -> torch.Tensor | None:
    """The tensor that this one is a view of, if any."""
    return tensor._base


def is_dynamo_loaded() -> bool:
    """Whether ``torch.compile`` may be in use. Asking torch whether it is compiling would take seconds to load it."""
    return "torch._dynamo" in sys.modules


def empty_chunk(array: dask.array.Array) -> Any:
    """An array without pixels, of the type that the chunks of a Dask array have."""
    return array._meta


def method_for_each_key(transform: albumentations.BasicTransform) -> Mapping[str, Callable[..., object]]:
    """What an albumentations transform runs on each field, the ``additional_targets`` of its ``Compose`` included."""
    methods: Mapping[str, Callable[..., object]] = transform._key2func
    return methods


def cached_sample(dataset: monai.data.PersistentDataset, item: object) -> object:
    """What a ``PersistentDataset`` has stored for an item of its data."""
    return dataset._cachecheck(item)


def uncached_sample(dataset: monai.data.PersistentDataset, item: object) -> object:
    """What it would store for that item now."""
    return dataset._pre_transform(item)


def nrrd_dtype(fields: Mapping[str, object]) -> np.dtype[Any]:
    """The dtype that a NRRD header names, with its byte order."""
    dtype: np.dtype[Any] = sys.modules["nrrd"].reader._determine_datatype(fields)
    return dtype
