"""HDF5, through h5py. One of its datasets is the label."""

from __future__ import annotations

import functools
import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from remaplabels.engine.axes import looks_like_color_picture
from remaplabels.engine.blocks import PIECE, Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import refuse_if_huge
from remaplabels.formats.keys import choose_key, key_to_write
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output

# HDF5 has no standard attributes, so only their names say what they are about.
ABOUT_PLACE = re.compile(r"spacing|affine|origin|resolution|direction|offset|(element|voxel|pixel)_?size", re.I)
ABOUT_VALUES = re.compile(r"class|label|names|colou?r|palette|lut|flag|fill|no_?data|ignore|(?<![a-z])(min|max)", re.I)


def read(path: str, key: str | None) -> LabelFile:
    with h5py.File(path, "r") as container:
        key = choose_key(list(_datasets(container)), None if key is None else key.strip("/"))
        dataset = container[key]
        if dataset.is_virtual or dataset.external:
            raise LabelFileError(f"the pixels of {key!r} are in other files: save them in this one")
        shape, dtype = dataset.shape or (), dataset.dtype
        names = {value: name for name, value in (h5py.check_enum_dtype(dtype) or {}).items()}
    decode = functools.partial(_decode, path, key)
    channels = looks_like_color_picture(shape)
    return LabelFile(path, "HDF5", shape, dtype.str, decode, streams=True, channels=channels, names=names, key=key)


def _decode(path: str, key: str, at_once: bool) -> Iterator[Piece]:
    with h5py.File(path, "r") as container:
        dataset = container[key]
        slice_size = math.prod(dataset.shape[1:])
        chunk = dataset.chunks[0] if dataset.chunks else 1  # so that none is inflated twice
        step = len(dataset) if at_once else chunk * math.ceil(PIECE / (chunk * slice_size))
        refuse_if_huge(min(step, len(dataset)) * slice_size * dataset.dtype.itemsize)
        for first in range(0, len(dataset), step):
            yield (first, *[0] * (dataset.ndim - 1)), dataset[first : first + step].view(dataset.dtype.str)


def contents(file: LabelFile) -> Contents:
    with h5py.File(file.filename, "r") as container:
        found = {f"its array {name!r}": Weight.OTHER for name in _datasets(container) if name != file.key}
        for owner, attributes in ("its", container.attrs), ("its label's", container[file.key].attrs):
            for name in attributes:
                found[f"{owner} attribute {name!r}"] = Weight.PLACE if ABOUT_PLACE.search(name) else Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    """Into a copy of the original, so that all else stays, whatever it is."""
    source = output.archive("HDF5")
    if source is not None:
        shutil.copyfile(source, path)
    with h5py.File(path, "a") as container:
        key = key_to_write(output, list(_datasets(container)))
        old = container.get(key)
        if old is not None and _can_hold(old, output):
            old[...] = output.array
        else:
            attributes = {} if old is None else dict(old.attrs)
            container.pop(key, None)
            dataset = container.create_dataset(key, data=output.array, compression="gzip", track_times=False)
            dataset.attrs.update(attributes)
        if output.remapped and old is not None:
            for attributes in container.attrs, container[key].attrs:
                for name in list(attributes):
                    if ABOUT_VALUES.search(name) and not ABOUT_PLACE.search(name):
                        del attributes[name]


def _can_hold(dataset: Any, output: Output) -> bool:
    names_are_stale = output.remapped and h5py.check_enum_dtype(dataset.dtype) is not None
    alike = dataset.shape == output.shape and dataset.dtype.newbyteorder("=") == output.dtype
    return bool(alike and not names_are_stale and dataset.scaleoffset is None)


def _datasets(container: Any) -> Iterator[str]:
    """Links to other files are not followed."""
    names: list[str] = []
    container.visit(names.append)
    return (name for name in names if isinstance(container[name], h5py.Dataset))
