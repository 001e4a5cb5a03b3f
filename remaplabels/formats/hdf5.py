"""HDF5, through h5py. One of its datasets is the label."""

from __future__ import annotations

import functools
import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from remaplabels.engine.axes import looks_like_color_picture
from remaplabels.engine.blocks import PIECE, Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.array_choice import choose_key, key_to_write
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import refuse_if_huge
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output

# HDF5 has no standard attributes, so only their names say what they are about.
ABOUT_PLACE = re.compile(r"spacing|affine|origin|resolution|direction|offset|(element|voxel|pixel)_?size", re.I)
FILL_VALUE = "_FillValue"  # netCDF's mark of no-data


def read(path: str, key: str | None) -> LabelFile:
    with h5py.File(path, "r") as container:
        dims = {name: container[name].ndim for name in _datasets(container)}
        if key is not None and _is_own_dataset(container, key):  # It may be a link, which the listing leaves out.
            dims[key] = container[key].ndim
        key = choose_key(dims, key)
        dataset = container[key]
        if dataset.is_virtual or dataset.external:
            raise LabelFileError(f"the pixels of {key!r} are in other files: save them in this one")
        shape = dataset.shape or ()  # An empty dataset has None.
        dtype = dataset.dtype
        nodata = _fill_value(dataset)
    members = h5py.check_enum_dtype(dtype) or {}
    return LabelFile(
        filename=path,
        format="HDF5",
        shape=shape,
        dtype=dtype.str,
        decode=functools.partial(_decode, path, key),
        streams=True,
        channels=looks_like_color_picture(shape),
        names={value: name for name, value in members.items()},
        key=key,
        nodata=nodata,
        nan_is_no_data=nodata is not None and math.isnan(nodata),
    )


def _fill_value(dataset: h5py.Dataset) -> float | None:
    fill = np.ravel(dataset.attrs.get(FILL_VALUE, []))
    if fill.size != 1 or fill.dtype.kind not in "iuf":
        return None
    return float(fill[0])


def _decode(path: str, key: str, at_once: bool) -> Iterator[Piece]:
    with h5py.File(path, "r") as container:
        dataset = container[key]
        slice_size = math.prod(dataset.shape[1:])
        if at_once:
            step = len(dataset)
        elif dataset.chunks:  # A piece is made of whole chunks, so that none is inflated twice.
            chunk_length = dataset.chunks[0]
            step = chunk_length * math.ceil(PIECE / (chunk_length * slice_size))
        else:
            step = math.ceil(PIECE / slice_size)
        refuse_if_huge(min(step, len(dataset)) * slice_size * dataset.dtype.itemsize)
        other_axes = (0,) * (dataset.ndim - 1)
        for first in range(0, len(dataset), step):
            yield (first, *other_axes), dataset[first : first + step].view(dataset.dtype.str)


def contents(file: LabelFile) -> Contents:
    with h5py.File(file.filename, "r") as container:
        found = {f"its array {name!r}": Weight.OTHER for name in _datasets(container) if name != file.key}
        found.update(_contents_of_attributes("its", container.attrs))
        found.update(_contents_of_attributes("its label's", container[file.key].attrs))
    return found


def _contents_of_attributes(whose: str, attributes: h5py.AttributeManager) -> Contents:
    found = {}
    for name in attributes.keys() - {FILL_VALUE}:
        weight = Weight.OTHER
        if ABOUT_PLACE.search(name):
            weight = Weight.PLACE
        found[f"{whose} attribute {name!r}"] = weight
    return found


def write(path: Path, output: Output) -> str:
    """Write into a copy of the original, so that all else stays, whatever it is. Return the label's key."""
    source = output.archive("HDF5")
    if source is not None:
        shutil.copyfile(source, path)
    with h5py.File(path, "a") as container:
        key = key_to_write(output, list(_datasets(container)))
        _write_pixels(container, key, output)
        if output.like is not None and output.like.format == "HDF5":
            _copy_place(output.like, container[key])
        if output.is_remap and output.remapped:
            _follow_the_remap(container, key, output)
    return key


def _write_pixels(container: h5py.File, key: str, output: Output) -> None:
    """Fill the dataset that is there if it can hold them. Otherwise a new one takes over its attributes."""
    attributes = {}
    old = container.get(key)
    if old is not None:
        if not _is_own_dataset(container, key):
            raise LabelFileError(f"{key!r} in it is a group, or a link to another file: choose another key=")
        if _can_hold(old, output):
            old[...] = output.array
            return
        attributes = dict(old.attrs)
    container.pop(key, None)
    dataset = container.create_dataset(key, data=output.array, compression="gzip", track_times=False)
    dataset.attrs.update(attributes)


def _copy_place(like: LabelFile, dataset: h5py.Dataset) -> None:
    with h5py.File(like.filename, "r") as container:
        for old, new in (container, dataset.file), (container[like.key], dataset):
            new.attrs.update({name: value for name, value in old.attrs.items() if ABOUT_PLACE.search(name)})


def _follow_the_remap(container: h5py.File, key: str, output: Output) -> None:
    """Drop the attributes that may describe the old values, and bring the no-data value up to date."""
    for attributes in container.attrs, container[key].attrs:
        for name, value in list(attributes.items()):
            if ABOUT_PLACE.search(name):
                continue
            is_list_of_names = np.ndim(value) > 0 and np.asarray(value).dtype.kind in "OSU"
            if is_list_of_names or may_describe_values(name, str(value)):
                del attributes[name]
    container[key].attrs.pop(FILL_VALUE, None)
    if output.nodata is not None:
        container[key].attrs[FILL_VALUE] = np.array(output.nodata, output.dtype)


def _is_own_dataset(container: h5py.File, key: str) -> bool:
    is_external = isinstance(container.get(key, getlink=True), h5py.ExternalLink)
    return not is_external and isinstance(container.get(key), h5py.Dataset)


def _can_hold(dataset: h5py.Dataset, output: Output) -> bool:
    names_are_stale = output.remapped and h5py.check_enum_dtype(dataset.dtype) is not None
    is_alike = dataset.shape == output.shape and dataset.dtype.newbyteorder("=") == output.dtype
    may_lose_bits = dataset.scaleoffset is not None
    return bool(is_alike and not names_are_stale and not may_lose_bits)


def _datasets(container: h5py.File) -> Iterator[str]:
    """The names of its datasets. Links to other files are not followed."""
    names: list[str] = []
    container.visit(names.append)
    return (name for name in names if isinstance(container[name], h5py.Dataset))
