"""From labels to one channel for each class or region, and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from remaplabels.dtypes import INT64, Array, DType, as_dtype, smallest
from remaplabels.engine import axes
from remaplabels.engine.plan import MOST_BITS, Merge, Plan, Rule, Split
from remaplabels.engine.table import SET
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import classes_and_ignore, optional_whole, whole
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.values import AssertLabelRange


@dataclass(frozen=True, eq=False, repr=False)
class _ToChannels(LabelTransform):
    _: KW_ONLY
    ignore_index: int | None = None
    axis: int | None = None
    dtype: Any = "uint8"
    valid_channel: bool = False
    ignore_channel: bool = False
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        if self.valid_channel and self.ignore_channel:
            raise ValueError("valid_channel and ignore_channel are each other's inverse: pass one of them")
        return {"axis": optional_whole(self.axis, "axis"), "dtype": as_dtype(self.dtype).name}


@dataclass(frozen=True, eq=False, repr=False)
class OneHotLabels(_ToChannels):
    """One channel of 0 and 1 for each class, first or on ``axis``. Ignored pixels are 0 in every channel.

    ``valid_channel=True`` adds a last channel that is 0 at ignored pixels and 1 elsewhere.
    ``ignore_channel=True`` adds its inverse, as nnU-Net's losses take it.

    >>> OneHotLabels(2, ignore_index=255, valid_channel=True)([0, 1, 255]).tolist()
    [[1, 0, 0], [0, 1, 0], [1, 1, 0]]
    """

    num_classes: int

    def check_arguments(self) -> dict[str, Any]:
        count, ignore = classes_and_ignore(self.num_classes, self.ignore_index)
        return {"num_classes": count, "ignore_index": ignore, **super().check_arguments()}

    def extend(self, plan: Plan) -> Plan:
        count = self.num_classes
        plan = AssertLabelRange(count, ignore_index=self.ignore_index).extend(plan)
        ignored = {} if self.ignore_index is None else {self.ignore_index: count}
        plan = plan.look_up(plan.table.with_mapping(ignored), INT64)
        fields = range(count + 1 if self.ignore_channel else count)
        split = Split(
            tuple(fields), valid=count if self.valid_channel else None, last_marks_ignored=self.ignore_channel
        )
        return spread(plan, split, self.axis, as_dtype(self.dtype))


@dataclass(frozen=True, eq=False, repr=False)
class LabelsToRegions(_ToChannels):
    """One channel of 0 and 1 for each region, a group of labels. Other labels are 0 in every channel.

    ``regions`` is ``{name: labels}`` or a list of groups. The options are those of ``OneHotLabels``.

    >>> LabelsToRegions({"whole": [1, 2], "core": [2]})([0, 1, 2]).tolist()
    [[0, 1, 1], [0, 0, 1]]
    """

    regions: Any

    def check_arguments(self) -> dict[str, Any]:
        regions, ignore = _named_groups(self.regions), optional_whole(self.ignore_index, "ignore_index")
        if any(ignore in group for group in regions.values()):
            raise ValueError(f"ignore_index={ignore} is also in a region")
        return {"regions": regions, "ignore_index": ignore, **super().check_arguments()}

    def extend(self, plan: Plan) -> Plan:
        groups = list(self.regions.values())
        if self.ignore_channel:
            groups.append([] if self.ignore_index is None else [self.ignore_index])
        channels_of: dict[int, list[int]] = {}
        for channel, group in enumerate(groups):
            for label in group:
                channels_of.setdefault(label, []).append(channel)
        if len(groups) <= MOST_BITS:
            codes = {label: sum(1 << channel for channel in channels) for label, channels in channels_of.items()}
            ignored, members = 1 << len(groups), None
        else:
            codes, members = _by_membership(channels_of, len(groups))
            ignored = members.shape[1] - 1
        if self.ignore_index is not None:
            codes.setdefault(self.ignore_index, ignored)
        valid = ignored if self.valid_channel else None
        split = Split(tuple(range(len(groups))), 1, valid, members, last_marks_ignored=self.ignore_channel)
        return spread(plan.remap(codes, 0, INT64), split, self.axis, as_dtype(self.dtype))


@dataclass(frozen=True, eq=False, repr=False)
class RegionsToLabels(LabelTransform):
    """Paint the channels of ``regions`` back into labels, the largest region first, over ``background``.

    Each region paints the label that no smaller region holds; where there are several, name one in ``values``.
    The channels must be 0 and 1, or scores that count from ``threshold`` up.

    >>> RegionsToLabels({"whole": [1, 2], "core": [2]})([[0, 1, 1], [0, 0, 1]]).tolist()
    [0, 1, 2]
    """

    regions: Any
    _: KW_ONLY
    values: Any = None
    background: int = 0
    axis: int | None = None
    threshold: float | None = None
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        regions = _named_groups(self.regions)
        given = self.values or {}
        given = dict(given if isinstance(given, Mapping) else zip(regions, given, strict=True))
        if unknown := given.keys() - regions.keys():
            raise ValueError(f"values names {sorted(unknown)}, and the regions are {list(regions)}")
        values, covered = {}, set[int]()
        sharers = Counter(label for group in regions.values() for label in group)
        for name in reversed(_paint_order(regions)):
            own = sorted(set(regions[name]) - covered)
            if len(own) > 1 and name not in given:
                raise ValueError(
                    f"region {name!r} could be any of {own}: say which, as in values={{{name!r}: {own[0]}}}"
                )
            # A region that smaller ones cover shows only where they disagree with it: take its least shared label.
            rarest = min(own or regions[name], key=sharers.__getitem__)
            values[name] = whole(given.get(name, rarest), "a region's value")
            covered |= set(own)
        return {
            "regions": regions,
            "values": values,
            "background": whole(self.background, "background"),
            "axis": optional_whole(self.axis, "axis"),
            "threshold": None if self.threshold is None else float(self.threshold),
        }

    def is_class(self, result: float) -> bool:
        return result in (self.background, *self.values.values())

    def extend(self, plan: Plan) -> Plan:
        axis = axes.axis_in(axes.leading_axis(plan.source_shape, plan.channels, self.axis), len(plan.axes))
        order = _paint_order(self.regions)
        if plan.source_shape[axis] != len(order):
            raise LabelShapeError(
                f"axis {axis} of shape {plan.source_shape} does not hold the {len(order)} regions\n"
                "In a batch, pass axis=1."
            )
        if plan.source.kind == "f":
            plan = replace(plan, threshold=self.threshold)
        places = {name: place for place, name in enumerate(order)}
        ranked = len(order) > MOST_BITS
        first = 1 if ranked else 0  # a rank of 0 means that no channel is on
        shifts = tuple(first + places[name] for name in self.regions)
        plan = plan.merged(Merge(axis, len(order), shifts, limit=1, ranked=ranked))
        labels = [self.background, *self.values.values()]
        dtype = smallest(min(labels), max(labels))
        table = plan.new_table(dtype, SET, self.background)
        if ranked:
            table = table.with_mapping({first + place: self.values[name] for name, place in places.items()})
        else:
            for name, bit in places.items():  # the highest bit that is set decides
                table = table.with_range(1 << bit, 2**64, SET, self.values[name])
        return plan.look_up(table, dtype, Rule(fix="Regions must be 0 or 1. For float scores, pass threshold=0.5."))


def spread(plan: Plan, split: Split, axis: int | None, dtype: DType) -> Plan:
    """Write the channels on a new ``axis``; in a channel-first host or a batch, in place of the single channel."""
    axis = axes.leading_axis(plan.source_shape, plan.channels, axis)
    if axes.replaces_host_axis(plan.source_shape, plan.channels, axis):
        plan = plan.without_axis(axis)
    return replace(plan.with_axis(axes.axis_in(axis, len(plan.axes) + 1), split), dtype=dtype)


def _named_groups(regions: Any) -> dict[str, list[int]]:
    pairs = regions.items() if isinstance(regions, Mapping) else enumerate(regions)
    groups = {
        str(name): sorted({whole(label, "a label") for label in (group if hasattr(group, "__iter__") else [group])})
        for name, group in pairs
    }
    if not groups or not all(groups.values()):
        raise ValueError("give at least one region, each with at least one label")
    return groups


def _by_membership(channels_of: Mapping[int, list[int]], count: int) -> tuple[dict[int, int], Array]:
    """A code for each label, and the channels of each code. The first is for other labels, and the last for ignore."""
    columns: dict[tuple[int, ...], int] = {(): 0}
    codes = {label: columns.setdefault(tuple(channels), len(columns)) for label, channels in channels_of.items()}
    members = np.zeros((count, len(columns) + 1), bool)
    for channels, code in columns.items():
        members[list(channels), code] = True
    return codes, members


def _paint_order(regions: Mapping[str, list[int]]) -> list[str]:
    return sorted(regions, key=lambda name: -len(regions[name]))
