"""Why a target has not the shape that its loss needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from remaplabels.errors import LabelShapeError

Shape = Sequence[int]
COLOR_CHANNELS = {3: "three", 4: "four"}


class OtherForm(NamedTuple):
    """What to tell someone who gave one-hot channels for indices, or indices for channels."""

    classes: int
    advice: str


def holds_the_same_pixels(shape: Shape, wanted: Shape) -> bool:
    """Whether a loss that reshapes its target would pair each pixel with its own prediction."""
    if math.prod(shape) != math.prod(wanted):
        return False
    return _long(shape) == _long(wanted) or sorted(_long(shape)) != sorted(_long(wanted))


def wrong_shape(shape: Shape, wanted: Shape, other: OtherForm | None) -> LabelShapeError:
    advice = _advice(shape, wanted, other)
    return LabelShapeError(f"the target has shape {list(shape)}, and the loss needs {list(wanted)}\n{advice}")


def _advice(shape: Shape, wanted: Shape, other: OtherForm | None) -> str:
    if _long(shape) == _long(wanted):
        if len(shape) > len(wanted):
            return "Remove its channel axis: target.squeeze(1), or SqueezeLabelChannel() in the dataset."
        if len(shape) < len(wanted):
            return "Give it a channel axis: target.unsqueeze(1), or AddLabelChannel() in the dataset."
        return "Its channel axis is in another place: move it with target.movedim."

    extra, missing = _extra_axis(shape, wanted), _extra_axis(wanted, shape)
    lines = []
    if extra in COLOR_CHANNELS:
        lines.append(
            f"It looks as if your masks have {COLOR_CHANNELS[extra]} channels. For black and white, use "
            'get_convention("binary255").to_train(); for colours, RGBToClassIndex(palette).'
        )
    if other is not None and other.classes in (extra, missing):
        lines.append(other.advice)
    if lines:
        return "\n".join(lines)

    if sorted(shape) == sorted(wanted):
        if list(wanted) == [shape[0], shape[-1], *shape[1:-1]] and len(shape) > 3:
            return "Its channels are last: put them on axis 1 with target.movedim(-1, 1)."
        return "Its axes are transposed, as when MONAI reads a PNG and another reader its image."
    if list(shape[:1]) != list(wanted[:1]):
        return "Its first axis must count the same samples as the output's."
    if extra or missing or (len(shape) == len(wanted) > 3 and list(shape[2:]) == list(wanted[2:])):
        return "Its channels are not those of the output: compare the model's class count with the dataset's."
    return "Resize the output or, with nearest-neighbour interpolation, the label."


def _long(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]


def _extra_axis(shape: Shape, other: Shape) -> int | None:
    """The length of the one axis that the other shape lacks."""
    lengths = _long(shape)
    for axis, length in enumerate(lengths):
        if lengths[:axis] + lengths[axis + 1 :] == _long(other):
            return length
    return None
