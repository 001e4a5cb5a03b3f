"""From labels to one channel for each class or region, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, ClassVar, cast

from remaplabels.dtypes import INT64, DType, as_dtype, smallest
from remaplabels.engine import axes
from remaplabels.engine.plan import MOST_BITS, Merge, Plan, Rule, Split
from remaplabels.engine.table import SET
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import classes_and_ignore, optional_whole, whole
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.region_groups import (
    Regions,
    codes_of_bits,
    codes_of_columns,
    named_groups,
    paint_order,
    painted_values,
)
from remaplabels.transforms.values import ABOVE_ALL_LABELS, AssertLabelRange

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike


@dataclass(frozen=True, eq=False, repr=False)
class _ToChannels(LabelTransform):
    """The options of the steps that write channels of 0 and 1."""

    _: KW_ONLY
    ignore_index: int | None = None
    axis: int | None = None
    dtype: DTypeLike | torch.dtype = "uint8"
    valid_channel: bool = False
    ignore_channel: bool = False
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        if self.valid_channel and self.ignore_channel:
            raise ValueError("valid_channel and ignore_channel are each other's inverse: pass one of them")
        return {"axis": optional_whole(self.axis, "axis"), "dtype": as_dtype(self.dtype).name}

    def _spread(self, plan: Plan, split: Split, ignored_code: int) -> Plan:
        """Write the channels of ``split``, for a ``plan`` that gives ``ignored_code`` at ignored pixels."""
        if self.valid_channel:
            split = replace(split, valid=ignored_code)
        if self.ignore_channel:
            split = replace(split, last_marks_ignored=True)
        return spread(plan, split, self.axis, as_dtype(self.dtype))


@dataclass(frozen=True, eq=False, repr=False)
class OneHotLabels(_ToChannels):
    """Give one channel of 0 and 1 for each class, on a new axis. Ignored pixels are 0 in every class's channel.

    >>> import remaplabels as rl
    >>> rl.OneHotLabels(2, ignore_index=255)([0, 1, 255])
    array([[1, 0, 0], [0, 1, 0]], dtype=uint8)

    To keep ignored pixels out of a loss, ask for a last channel that marks the others:

    >>> rl.OneHotLabels(2, ignore_index=255, valid_channel=True)([0, 1, 255]).tolist()
    [[1, 0, 0], [0, 1, 0], [1, 1, 0]]

    Args:
        num_classes: The number of classes, background included.
        ignore_index: The value of the ignored pixels, if there are any.
        axis: Where the channels go. By default they go first, or second in a ``LabelModule``. There, and in MONAI and
            TorchIO, they take the place of a single channel.
        dtype: The dtype of the result.
        valid_channel: Whether to add a last channel that is 0 at ignored pixels and 1 elsewhere.
        ignore_channel: Whether to add its inverse, as nnU-Net's losses take it.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``num_classes`` is below 1, ``ignore_index`` is a class, or both added channels are asked for.
        LabelRangeError: In a call, if a value is neither a class nor the ignore value.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    num_classes: int

    def check_arguments(self) -> dict[str, object]:
        num_classes, ignore_index = classes_and_ignore(self.num_classes, self.ignore_index)
        return {"num_classes": num_classes, "ignore_index": ignore_index, **super().check_arguments()}

    def extend(self, plan: Plan) -> Plan:
        plan = AssertLabelRange(self.num_classes, ignore_index=self.ignore_index).extend(plan)
        ignored_code = self.num_classes  # the number after the last class
        to_codes = {}
        if self.ignore_index is not None:
            to_codes[self.ignore_index] = ignored_code
        plan = plan.look_up(plan.table.with_mapping(to_codes), INT64)

        code_of_each_channel = list(range(self.num_classes))
        if self.ignore_channel:
            code_of_each_channel.append(ignored_code)
        return self._spread(plan, Split(tuple(code_of_each_channel)), ignored_code)


@dataclass(frozen=True, eq=False, repr=False)
class LabelsToRegions(_ToChannels):
    """Give one channel of 0 and 1 for each region, on a new axis. A region is a group of labels, and they may overlap.

    >>> import remaplabels as rl
    >>> to_regions = rl.LabelsToRegions({"whole": [1, 2], "core": [2]})
    >>> to_regions([0, 1, 2])
    array([[0, 1, 1], [0, 0, 1]], dtype=uint8)

    A value that no region holds is 0 in every channel, and is no error. A convention's ``to_regions`` checks them too.

    >>> to_regions([7]).tolist()
    [[0], [0]]

    Args:
        regions: ``{name: labels}``, or a list of groups of labels, in the order of the channels.
        ignore_index: The value of the ignored pixels, which ``valid_channel`` or ``ignore_channel`` marks.
        axis: Where the channels go. By default they go first, or second in a ``LabelModule``. There, and in MONAI and
            TorchIO, they take the place of a single channel.
        dtype: The dtype of the result.
        valid_channel: Whether to add a last channel that is 0 at ignored pixels and 1 elsewhere.
        ignore_channel: Whether to add its inverse, as nnU-Net's losses take it.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If there is no region, one is empty or holds ``ignore_index``, or both added channels are asked for.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    regions: Regions

    def check_arguments(self) -> dict[str, object]:
        regions = named_groups(self.regions)
        ignore_index = optional_whole(self.ignore_index, "ignore_index")
        if any(ignore_index in group for group in regions.values()):
            raise ValueError(f"ignore_index={ignore_index} is also in a region")
        return {"regions": regions, "ignore_index": ignore_index, **super().check_arguments()}

    def extend(self, plan: Plan) -> Plan:
        groups = self._labels_of_each_channel()
        if len(groups) <= MOST_BITS:
            codes = codes_of_bits(groups)
        else:
            codes = codes_of_columns(groups)
        if self.ignore_index is not None:
            codes.by_label.setdefault(self.ignore_index, codes.ignored)
        split = Split(tuple(range(len(groups))), mask=1, members=codes.members)
        return self._spread(plan.remap(codes.by_label, 0, INT64), split, codes.ignored)

    def _labels_of_each_channel(self) -> list[list[int]]:
        regions = cast("dict[str, list[int]]", self.regions)  # as check_arguments left them
        groups = list(regions.values())
        if not self.ignore_channel:
            return groups
        if self.ignore_index is None:
            return [*groups, []]
        return [*groups, [self.ignore_index]]


@dataclass(frozen=True, eq=False, repr=False)
class RegionsToLabels(LabelTransform):
    """Paint the channels of regions back into labels, the largest region first, so that smaller ones lie on top.

    The result has the narrowest integer dtype that holds the labels. The channel axis goes, except that in MONAI and
    TorchIO it stays with length 1.

    >>> import remaplabels as rl
    >>> regions = {"whole": [1, 2], "core": [2]}
    >>> rl.RegionsToLabels(regions)([[0, 1, 1], [0, 0, 1]])
    array([0, 1, 2], dtype=uint8)

    A model's scores need a threshold:

    >>> rl.RegionsToLabels(regions, threshold=0.5)([[0.1, 0.9, 0.8], [0.0, 0.2, 0.7]]).tolist()
    [0, 1, 2]

    Args:
        regions: ``{name: labels}``, or a list of groups of labels, in the order of the channels.
        values: The label that a region paints, by its name or in a list of all. By default a region paints the label
            that no smaller region holds, so this is needed only where there are several.
        background: The label of a pixel that lies in no region.
        axis: Where the channels are. By default they are first, or second in a ``LabelModule``.
        threshold: The score from which a channel of floats counts as on. Without it, channels must be 0 and 1.
        tolerance: How far a float may lie from 0 or 1, where there is no threshold.

    Raises:
        ValueError: If there is no region, one is empty or could paint several labels, or ``values`` names no region.
        LabelShapeError: In a call, if the axis does not have one channel for each region, or a value is not 0 or 1.
        LabelFractionError: In a call, if there are scores and no ``threshold``.
    """

    regions: Regions
    _: KW_ONLY
    values: Mapping[str, int] | Sequence[int] | None = None
    background: int = 0
    axis: int | None = None
    threshold: float | None = None
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        regions = named_groups(self.regions)
        arguments: dict[str, object] = {
            "regions": regions,
            "values": painted_values(regions, self.values),
            "background": whole(self.background, "background"),
            "axis": optional_whole(self.axis, "axis"),
        }
        if self.threshold is not None:
            arguments["threshold"] = float(self.threshold)
        return arguments

    @property
    def _value_of(self) -> dict[str, int]:
        """``values`` as ``check_arguments`` left them: the label that each region paints."""
        return cast("dict[str, int]", self.values)

    def is_class(self, result: float) -> bool:
        return result == self.background or result in self._value_of.values()

    def extend(self, plan: Plan) -> Plan:
        regions = cast("dict[str, list[int]]", self.regions)  # as check_arguments left them
        axis = axes.axis_in(axes.leading_axis(plan.source_shape, plan.channels, self.axis), len(plan.axes))
        if plan.source_shape[axis] != len(regions):
            raise LabelShapeError(
                f"axis {axis} of shape {plan.source_shape} does not hold the {len(regions)} regions\n"
                "In a batch, pass axis=1."
            )
        if plan.source.kind == "f":
            plan = replace(plan, threshold=self.threshold)
        labels = [self.background, *self._value_of.values()]
        dtype = smallest(min(labels), max(labels))

        if len(regions) <= MOST_BITS:
            # Each region is a bit of one number, and the highest bit that is set decides.
            bit_of = {name: bit for bit, name in enumerate(paint_order(regions))}
            plan = plan.merged(Merge(axis, len(regions), shifts=tuple(bit_of[name] for name in regions), limit=1))
            table = plan.new_table(dtype, SET, self.background)
            for name, bit in bit_of.items():
                table = table.with_range(1 << bit, ABOVE_ALL_LABELS, SET, self._value_of[name])
        else:
            # The number is the highest rank among the channels that are on, or 0 if none is.
            rank_of = {name: rank for rank, name in enumerate(paint_order(regions), start=1)}
            ranks = tuple(rank_of[name] for name in regions)
            plan = plan.merged(Merge(axis, len(regions), shifts=ranks, limit=1, ranked=True))
            table = plan.new_table(dtype, SET, self.background)
            table = table.with_mapping({rank: self._value_of[name] for name, rank in rank_of.items()})
        return plan.look_up(table, dtype, Rule(fix="Regions must be 0 or 1. For float scores, pass threshold=0.5."))


def spread(plan: Plan, split: Split, axis: int | None, dtype: DType) -> Plan:
    """Write the channels on a new ``axis``. In a channel-first host or a batch, they replace the single channel."""
    axis = axes.leading_axis(plan.source_shape, plan.channels, axis)
    if axes.replaces_host_axis(plan.source_shape, plan.channels, axis):
        plan = plan.without_axis(axis)
    plan = plan.with_axis(axes.axis_in(axis, len(plan.axes) + 1), split)
    return replace(plan, dtype=dtype)
