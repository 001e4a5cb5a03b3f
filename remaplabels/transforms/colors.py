"""From colours to class indices and back."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from remaplabels.dtypes import UINT8, Array, smallest
from remaplabels.engine import axes
from remaplabels.engine.plan import COLOR_SHIFTS, Color, Merge, Plan, Rule, Split
from remaplabels.errors import LabelShapeError, UnknownLabelError
from remaplabels.transforms.arguments import choice, optional_whole, whole
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import opaque_values
from remaplabels.transforms.regions import spread
from remaplabels.transforms.values import target_range


@dataclass(frozen=True, eq=False, repr=False)
class RGBToClassIndex(LabelTransform):
    """Decode RGB or RGBA, first or last, into the narrowest integers that hold the indices.

    ``palette`` is a list of colours, ``{colour: index}`` or ``{index: colour}``, always in RGB; ``order`` is that
    of the label. ``unknown`` says what becomes of other colours: ``"error"``, ``"nearest"``, or an index.

    >>> RGBToClassIndex(["#000000", (255, 0, 0)])([[[0, 0, 0], [255, 0, 0]]] * 2).tolist()
    [[0, 1], [0, 1]]
    """

    palette: Any
    _: KW_ONLY
    channel_axis: int | None = None
    order: str = "rgb"
    unknown: str | int = "error"
    alpha: str = "error"
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        palette: dict[str, int] = {}
        for color, index in palette_entries(self.palette):
            if palette.setdefault(color, index) != index:
                raise ValueError(f"the palette gives {as_rgb(color)} to both class {palette[color]} and class {index}")
        return {
            "palette": palette,
            "channel_axis": optional_whole(self.channel_axis, "channel_axis"),
            "order": choice(str(self.order).lower(), "order", "rgb", "bgr"),
            "unknown": choice(self.unknown, "unknown", "error", "nearest", number=True),
            "alpha": choice(self.alpha, "alpha", "error", "ignore"),
        }

    def wants_colors(self, palette: Array) -> bool:
        return True

    def is_class(self, result: float) -> bool:
        return result in self.palette.values()

    def extend(self, plan: Plan) -> Plan:
        axis = required_color_axis(plan, self.channel_axis)
        step = 1 if self.order == "rgb" else -1
        colors: dict[Any, int] = {as_rgb(color)[::step]: index for color, index in self.palette.items()}
        fix = "Add it to the palette, or say where the rest go: unknown=255."
        rule = Rule(UnknownLabelError, "is not in the palette", fix, colors=colors)
        merge = Merge(axis, 3, COLOR_SHIFTS, opaque=opaque_values(plan, axis, self.alpha))
        plan = replace(plan.merged(merge), snaps=self.unknown == "nearest")
        mapping = {packed(color): index for color, index in colors.items()}
        return plan.remap(mapping, self.unknown, smallest(*target_range(mapping, self.unknown)), rule)


@dataclass(frozen=True, eq=False, repr=False)
class ClassIndexToRGB(LabelTransform):
    """Paint indices as uint8 RGB. The colours go last, or first in a channel-first host, or on ``channel_axis``.

    >>> ClassIndexToRGB({0: "#000000", 255: (9, 8, 7)})([0, 255]).tolist()
    [[0, 0, 0], [9, 8, 7]]
    """

    palette: Any
    _: KW_ONLY
    channel_axis: int | None = None
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        palette = {index: color for color, index in reversed(palette_entries(self.palette))}
        axis = optional_whole(self.channel_axis, "channel_axis")
        return {"palette": dict(sorted(palette.items())), "channel_axis": axis}

    def extend(self, plan: Plan) -> Plan:
        rule = Rule(UnknownLabelError, "has no colour in the palette", "Give the palette as {index: colour}, with it.")
        mapping = {index: packed(as_rgb(color)) for index, color in self.palette.items()}
        axis = axes.new_color_axis(plan.source_shape, plan.channels, self.channel_axis)
        return spread(plan.remap(mapping, "error", smallest(0, 2**24), rule), Split(COLOR_SHIFTS, 255), axis, UINT8)


def required_color_axis(plan: Plan, given: int | None) -> int:
    axis = axes.color_axis(plan.source_shape, plan.channels, given)
    if axis is None or plan.source_shape[axis] not in axes.COLOR_COUNTS:
        raise LabelShapeError(
            f"shape {plan.source_shape} has no axis of 3 or 4 colour channels where one is expected\n"
            "A mask of indices needs no decoding, and a palette image must be converted to RGB or passed as it is."
        )
    return axis


def palette_entries(palette: Any) -> list[tuple[str, int]]:
    """Each colour, as ``#rrggbb``, with its index."""
    if isinstance(palette, str) or not hasattr(palette, "__len__") or not len(palette):
        raise ValueError(f"the palette must be a list of colours or a dict, not {palette!r}")
    entries = []
    for place, (key, value) in enumerate(palette.items() if isinstance(palette, Mapping) else enumerate(palette)):
        if isinstance(key, tuple) or (isinstance(key, str) and key.startswith("#")):
            key, value = value, key
        elif isinstance(key, str) and not key.lstrip("-").isdecimal():
            key = place  # a class name
        entries.append(("#" + bytes(as_rgb(value)).hex(), whole(key, "a class index")))
    return entries


def as_rgb(color: Any) -> Color:
    try:
        if isinstance(color, str):  # a MONAI bundle rewrites "#" in a value to "::"
            red, green, blue = bytes.fromhex(re.sub(r"^(#|::)", "", color))
        else:
            red, green, blue = bytes([whole(part, "a channel") for part in color])
    except (TypeError, ValueError):
        raise ValueError(f"a colour must be three whole numbers in 0..255, or '#rrggbb', not {color!r}") from None
    return red, green, blue


def packed(color: Color) -> int:
    return sum(part << shift for part, shift in zip(color, COLOR_SHIFTS, strict=True))
