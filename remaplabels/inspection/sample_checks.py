"""What shows only in a dataset's samples: fields that will not collate, and labels that do not fit their images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.formats import placement
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.text import counted

STACKING = "A worker stacks a batch into its first sample's dtype, which raises or silently changes values."


class Field(NamedTuple):
    """One array of a sample."""

    name: str  # which is the same in every sample
    where: str  # its sample, its name and its file, for a finding
    is_label: bool
    dtype: str
    axes: int
    channels: int | None  # None if it has no channel axis, or one that need not be alike in every sample


def varying(fields: Sequence[Field]) -> Iterator[Finding]:
    """The fields that differ in dtype or channels from those of the same name in most samples."""
    by_name: dict[str, list[Field]] = {}
    for field in fields:
        by_name.setdefault(field.name, []).append(field)
    for name, peers in by_name.items():
        yield from _odd_dtypes(name, peers)
        yield from _odd_layouts(name, peers)


def _odd_dtypes(name: str, peers: Sequence[Field]) -> Iterator[Finding]:
    cast = "cast it: casting the label will not help"
    if peers[0].is_label:
        cast = "end with CastLabelDtype()"
    advice = f"{STACKING}\nIt is the {name} that varies, so {cast}."
    [(usual, count)] = Counter(field.dtype for field in peers).most_common(1)
    for field in peers:
        if field.dtype != usual:
            detail = f"it is {field.dtype}, and {usual} in {counted(count, 'other')}"
            yield Finding(field.where, ERROR, "dtype_varies", detail, advice)


def _odd_layouts(name: str, peers: Sequence[Field]) -> Iterator[Finding]:
    advice = f"They cannot be stacked: give the {name} one channel count."
    [(usual, count)] = Counter((field.axes, field.channels) for field in peers).most_common(1)
    for field in peers:
        if (field.axes, field.channels) != usual:
            detail = f"it has {_layout(field.axes, field.channels)}, and {_layout(*usual)} in {counted(count, 'other')}"
            yield Finding(field.where, ERROR, "channels_vary", detail, advice)


def _layout(axes: int, channels: int | None) -> str:
    if channels is None:
        return f"{axes} axes"
    return f"{axes} axes with {counted(channels, 'channel')}"


def size_mismatch(where: str, spaces: Sequence[Shape], image: Shape) -> Finding | None:
    """One of a sample's labels must have its image's size. Others may be smaller, as for deep supervision."""
    sizes = [size for size in map(_long_axes, spaces) if len(size) > 1]
    if not sizes or any(_lies_in(size, image) for size in sizes):
        return None
    detail = f"its size is {sizes[0]}, and its image's shape is {image}"
    if _lies_in(sizes[0][::-1], image):
        advice = "It is transposed, as when MONAI reads one of them from a picture and another reader the other."
    else:
        advice = (
            "Unless the model's output is meant to have this size, give the label every resize, crop and pad that "
            "its image gets, with nearest-neighbour interpolation."
        )
    return Finding(where, ERROR, "geometry", detail, advice)


def place_mismatch(where: str, label: Array, image: Array, dims: int) -> Finding | None:
    """The first way in which the affines of a label and its image differ, after all transforms."""
    advice = "Their files disagree, or a step that flips, reorients or resamples was given only one of the two keys."
    for difference in placement.differences(label, image, dims):
        return Finding(where, ERROR, "geometry", f"{difference} in its image", advice)
    return None


def _long_axes(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _lies_in(size: Shape, image: Shape) -> bool:
    """Whether the image has this size. It may have its channels on one more axis, wherever that is."""
    lengths = _long_axes(image)
    if size == lengths[-len(size) :]:
        return True
    return any(size == lengths[:axis] + lengths[axis + 1 :] for axis in range(len(lengths)))
