"""Writing an array as a label file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from remaplabels.dtypes import UINT8, Array, DType, holds, smallest
from remaplabels.engine import axes, blocks
from remaplabels.engine.census import take_census, tally
from remaplabels.errors import LabelFileError
from remaplabels.explain.appearance import looks_like_scan
from remaplabels.formats.array_choice import MissingKeyError
from remaplabels.formats.assembly import MemoryOrder
from remaplabels.formats.carried_geometry import carried_by
from remaplabels.formats.file_types import PICTURES, Format
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.opening import StrPath, known_format, naming_the_file, open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.rewriting import write_file
from remaplabels.text import listed, printable
from remaplabels.transforms.values import CastLabelDtype

if TYPE_CHECKING:
    import torch
    import torchio
    from numpy.typing import ArrayLike
    from PIL.Image import Image

WIDEST_KEPT = 4  # bytes an integer. NumPy and torch default to 8, so that width is seldom a choice, and is narrowed.


def write_labels(
    path: str | os.PathLike[str],
    labels: ArrayLike | torch.Tensor | torchio.Image | Image | LabelFile,
    *,
    like: LabelFile | str | os.PathLike[str] | None = None,
    key: str | None = None,
) -> None:
    """Write labels as true integers, so that the file appears whole or not at all.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.write_labels("seg.nii.gz", np.float32([[[0, 1, 2, 4]]]))
    >>> original = rl.read_labels("seg.nii.gz")
    >>> rl.write_labels("fixed.nii.gz", rl.RemapLabels({4: 3})(original), like=original)
    >>> np.asarray(rl.read_labels("fixed.nii.gz"))
    array([[[0, 1, 2, 3]]], dtype=uint8)

    A format that would change the labels is refused:

    >>> rl.write_labels("mask.png", np.array([[0, 1, -100]]))
    Traceback (most recent call last):
    remaplabels.errors.LabelFileError: cannot write mask.png: PNG cannot hold labels -100..1: use .tif or .npy

    Args:
        path: The file. Its extension says what format it is. Its folder is made if it is missing.
        labels: An array or a tensor. One that carries an affine (a ``MetaTensor``, a TorchIO image or a ``LabelFile``)
            is written with it.
        like: An image or a label whose geometry these labels have. Only from a label of which they are a remap does
            the rest come too: its no-data, palette and names follow their classes.
        key: The name of the array in an ``.npz`` or HDF5 file, whose other arrays are kept.

    Raises:
        LabelError: If the format cannot hold the labels, or their own grid is not that of ``like``.

    Warns:
        UserWarning: With the names of anything that the format cannot hold, or that a remap has made false.
    """
    if like is None and isinstance(labels, LabelFile):
        like = labels
    if like is not None and not isinstance(like, LabelFile):
        with naming_the_file(like):
            like = _open_like(like, key)
    with naming_the_file(path, "write"):
        output = output_for(labels, like, path)
        output.key = key
        if os.path.isfile(path):
            output.replaces = os.fspath(path)
        dropped = write_file(Path(path), output).dropped
    if dropped:
        warnings.warn(printable(f"{os.fspath(path)} was written without {listed(list(dropped))}"), stacklevel=2)


def stored_dtype(span: tuple[int, int], original: LabelFile | None) -> DType:
    """The original's dtype where that is an integer that holds the labels, and else the narrowest."""
    if original is not None and original.dtype.kind in "iu" and holds(original.dtype, *span):
        return original.dtype
    return smallest(*span)


def _open_like(path: StrPath, key: str | None) -> LabelFile:
    """Open ``like`` at ``key``, or at its own label if ``key`` names a new array that it does not have yet."""
    try:
        return open_labels(path, key)
    except MissingKeyError:
        return open_labels(path)


def output_for(labels: object, like: LabelFile | None, path: StrPath) -> Output:
    """The output that writes ``labels`` to ``path``. Comparing them with ``like`` shows whether they are a remap."""
    carried = carried_by(labels)
    format = known_format(path)
    if like is not None:
        carried = carried.in_axes_of(like)
    array = _whole_numbers(carried.array, os.fspath(path))
    span = int(array.min()), int(array.max())
    channels = _has_channels(array.shape, like, format)

    moves = None
    if like is not None:
        moves = _moves(like, array)
        is_its_own_array = vars(like).get("array") is carried.array
        if moves is None and is_its_own_array:  # It was edited in place, and each value still means what it did.
            moves = {value: value for value in np.unique(array).tolist()}

    if moves is not None:
        dtype = stored_dtype(span, like)
    elif array.dtype.kind in "iu" and array.itemsize <= WIDEST_KEPT:
        dtype = array.dtype.newbyteorder("=")
    else:
        dtype = smallest(*span)
    array = array.astype(dtype, copy=False)
    memory_order: MemoryOrder = "C"
    if array.flags.f_contiguous and not array.flags.c_contiguous:
        memory_order = "F"
    return Output(
        shape=array.shape,
        dtype=dtype,
        pieces=[((0,) * array.ndim, array)],
        memory_order=memory_order,
        channels=channels,
        span=span,
        x_first=carried.x_first,
        like=like,
        is_remap=moves is not None,
        moves=moves or {},
        own_place=carried.place,
    )


def _whole_numbers(array: Array, name: str) -> Array:
    """The array, once it is known to hold whole numbers. Floats are rounded, and booleans become bytes."""
    if array.size == 0 or array.ndim == 0:
        raise LabelFileError(f"the labels have shape {array.shape}")
    if array.dtype.kind in "iu":
        return array
    dtype: DType = UINT8
    if array.dtype.kind == "f":
        dtype = array.dtype
    checked: Array = CastLabelDtype(dtype).apply(array, name=name)
    return checked


def _has_channels(shape: axes.Shape, like: LabelFile | None, format: Format) -> bool:
    """Whether the last axis of labels of this shape holds channels. It is an error if they do not fit the grid."""
    if like is not None:
        if shape == like.shape:
            return like.channels
        is_one_volume_of_a_series = like.x_first and shape == like.space[:3]
        if shape == like.space or is_one_volume_of_a_series:
            return False
        if axes.adds_channels(shape, like.space):
            return format.name != "NIfTI"  # In a NIfTI they are a fourth axis.
        is_one_layer = like.layers > 1 and shape == like.space[1:]
        if is_one_layer:
            return False
        if like.place.affine is not None or like.orientation != UPRIGHT:
            raise LabelFileError(f"the labels have shape {shape}, and the original's grid is {like.shape}")
    return format.name in PICTURES and axes.may_be_picture_with_channels(shape)


def _moves(like: LabelFile, array: Array) -> dict[int, int] | None:
    """Where each value of ``like`` went, or None unless it is a label and the array is a remap of it."""
    if array.shape != like.shape or like.grid_of is not None:
        return None
    if "array" in vars(like) and np.may_share_memory(array, like.array) and os.path.isfile(like.filename):
        like = replace(like)  # It may have been remapped in place, so a copy decodes the file again.
    comparison = _Comparison(like, array)
    try:
        census = take_census(comparison.pieces_of_like(), like.channels)
    except _NoRemapError:
        return None
    if looks_like_scan(census):  # A threshold is a function of a scan's values, but no remap of a label.
        return None
    moves = {round(before): int(after) for before, after in comparison.pairs.tolist()}
    has_changes = any(old != new for old, new in moves.items())
    if has_changes and len(moves) == 1:  # Any even prediction is a function of a blank image.
        return None
    if has_changes and like.channels:
        return {}
    return moves


class _NoRemapError(Exception):
    """One value of the original has become two."""


class _Comparison:
    """Compares an array with ``like`` as the pieces of that pass by, so that its file is decoded only once."""

    def __init__(self, like: LabelFile, array: Array) -> None:
        self._like = like
        self._array = array
        # A row for each distinct pair of a value in ``like`` and the value at the same place in the array.
        self.pairs: Array = np.empty((0, 2), np.result_type(like.dtype, array.dtype))

    def pieces_of_like(self) -> Iterator[blocks.Piece]:
        for start, before in self._like.pieces():
            after = self._array[blocks.region(start, before)]
            both = np.stack([before, after], axis=-1)
            self._add(take_census([(start, both)], channels=True).values)
            yield start, before

    def _add(self, new_pairs: Array) -> None:
        pairs = np.concatenate([self.pairs, new_pairs])
        pairs = pairs[np.isfinite(pairs[:, 0])]
        self.pairs, _ = tally(pairs, np.ones(len(pairs), np.int64))
        old_values = np.unique(np.rint(self.pairs[:, 0]))
        if len(old_values) < len(self.pairs):
            raise _NoRemapError
