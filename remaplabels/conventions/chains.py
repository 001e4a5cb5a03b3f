"""The steps that read a dataset's stored values, and those that write them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

from remaplabels.catalog.legend import BACKGROUND, BLACK, Label, Legend, default_ignore_for
from remaplabels.catalog.name_comparison import BACKGROUND_NAMES, declared_names, name_key
from remaplabels.dtypes import smallest
from remaplabels.errors import ConventionError
from remaplabels.text import listed, printable
from remaplabels.transforms.arguments import classes_and_ignore
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.colors import ClassIndexToRGB, packed
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.decode import DecodeLabels, RefuseLabels
from remaplabels.transforms.values import AssertLabelRange, CastLabelDtype, RemapLabels

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike

IGNORED_IN_REGIONS = (
    "It would be 0 in every region, and so be trained as background. To mask it out of the loss, use "
    "to_regions(valid_channel=True), or ignore_channel=True as nnU-Net does. "
    'If it is to be background, pass ignored="background".'
)


class ReadingOptions(TypedDict, total=False):
    """The arguments of ``DecodeLabels`` that are the user's to choose. ``Convention.to_train`` explains each."""

    unmapped: Literal["error", "nearest"] | int
    tolerance: float
    channel_axis: int | Literal["none"] | None
    order: Literal["rgb", "bgr"]
    alpha: Literal["error", "ignore"]


def code_of(label: Label) -> int:
    """Give the number that stands for a label between two steps: its value, or else its colour packed into one."""
    if label.value is not None:
        return label.value
    return packed(label.color or BLACK)


def checked_ignore(ignore_index: int | None, num_classes: int) -> int:
    """Give the user's ``ignore_index`` once it is known to be no class, or else the default."""
    _, ignore = classes_and_ignore(num_classes, ignore_index)
    if ignore is None:
        return default_ignore_for(num_classes)
    return ignore


def decode_step(
    legend: Legend, result_of: Callable[[Label], int], options: ReadingOptions, *, no_data: int | None
) -> DecodeLabels:
    """Make the step from each stored value or colour to the result for its label.

    ``no_data`` is the result for a file's no-data. If that is None, no-data is an error.
    """
    colors = {}
    if legend.has_colors:
        colors = {f"#{bytes(label.color).hex()}": result_of(label) for label in legend.labels if label.color}
    return DecodeLabels(
        legend.name,
        values={value: result_of(label) for value, label in legend.by_value.items()},
        colors=colors,
        num_classes=legend.num_classes,
        stored=legend.stored,
        bits=legend.bits,
        binary=legend.binary,
        no_data=no_data,
        names=declared_names(legend),
        **options,
    )


def chain_to_numbers(
    legend: Legend,
    numbers: Sequence[int],
    dtype: DTypeLike | torch.dtype,
    options: ReadingOptions,
    *,
    unmapped: Literal["error", "ignore", "nearest"] | int,
    ignore: int,
    expects_ignored: bool,
) -> Compose:
    """Make the chain from stored values to a number for each class.

    Args:
        legend: What the stored values mean.
        numbers: The result for each of its classes.
        dtype: The dtype of the result.
        options: How to read the stored values.
        unmapped: What becomes of a value that is not declared.
        ignore: The result for ignored labels.
        expects_ignored: Whether the caller's loss is known to take ``ignore``. Unless this or ``unmapped`` says that
            it does, a file's no-data is an error.
    """

    def number_of(label: Label) -> int:
        if label.train_id is None:
            return ignore
        return numbers[label.train_id]

    options = options.copy()
    if unmapped == "ignore":
        options["unmapped"] = ignore
    else:
        options["unmapped"] = unmapped
    no_data = None
    if expects_ignored or unmapped == "ignore":
        no_data = ignore
    decode = decode_step(legend, number_of, options, no_data=no_data)

    cast = CastLabelDtype(dtype)
    may_give_ignore = legend.ignore_index is not None or unmapped == "ignore" or ignore in numbers
    if may_give_ignore:
        cast(ignore)  # If the dtype cannot hold it, raise now and not at the first ignored pixel.
    return Compose([decode, cast])


def steps_before_regions(legend: Legend, options: ReadingOptions, *, ignore: int | None) -> list[LabelTransform]:
    """Make the steps to the values that regions are made of. Ignored labels become ``ignore``, or else an error."""

    def value_of(label: Label) -> int:
        if label.train_id is None and ignore is not None:
            return ignore
        return code_of(label)

    steps: list[LabelTransform] = [decode_step(legend, value_of, options, no_data=ignore)]
    if ignore is None:
        refused = {code_of(label): IGNORED_IN_REGIONS for label in legend.labels if label.train_id is None}
        if refused:
            steps.append(RefuseLabels(f"is ignored by {printable(legend.name)}", refused))
    return steps


def steps_to_stored(legend: Legend, written: Mapping[int, Label], refused: Mapping[int, str]) -> list[LabelTransform]:
    """Make the steps from numbers to what a dataset stores.

    ``written`` has the label to write for each number, and ``refused`` has the reason for each number that has none.
    """
    steps: list[LabelTransform] = []
    if refused:
        steps.append(RefuseLabels(f"has no counterpart in {printable(legend.name)}", refused))
    if legend.stored == "rgb":
        colors = {number: label.color or BLACK for number, label in written.items()}
        if not colors:
            colors = dict.fromkeys(refused, BLACK)  # These are never painted, but a palette may not be empty.
        return [*steps, ClassIndexToRGB(colors)]
    values = {number: code_of(label) for number, label in written.items()}
    must_fit = [0, *values.values(), *legend.by_value]
    dtype = smallest(min(must_fit), max(must_fit))
    return [*steps, RemapLabels(values, unmapped="error"), CastLabelDtype(dtype)]


def chain_from_indices(
    legend: Legend,
    written: Mapping[int, Label],
    refused: Mapping[int, str],
    *,
    num_classes: int,
    ignore_index: int | None,
) -> Compose:
    """Make the chain from class indices to what a dataset stores. It takes ``ignore_index`` if it has a label for that.

    Each index below ``num_classes`` is in ``written`` or in ``refused``, as ``steps_to_stored`` takes them.
    """
    ignore = None
    ignored_label = legend.written_for(None)
    if ignored_label is not None:
        ignore = checked_ignore(ignore_index, num_classes)
        written = {**written, ignore: ignored_label}
    check = AssertLabelRange(num_classes, ignore_index=ignore)
    return Compose([check, *steps_to_stored(legend, written, refused)])


def label_for_class(legend: Legend, index: int) -> Label | None:
    """Find the label to write for a class, if the legend settles that."""
    label = legend.written_for(index)
    if label is None and legend.class_names[index] == BACKGROUND:
        return legend.written_for(None)  # A dataset without a background says "none of these" by ignoring.
    return label


def labels_for_classes(legend: Legend) -> dict[int, Label]:
    """Find the label to write for every class, and raise if one is not settled."""
    written = {}
    for index, name in enumerate(legend.class_names):
        label = label_for_class(legend, index)
        if label is None:
            members = listed([member.name for member in legend.members(index)])
            problem = f"no label for {name!r}"
            if members:
                problem = f"several labels for {name!r} ({members})"
            raise ConventionError(
                f"{legend.name} has {problem}: say which to write in 'back', or use merge(), which writes the first"
            )
        written[index] = label
    return written


def value_outside_regions(legend: Legend) -> int:
    """The stored value of a pixel that is in no region: the background's, or else that of a label in none."""
    in_regions: set[int] = set().union(*legend.regions.values())
    backgrounds = [label for label in legend.labels if name_key(label.name) in BACKGROUND_NAMES]
    candidates = [legend.named(BACKGROUND), *backgrounds]
    for label in legend.by_value.get(0), legend.written_for(0):
        if label is not None and label.value not in in_regions:
            candidates.append(label)
    for label in candidates:
        if label is not None and label.value is not None:
            return label.value
    return 0


def value_to_paint(legend: Legend, value: int) -> int:
    """Give the value to write in place of this one.

    After ``merge``, a class has several labels of one name. Only the first of those is written.
    """
    label = legend.by_value.get(value)
    if label is None:
        return value
    first = legend.named(label.name)
    if first is None or first is label or first.train_id != label.train_id:
        return value
    return code_of(first)
