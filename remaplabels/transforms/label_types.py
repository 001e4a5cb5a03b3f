"""The kinds of label and sample that a transform takes, as a type checker sees them. Nothing imports this at run time.

Two things shape these types:

- A framework's class is described by a protocol, and not named. To a user who lacks the framework its name would mean
  ``Any``, which fits every argument, and so an array's result would be ``Any`` too.
- No array fits two of them. An array's type has ``Any`` for its shape, and where such an argument fits overloads with
  different results, mypy answers ``Any``.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image


class TensorLike(Protocol):
    """A ``torch.Tensor``."""

    @property
    def __torch_function__(self) -> object: ...


class MetaTensorLike(TensorLike, Protocol):
    """MONAI's ``MetaTensor``."""

    @property
    def copy_meta_from(self) -> object: ...


class DaskOrXarray(Protocol):
    """A Dask array or an xarray ``DataArray``, which both have these methods."""

    def __array__(self) -> NDArray[Any]: ...
    def __dask_graph__(self) -> object: ...


class ReadAsArray(Protocol):
    """What ``np.asarray`` can read, such as a ``LabelFile`` or a Zarr array. A NumPy array has no hash, so is none."""

    def __array__(self) -> NDArray[Any]: ...
    def __hash__(self) -> int: ...


Number: TypeAlias = float | np.number[Any] | np.bool_
NestedNumbers: TypeAlias = Sequence[Number | list[Any]]
BecomesArray: TypeAlias = Image | ReadAsArray | NestedNumbers
Sample: TypeAlias = Mapping[Any, Any] | tuple[Any, ...] | list[Any]

LabelInput: TypeAlias = NDArray[Any] | TensorLike | DaskOrXarray | Number | BecomesArray
LabelResult: TypeAlias = NDArray[Any] | torch.Tensor | TensorLike | DaskOrXarray | Number

# It has two choices and no bound, so that the result does not claim the input's dtype and shape.
SameArrayKind = TypeVar("SameArrayKind", np.ma.MaskedArray[Any, np.dtype[Any]], NDArray[Any])
SameContainer = TypeVar("SameContainer", bound=MetaTensorLike | DaskOrXarray)
SameSample = TypeVar("SameSample", bound=Sample)
