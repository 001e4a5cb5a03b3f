"""Explaining why a target does not have the shape that its loss needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from remaplabels.errors import LabelShapeError

Shape = Sequence[int]
COLOR_CHANNELS = {3: "three", 4: "four"}  # RGB and RGBA, with the word that a message uses


class OtherForm(NamedTuple):
    """What to tell someone who gave one-hot channels for indices, or indices for channels."""

    classes: int  # the length of the axis that such a target has too many, or too few
    advice: str


def holds_the_same_pixels(shape: Shape, expected: Shape) -> bool:
    """Whether a loss that reshapes its target would pair each pixel with its own prediction."""
    if math.prod(shape) != math.prod(expected):
        return False
    lengths = _squeezed(shape)
    expected_lengths = _squeezed(expected)
    is_transposed = lengths != expected_lengths and sorted(lengths) == sorted(expected_lengths)
    return not is_transposed


def wrong_shape(shape: Shape, expected: Shape, other_form: OtherForm | None) -> LabelShapeError:
    """The error that gives both shapes, and the likeliest fix."""
    advice = _advice(list(shape), list(expected), other_form)
    return LabelShapeError(f"the target has shape {list(shape)}, and the loss needs {list(expected)}\n{advice}")


def _advice(shape: list[int], expected: list[int], other_form: OtherForm | None) -> str:
    if _squeezed(shape) == _squeezed(expected):
        return _advice_on_single_channel(shape, expected)

    extra_axis = _length_of_extra_axis(shape, expected)
    missing_axis = _length_of_extra_axis(expected, shape)
    lines = []
    if extra_axis in COLOR_CHANNELS:
        lines.append(
            f"It looks as if your masks have {COLOR_CHANNELS[extra_axis]} channels. For black and white, use "
            'get_convention("binary255").to_train(); for colours, RGBToClassIndex(palette).'
        )
    if other_form is not None and other_form.classes in (extra_axis, missing_axis):
        lines.append(other_form.advice)
    if lines:
        return "\n".join(lines)

    if sorted(shape) == sorted(expected):
        return _advice_on_axis_order(shape, expected)
    if shape[:1] != expected[:1]:
        return "Its first axis must count the same samples as the output's."
    has_same_space = _may_have_channels(shape) and shape[2:] == expected[2:]
    if extra_axis or missing_axis or has_same_space:
        return "Its channels are not those of the output: compare the model's class count with the dataset's."
    return "Resize the output or, with nearest-neighbour interpolation, the label."


def _advice_on_single_channel(shape: list[int], expected: list[int]) -> str:
    """The shapes differ only in axes of length 1."""
    if len(shape) > len(expected):
        return "Remove its channel axis: target.squeeze(1), or SqueezeLabelChannel() in the dataset."
    if len(shape) < len(expected):
        return "Give it a channel axis: target.unsqueeze(1), or AddLabelChannel() in the dataset."
    return "Its channel axis is in another place: move it with target.movedim."


def _advice_on_axis_order(shape: list[int], expected: list[int]) -> str:
    """The shapes have the same lengths, in another order."""
    if _may_have_channels(shape):
        samples, *space, channels = shape
        if expected == [samples, channels, *space]:
            return "Its channels are last: put them on axis 1 with target.movedim(-1, 1)."
    return "Its axes are transposed, as when MONAI reads a PNG and another reader its image."


def _may_have_channels(shape: Shape) -> bool:
    """Whether a batch has more axes than its samples, height and width."""
    return len(shape) > 3


def _squeezed(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]


def _length_of_extra_axis(shape: Shape, other: Shape) -> int | None:
    """The length of the one axis that the other shape lacks, or None if they differ in some other way."""
    lengths = _squeezed(shape)
    for axis, length in enumerate(lengths):
        if lengths[:axis] + lengths[axis + 1 :] == _squeezed(other):
            return length
    return None
