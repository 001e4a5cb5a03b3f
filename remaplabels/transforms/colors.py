"""From colours to class indices and back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, cast

from remaplabels.dtypes import UINT8, Array, smallest
from remaplabels.engine import axes
from remaplabels.engine.axes import RGB
from remaplabels.engine.plan import COLOR_MASK, COLOR_SHIFTS, Color, Merge, Plan, Rule, Split
from remaplabels.errors import LabelShapeError, UnknownLabelError
from remaplabels.transforms.arguments import choice, choice_or_label, optional_whole, whole
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import opaque_values
from remaplabels.transforms.regions import spread
from remaplabels.transforms.values import result_range

ColorLike: TypeAlias = str | Sequence[int]  # "#rrggbb", or red, green and blue
# A list of colours, {colour: index}, {index: colour} or {class name: colour}.
Palette: TypeAlias = Sequence[ColorLike] | Mapping[Any, ColorLike | int] | Array

PACKED_COLORS = 2**24  # how many there are, at a byte for each channel


@dataclass(frozen=True, eq=False, repr=False)
class RGBToClassIndex(LabelTransform):
    """Turn the colours of an RGB or RGBA mask into class indices.

    The result has the narrowest integer dtype that holds the indices, which is uint8 for up to 256 classes. The
    channel axis goes, except that in MONAI and TorchIO it stays with length 1.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> mask = np.array([[(0, 0, 0), (255, 0, 0)]] * 2, np.uint8)
    >>> rl.RGBToClassIndex(["#000000", (255, 0, 0)])(mask)
    array([[0, 1], [0, 1]], dtype=uint8)

    The palette is always in RGB. For a mask that was read with OpenCV, say that the mask is not:

    >>> rl.RGBToClassIndex(["#000000", (255, 0, 0)], order="bgr")(mask[..., ::-1]).tolist()
    [[0, 1], [0, 1]]

    Args:
        palette: A list of colours in class order, ``{colour: index}``, ``{index: colour}``, or ``{name: colour}`` in
            class order. A colour is ``(red, green, blue)`` or ``"#rrggbb"``.
        channel_axis: Where the label keeps its channels. By default it is the axis of length 3 or 4 that is first or
            last, or second in a batch.
        order: The order of the label's channels.
        unknown: What becomes of a colour that the palette lacks: ``"error"``, the class of the ``"nearest"`` colour,
            or an index to give it.
        alpha: A fourth channel must be opaque, unless this is ``"ignore"``.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If the palette is empty, holds what is no colour, or gives one colour to two classes, or an option
            is none of its choices.
        UnknownLabelError: In a call with ``unknown="error"``, if the palette lacks a colour.
        LabelShapeError: In a call, if no one axis holds the colours, or a pixel is not opaque.
    """

    palette: Palette
    _: KW_ONLY
    channel_axis: int | None = None
    order: Literal["rgb", "bgr"] = "rgb"
    unknown: Literal["error", "nearest"] | int = "error"
    alpha: Literal["error", "ignore"] = "error"
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        index_of: dict[str, int] = {}
        for color, index in _palette_entries(self.palette):
            first_index = index_of.setdefault(color, index)
            if first_index != index:
                raise ValueError(f"the palette gives {as_rgb(color)} to both class {first_index} and class {index}")
        return {
            "palette": index_of,
            "channel_axis": optional_whole(self.channel_axis, "channel_axis"),
            "order": checked_order(self.order),
            "unknown": choice_or_label(self.unknown, "unknown", "error", "nearest"),
            "alpha": choice(self.alpha, "alpha", "error", "ignore"),
        }

    @property
    def _index_of(self) -> dict[str, int]:
        """The palette as ``check_arguments`` left it: the index of each ``#rrggbb``."""
        return cast("dict[str, int]", self.palette)

    def wants_colors(self, palette: Array) -> bool:
        return True

    def is_class(self, result: float) -> bool:
        return result in self._index_of.values()

    def extend(self, plan: Plan) -> Plan:
        axis = required_color_axis(plan, self.channel_axis)
        merge = Merge(axis, RGB, shifts=COLOR_SHIFTS, opaque=opaque_values(plan, axis, self.alpha))
        plan = replace(plan.merged(merge), snaps=self.unknown == "nearest")

        colors = {self._as_stored(color): index for color, index in self._index_of.items()}
        mapping = {packed(color): index for color, index in colors.items()}
        fix = "Add it to the palette, or say where the rest go: unknown=255."
        rule = Rule(UnknownLabelError, "is not in the palette", fix, colors=colors)
        return plan.remap(mapping, self.unknown, smallest(*result_range(mapping, self.unknown)), rule)

    def _as_stored(self, color: str) -> Color:
        """A colour of the palette, with its channels in the label's order."""
        red, green, blue = as_rgb(color)
        if self.order == "bgr":
            return blue, green, red
        return red, green, blue


@dataclass(frozen=True, eq=False, repr=False)
class ClassIndexToRGB(LabelTransform):
    """Paint class indices in their colours. The result is uint8, with a new axis for red, green and blue.

    >>> import remaplabels as rl
    >>> rl.ClassIndexToRGB({0: "#000000", 255: (9, 8, 7)})([0, 255])
    array([[0, 0, 0], [9, 8, 7]], dtype=uint8)

    Args:
        palette: The colours, in any form that ``RGBToClassIndex`` takes. An index that has several is painted in the
            first.
        channel_axis: Where the new axis goes. By default it goes last, but takes the place of the single channel in
            MONAI, TorchIO and a ``LabelModule``.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If the palette is empty, or holds what is no colour.
        UnknownLabelError: In a call, if an index has no colour. The ignore value needs one too.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    palette: Palette
    _: KW_ONLY
    channel_axis: int | None = None
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        color_of: dict[int, str] = {}
        for color, index in _palette_entries(self.palette):
            color_of.setdefault(index, color)
        return {
            "palette": dict(sorted(color_of.items())),
            "channel_axis": optional_whole(self.channel_axis, "channel_axis"),
        }

    def extend(self, plan: Plan) -> Plan:
        color_of = cast("dict[int, str]", self.palette)  # as check_arguments left it
        mapping = {index: packed(as_rgb(color)) for index, color in color_of.items()}
        rule = Rule(UnknownLabelError, "has no colour in the palette", "Give the palette as {index: colour}, with it.")
        axis = axes.new_color_axis(plan.source_shape, plan.channels, self.channel_axis)
        to_packed_colors = plan.remap(mapping, "error", smallest(0, PACKED_COLORS), rule)
        return spread(to_packed_colors, Split(COLOR_SHIFTS, mask=COLOR_MASK), axis, UINT8)


def checked_order(order: object) -> str:
    """Read the order of a colour's channels, in any letter case."""
    return choice(str(order).lower(), "order", "rgb", "bgr")


def required_color_axis(plan: Plan, given: int | None) -> int:
    """The axis of the colour channels, which the label must have."""
    axis = axes.color_axis(plan.source_shape, plan.channels, given)
    if axis is None or plan.source_shape[axis] not in axes.COLOR_COUNTS:
        raise LabelShapeError(
            f"shape {plan.source_shape} has no axis of 3 or 4 colour channels where one is expected\n"
            "A mask of indices needs no decoding, and a palette image must be converted to RGB or passed as it is."
        )
    return axis


class _PaletteEntry(NamedTuple):
    color: str  # as "#rrggbb"
    class_index: int


def _palette_entries(palette: Palette) -> list[_PaletteEntry]:
    """Read a palette in any of its forms."""
    if isinstance(palette, str) or not hasattr(palette, "__len__") or not len(palette):
        raise ValueError(f"the palette must be a list of colours or a dict, not {palette!r}")
    pairs: Iterable[tuple[object, object]]
    if isinstance(palette, Mapping):
        pairs = palette.items()
    else:
        pairs = enumerate(palette)

    entries = []
    for place, (key, value) in enumerate(pairs):
        if _is_color(key):
            entries.append(_palette_entry(color=key, index=value))
        elif _is_class_name(key):
            entries.append(_palette_entry(color=value, index=place))
        else:
            entries.append(_palette_entry(color=value, index=key))
    return entries


def _palette_entry(color: object, index: object) -> _PaletteEntry:
    return _PaletteEntry("#" + bytes(as_rgb(color)).hex(), whole(index, "a class index"))


def _is_color(key: object) -> bool:
    if isinstance(key, str):
        return key.startswith("#")
    return isinstance(key, tuple)


def _is_class_name(key: object) -> bool:
    """Whether it is a string, other than an index that JSON has made one."""
    return isinstance(key, str) and not key.lstrip("-").isdecimal()


def as_rgb(color: Any) -> Color:
    """Read ``"#rrggbb"`` or three numbers, and raise for anything else."""
    try:
        if isinstance(color, str):  # a MONAI bundle rewrites "#" in a value to "::"
            red, green, blue = bytes.fromhex(re.sub(r"^(#|::)", "", color))
        else:
            red, green, blue = bytes([whole(part, "a channel") for part in color])
    except (TypeError, ValueError):
        raise ValueError(f"a colour must be three whole numbers in 0..255, or '#rrggbb', not {color!r}") from None
    return red, green, blue


def packed(color: Color) -> int:
    """A colour as the one number that a plan reads its channels as."""
    return sum(part << shift for part, shift in zip(color, COLOR_SHIFTS, strict=True))
