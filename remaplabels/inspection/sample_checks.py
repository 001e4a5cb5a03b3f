"""What shows only in a dataset's samples: fields that will not collate, and labels that do not fit their images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remaplabels.engine.axes import Shape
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
        advice = "Give the label every resize, crop and pad that its image gets, with nearest-neighbour interpolation."
    return Finding(where, ERROR, "geometry", detail, advice)


def _long_axes(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _lies_in(size: Shape, image: Shape) -> bool:
    """The image may have channels or frames before or after its axes of space."""
    lengths = _long_axes(image)
    return any(lengths[start : start + len(size)] == size for start in range(len(lengths)))
