"""Opening and writing a label file by its extension."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from remaplabels import containers
from remaplabels.dtypes import Array, DType, holds, smallest
from remaplabels.engine import axes
from remaplabels.engine.census import take_census
from remaplabels.errors import LabelFileError
from remaplabels.formats.atomic import write_atomically
from remaplabels.formats.labelfile import LabelFile, unreadable
from remaplabels.formats.names import FORMATS, Format, format_of
from remaplabels.formats.output import Output
from remaplabels.text import install_hint, printable
from remaplabels.transforms.values import CastLabelDtype

StrPath = str | os.PathLike[str]


def read_labels(path: StrPath) -> LabelFile:
    """Read the stored labels: a palette's indices, all 16 bits, the whole numbers behind a NIfTI's scaling.

    ``np.asarray`` of the result is the array, in the axis order of the format's usual library. The result also has
    ``affine``, ``palette``, ``nodata`` and ``names``, and can be given to any transform.
    """
    with naming_the_file(path):
        file = open_labels(path)
        array = file.array
    if file.scaled:
        file.array = _as_integers(array, None, str(path))[0]
        file.dtype = file.array.dtype
    return file


def write_labels(path: StrPath, labels: Any, *, like: LabelFile | StrPath | None = None) -> None:
    """Write labels as true integers, atomically, with the geometry and palette of the file that they are ``like``.

    If they are a remap of it, its palette, no-data value and segment names follow the classes or are dropped.
    """
    original = labels if like is None and isinstance(labels, LabelFile) else like
    if original is not None and not isinstance(original, LabelFile):
        original = read_labels(original)
    array, span = _as_integers(containers.as_numpy(labels), original, str(path))
    try:
        channels = axes.may_be_picture_with_channels(array.shape) and _format(path).module in ("pictures", "tiff")
        moves: dict[int, int] = {}
        if original is not None:
            same = array.shape == original.space
            colored = axes.adds_channels(array.shape, original.space)
            if not (same or colored or array.shape == original.shape) and original.affine is not None:
                raise LabelFileError(
                    f"the labels have shape {array.shape}, and the original's grid is {original.shape}"
                )
            channels = (original.channels and array.shape == original.shape) or colored or (channels and not same)
            moves = _moves(original, array) if same and not original.channels else {}
        order = "F" if array.flags.fnc else "C"
        write_file(
            Path(path),
            Output(array.shape, array.dtype, [((0,) * array.ndim, array)], order, channels, span, original, moves),
        )
    except LabelFileError as error:
        raise LabelFileError(f"cannot write {printable(path)}: {error}") from error.__cause__


@contextlib.contextmanager
def naming_the_file(path: StrPath) -> Iterator[None]:
    try:
        yield
    except LabelFileError as error:
        raise LabelFileError(f"cannot read {printable(path)}: {error}") from error.__cause__


def open_labels(path: StrPath) -> LabelFile:
    """Read only the header. Errors do not name the file."""
    module = _module(_format(path))
    try:
        if not os.path.isfile(path):
            raise LabelFileError("there is no such file")
        file: LabelFile = module.read(os.fspath(path))
    except Exception as error:  # each library has its own ways to fail on a damaged file
        raise unreadable(error) from error
    return file


def write_file(path: Path, output: Output, *, overwrite: bool = True, dry_run: bool = False) -> bool:
    format = _format(path)
    if format.rewrite_as:
        raise LabelFileError(f"{format.name} {format.why_not}: use {format.rewrite_as}")
    write = _module(format).write
    return write_atomically(path, lambda file: write(file, output, path.name.lower()), overwrite, dry_run)


def stored_dtype(span: tuple[int, int], like: LabelFile | None) -> DType:
    """The original's dtype where that is an integer that holds the labels, and else the narrowest."""
    return like.dtype if like and like.dtype.kind in "iu" and holds(like.dtype, *span) else smallest(*span)


def _as_integers(array: Array, like: LabelFile | None, name: str) -> tuple[Array, tuple[int, int]]:
    if not array.size or not array.ndim:
        raise LabelFileError(f"cannot write {printable(name)}: the labels have shape {array.shape}")
    if array.dtype.kind not in "iu":
        array = CastLabelDtype(array.dtype if array.dtype.kind == "f" else "uint8").apply(array, name=name)
    span = int(array.min()), int(array.max())
    own = like is None and array.dtype.kind in "iu" and array.itemsize <= 4
    return array.astype(array.dtype.newbyteorder("=") if own else stored_dtype(span, like), copy=False), span


def _moves(original: LabelFile, array: Array) -> dict[int, int]:
    """Where each of the original's values went, if the labels are a remap of it."""
    if np.may_share_memory(array, original.array) and os.path.isfile(original.filename):
        original = replace(original)  # it may have been remapped in place, so decode the file again
    pairs = (
        (start, np.stack([piece, array[tuple(slice(a, a + n) for a, n in zip(start, piece.shape, strict=True))]], -1))
        for start, piece in original.pieces()
    )
    found = take_census(pairs, channels=True).values
    found = found[np.isfinite(found[:, 0])]
    moves = {round(before): int(after) for before, after in found.tolist()}
    return moves if len(moves) == len(found) else {}


def _format(path: StrPath) -> Format:
    if (format := format_of(os.fspath(path))) is None:
        raise LabelFileError(f"its extension is none of {' '.join(FORMATS)}")
    return format


@functools.cache
def _module(format: Format) -> Any:
    try:
        return importlib.import_module(f"remaplabels.formats.{format.module}")
    except ModuleNotFoundError as error:
        raise LabelFileError(f"{format.name} needs {error.name}: {install_hint(format.module)}") from error
