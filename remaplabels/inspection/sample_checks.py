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
    where: str
    is_label: bool
    dtype: str
    axes: int
    channels: int | None


def varying(fields: Sequence[Field]) -> Iterator[Finding]:
    by_name: dict[str, list[Field]] = {}
    for field in fields:
        by_name.setdefault(field.name, []).append(field)
    for name, alike in by_name.items():
        cast = "end with CastLabelDtype()" if alike[0].is_label else "cast it: casting the label will not help"
        advice = f"{STACKING}\nIt is the {name} that varies, so {cast}."
        yield from _odd_ones(alike, [field.dtype for field in alike], "dtype_varies", "is", advice)
        advice = f"They cannot be stacked: give the {name} one channel count."
        yield from _odd_ones(alike, list(map(_layout, alike)), "channels_vary", "has", advice)


def _layout(field: Field) -> str:
    if field.channels is None:
        return f"{field.axes} axes"
    return f"{field.axes} axes with {counted(field.channels, 'channel')}"


def _odd_ones(fields: Sequence[Field], traits: Sequence[str], kind: str, verb: str, advice: str) -> Iterator[Finding]:
    norm, count = Counter(traits).most_common(1)[0]
    for field, trait in zip(fields, traits, strict=True):
        if trait != norm:
            detail = f"it {verb} {trait}, and {norm} in {counted(count, 'other')}"
            yield Finding(field.where, ERROR, kind, detail, advice)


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
    """From their affines, after all transforms."""
    detail = next(placement.differences(label, image, min(dims, 3)), None)
    if detail is None:
        return None
    advice = "Their files disagree, or a step that flips, reorients or resamples was given only one of the two keys."
    return Finding(where, ERROR, "geometry", f"{detail} in its image", advice)


def _long_axes(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _lies_in(size: Shape, image: Shape) -> bool:
    """The image may have its channels on one more axis, wherever that is."""
    lengths = _long_axes(image)
    without_one = [lengths[:axis] + lengths[axis + 1 :] for axis in range(len(lengths))]
    return size in (lengths, lengths[-len(size) :], *without_one)
