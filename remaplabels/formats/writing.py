"""Writing an array as a label file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from remaplabels.dtypes import Array, DType, holds, smallest
from remaplabels.engine import axes, blocks
from remaplabels.engine.census import take_census, tally
from remaplabels.errors import LabelFileError
from remaplabels.explain.appearance import looks_like_scan
from remaplabels.formats.array_choice import MissingKeyError
from remaplabels.formats.carried_geometry import carried_by
from remaplabels.formats.file_types import PICTURES, Format
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.opening import StrPath, known_format, naming_the_file, open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.rewriting import write_file
from remaplabels.text import listed, printable
from remaplabels.transforms.values import CastLabelDtype


def write_labels(
    path: StrPath, labels: Any, *, like: LabelFile | StrPath | None = None, key: str | None = None
) -> None:
    """Write labels as true integers, so that the file appears whole or not at all.

    Args:
        path: The file. Its extension says what format it is.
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
        output = replace(output, key=key, replaces=os.fspath(path) if os.path.isfile(path) else None)
        dropped = write_file(Path(path), output).dropped
    if dropped:
        warnings.warn(printable(f"{os.fspath(path)} was written without {listed(list(dropped))}"), stacklevel=2)


def stored_dtype(span: tuple[int, int], original: LabelFile | None) -> DType:
    """The original's dtype where that is an integer that holds the labels, and else the narrowest."""
    if original is not None and original.dtype.kind in "iu" and holds(original.dtype, *span):
        return original.dtype
    return smallest(*span)


def _open_like(path: StrPath, key: str | None) -> LabelFile:
    """``key`` may name a new array, which a file of several does not have yet."""
    try:
        return open_labels(path, key)
    except MissingKeyError:
        return open_labels(path)


def output_for(labels: Any, like: LabelFile | None, path: StrPath) -> Output:
    carried, format, name = carried_by(labels), known_format(path), os.fspath(path)
    if like is not None:
        carried = carried.in_axes_of(like)
    array = _whole_numbers(carried.array, name)
    span = int(array.min()), int(array.max())
    channels = _has_channels(array.shape, like, format)

    moves = None if like is None else _moves(like, array)
    if moves is None and like is not None and vars(like).get("array") is carried.array:  # its own, edited in place
        values = np.unique(array).tolist()
        moves = dict(zip(values, values, strict=True))
    if moves is None and array.dtype.kind in "iu" and array.itemsize <= 4:
        dtype = array.dtype.newbyteorder("=")
    else:
        dtype = stored_dtype(span, None if moves is None else like)
    array = array.astype(dtype, copy=False)
    return Output(
        shape=array.shape,
        dtype=dtype,
        pieces=[((0,) * array.ndim, array)],
        memory_order="F" if array.flags.fnc else "C",
        channels=channels,
        span=span,
        x_first=carried.x_first,
        like=like,
        is_remap=moves is not None,
        moves=moves or {},
        own_place=carried.place,
    )


def _whole_numbers(array: Array, name: str) -> Array:
    if not array.size or not array.ndim:
        raise LabelFileError(f"the labels have shape {array.shape}")
    if array.dtype.kind in "iu":
        return array
    checked: Array = CastLabelDtype(array.dtype if array.dtype.kind == "f" else "uint8").apply(array, name=name)
    return checked


def _has_channels(shape: axes.Shape, like: LabelFile | None, format: Format) -> bool:
    if like is not None:
        if shape == like.shape:
            return like.channels
        if shape == like.space or (like.x_first and shape == like.space[:3]):  # an image may have a series of volumes
            return False
        if axes.adds_channels(shape, like.space):
            return format.name != "NIfTI"  # there they are a fourth axis
        if like.layers > 1 and shape == like.space[1:]:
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
