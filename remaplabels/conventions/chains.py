"""The steps that read what a convention stores, and those that write it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from remaplabels.catalog.legend import IGNORE, Label, Legend
from remaplabels.catalog.name_comparison import declared_names
from remaplabels.dtypes import smallest
from remaplabels.text import printable
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.colors import ClassIndexToRGB, packed
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.decode import DecodeLabels, RefuseLabels
from remaplabels.transforms.values import CastLabelDtype, RemapLabels

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike

    LabelDtype: TypeAlias = DTypeLike | torch.dtype

Unmapped = Literal["error", "ignore", "nearest"] | int
IGNORED_IN_REGIONS = (
    "It would be 0 in every region, and so be trained as background. To mask it out of the loss, use "
    "to_regions(valid_channel=True), or ignore_channel=True as nnU-Net does. "
    'If it is to be background, pass ignored="background".'
)


class ReadingOptions(TypedDict, total=False):
    """What every chain that reads stored labels takes. ``Convention`` explains each."""

    tolerance: float
    channel_axis: int | Literal["none"] | None
    order: Literal["rgb", "bgr"]
    alpha: Literal["error", "ignore"]


def code_of(label: Label) -> int:
    """A number for a label between two steps: its value, or its colour packed."""
    return packed(label.color or (0, 0, 0)) if label.value is None else label.value


def decoding(legend: Legend, result: Callable[[Label], int], **options: Any) -> DecodeLabels:
    """The step from each stored label to its ``result``."""
    colored = [label for label in legend.labels if legend.has_colors]
    return DecodeLabels(
        legend.name,
        values={value: result(label) for value, label in legend.by_value.items()},
        colors={f"#{bytes(label.color).hex()}": result(label) for label in colored if label.color},
        num_classes=legend.num_classes,
        stored=legend.stored,
        bits=legend.bits,
        binary=legend.binary,
        names=declared_names(legend),
        **options,
    )


def numbering(
    legend: Legend,
    numbers: Sequence[int],
    dtype: LabelDtype,
    *,
    ignore: int,
    can_ignore: bool,
    unmapped: Unmapped,
    reading: ReadingOptions,
) -> Compose:
    """Stored labels to the number of their class, and ignored ones to ``ignore``.

    Unless ``can_ignore`` or ``unmapped`` says that the caller expects ignored pixels, a file's no-data is an error.
    """
    decode = decoding(
        legend,
        lambda label: ignore if label.train_id is None else numbers[label.train_id],
        unmapped=ignore if unmapped == IGNORE else unmapped,
        no_data=ignore if can_ignore or unmapped == IGNORE else None,
        **reading,
    )
    cast = CastLabelDtype(dtype)
    if legend.ignore_index is not None or unmapped == IGNORE or ignore in numbers:
        cast(ignore)  # an ignore value that the dtype cannot hold is a mistake in the arguments
    return Compose([decode, cast])


def decoding_for_regions(legend: Legend, ignore: int | None, reading: ReadingOptions) -> list[LabelTransform]:
    """The steps to the values that regions are made of. Ignored labels become ``ignore``, or without it an error."""
    if ignore is not None:
        return [
            decoding(
                legend, lambda label: ignore if label.train_id is None else code_of(label), no_data=ignore, **reading
            )
        ]
    steps: list[LabelTransform] = [decoding(legend, code_of, **reading)]
    refused = {code_of(label): IGNORED_IN_REGIONS for label in legend.labels if label.train_id is None}
    if refused:
        steps.append(RefuseLabels(f"is ignored by {printable(legend.name)}", refused))
    return steps


def encoding(legend: Legend, targets: Mapping[int, Label], refused: Mapping[int, str]) -> list[LabelTransform]:
    """The steps from numbers to stored labels. ``refused`` has the reason for each number that has no label."""
    steps: list[LabelTransform] = []
    if refused:
        steps.append(RefuseLabels(f"has no counterpart in {printable(legend.name)}", refused))
    if legend.stored == "rgb":
        colors = {code: label.color for code, label in targets.items()}
        never_painted = dict.fromkeys(refused, (0, 0, 0))  # but a palette may not be empty
        return [*steps, ClassIndexToRGB(colors or never_painted)]
    values = {code: code_of(label) for code, label in targets.items()}
    dtype = smallest(min(0, *values.values(), *legend.by_value), max(0, *values.values(), *legend.by_value))
    return [*steps, RemapLabels(values, unmapped="error"), CastLabelDtype(dtype)]
