"""What one pass over a label does, in terms that know no framework and no transform.

Each pixel is read as one whole number (``tolerance``, ``threshold``, ``merge``, ``bits``), looked up in
``table``, and written as one value or spread over channels (``split``).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from remaplabels.dtypes import INT64, Array, DType, bounds
from remaplabels.engine.axes import Channels, Shape, stays_in_host
from remaplabels.engine.table import KEEP, REJECT, SET, Table
from remaplabels.errors import LabelDtypeError, LabelError

Color = tuple[int, int, int]

TOLERANCE = 1e-3
COLOR_SHIFTS = 0, 8, 16  # of red, green and blue in a packed colour
MOST_BITS = 62  # channels that are read or written as one bit each of an int64
UNIT, SPLIT = -1, -2  # output axes that come from no input axis


@dataclass(frozen=True)
class Merge:
    """Read the first ``used`` channels of ``axis`` as one number.

    With ``shifts`` they are packed, and none may pass ``limit``. Without, they must agree.
    If ``ranked``, each is multiplied by its entry of ``shifts`` instead, and the number is the greatest product.
    With ``opaque``, the next channel is alpha and must hold one of those values.
    """

    axis: int
    used: int
    shifts: tuple[int, ...] | None = None
    limit: int = 255
    opaque: tuple[int, int] | None = None
    ranked: bool = False

    @property
    def read(self) -> int:
        return self.used + bool(self.opaque)


@dataclass(frozen=True, eq=False)
class Split:
    """Channel ``k`` is ``(value >> fields[k]) & mask`` or, with no mask, ``value == fields[k]``.

    With ``members``, it is ``members[k, value]`` instead, which serves any number of channels that overlap.
    With ``valid``, a last channel is ``value != valid``.
    """

    fields: tuple[int, ...]
    mask: int | None = None
    valid: int | None = None
    members: Array | None = None  # booleans
    last_marks_ignored: bool = False  # whether the last of ``fields`` is on at ignored pixels, and is no class

    @property
    def channels(self) -> int:
        return len(self.fields) + (self.valid is not None)

    @property
    def colors(self) -> bool:
        """Whether the channels are bytes, not 0 and 1."""
        return self.mask == 255


@dataclass(frozen=True)
class Rule:
    """What to say of a label that a table rejects."""

    error: type[LabelError] = LabelDtypeError
    verdict: str = "does not fit the output dtype"
    fix: str = "Cast to a wider dtype, or remap the value first."
    num_classes: int | None = None
    convention: str | None = None
    colors: Mapping[Color, int] | None = None
    reasons: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plan:
    source: DType
    source_shape: Shape
    channels: Channels
    dtype: DType
    axes: tuple[int, ...]  # for each output axis: an input axis, UNIT or SPLIT
    table: Table
    rule: Rule = field(default_factory=Rule)
    tolerance: float = TOLERANCE
    threshold: float | None = None
    merge: Merge | None = None
    bits: int | None = None
    split: Split | None = None
    writes: bool = False  # if not, the result may be a view of the input
    snaps: bool = False  # rejected colours go to the nearest of rule.colors

    @classmethod
    def identity(cls, dtype: DType, shape: Shape, channels: Channels, tolerance: float = TOLERANCE) -> Plan:
        if dtype.kind not in "biuf":
            raise LabelDtypeError(f"labels must be numbers that fit 64 bits, not {dtype}")
        native = dtype.newbyteorder("=")
        return cls(
            dtype,
            shape,
            channels,
            native,
            tuple(range(len(shape))),
            Table.constant(dtype, dtype),
            tolerance=tolerance,
            writes=dtype.kind == "f" or dtype != native,  # floats are rounded, or .long() would cut 3.9999 to 3
        )

    @property
    def key_dtype(self) -> DType:
        """The dtype of the numbers that reach the table."""
        if self.merge and self.merge.shifts and self.merge.ranked:
            return np.min_scalar_type(self.merge.limit * max(self.merge.shifts))
        if self.merge and self.merge.shifts:
            top = self.merge.limit << max(self.merge.shifts)
            if top < 2**8:
                return np.dtype("uint8")
            return np.dtype("uint32" if top < 2**32 else "int64")
        if self.bits is not None:
            return np.min_scalar_type(self.bits) if self.bits < 2**32 else INT64
        if self.source.kind == "b" or self.threshold is not None:
            return np.dtype("uint8")
        return INT64 if self.source.kind == "f" else self.source.newbyteorder("=")

    @property
    def float_limit(self) -> float:
        """A float of this size or more is no label, as the source's dtype may have rounded another to it."""
        return float(bounds(self.source)[1] + 1)

    @property
    def can_fail(self) -> bool:
        reached = self.table.within(self.source if self.source.kind == "b" else self.key_dtype)
        return bool(self.merge or self.source.kind == "f" or REJECT in reached.actions)

    @property
    def split_axis(self) -> int:
        """Where the new channels go among the input's axes, less a merged one."""
        before = [axis for axis in self.axes[: self.axes.index(SPLIT)] if axis >= 0]
        if not before:
            return 0
        return before[-1] + 1 - (self.merge is not None and self.merge.axis < before[-1])

    def shape_for(self, shape: Sequence[int]) -> Shape:
        count = self.split.channels if self.split else 0
        return tuple([shape[a] if a >= 0 else 1 if a == UNIT else count for a in self.axes])

    def position_for(self, position: Sequence[int]) -> Shape:
        return tuple(position[axis] if axis >= 0 else 0 for axis in self.axes)

    def new_table(self, dtype: DType, action: int, value: int = 0) -> Table:
        """A table from this plan's numbers to ``dtype`` that does one thing to all. It never keeps lossily."""
        table = Table.constant(self.key_dtype, dtype, action, value)
        lossless = self.source.kind == dtype.kind == "f" and dtype.itemsize >= self.source.itemsize
        if action != KEEP or lossless:
            return table
        return Table.constant(self.key_dtype, dtype, REJECT).with_range(*bounds(dtype), KEEP)

    def look_up(self, table: Table, dtype: DType, rule: Rule | None = None) -> Plan:
        return replace(self, table=table, dtype=dtype, rule=rule or self.rule, writes=True)

    def remap(self, mapping: Mapping[int, int], others: str | int, dtype: DType, rule: Rule | None = None) -> Plan:
        """``others`` is a label for what the mapping lacks, or "keep"; any other word rejects it."""
        if isinstance(others, str):
            table = self.new_table(dtype, KEEP if others == "keep" else REJECT)
        else:
            table = self.new_table(dtype, SET, others)
        return self.look_up(table.with_mapping(mapping), dtype, rule)

    def require(self, table: Table, rule: Rule) -> Plan:
        """Check without changing anything."""
        return replace(self, table=table, rule=rule)

    def without_axis(self, axis: int, *, keep: bool = False) -> Plan:
        """Drop an axis or, with ``keep``, leave one of length 1 in its place."""
        left = (UNIT,) if keep else ()
        return replace(self, axes=(*self.axes[:axis], *left, *self.axes[axis + 1 :]))

    def merged(self, merge: Merge, *, keep: bool | None = None) -> Plan:
        """Read channels as one. By default, an axis of length 1 is left only where the host needs it."""
        if keep is None:
            keep = stays_in_host(merge.axis, self.channels)
        plan = replace(self.without_axis(merge.axis, keep=keep), merge=merge, writes=True)
        return replace(plan, table=Table.constant(plan.key_dtype, plan.key_dtype))

    def with_axis(self, axis: int, split: Split | None = None) -> Plan:
        """Add an axis, for the channels of ``split`` or else of length 1."""
        axes = (*self.axes[:axis], SPLIT if split else UNIT, *self.axes[axis:])
        return replace(self, axes=axes, split=split)

    def fuse(self, after: Plan) -> Plan | None:
        """One plan for this and ``after``, or None where ``after`` needs this one's pixels written out."""
        if self.split or after.merge or after.bits is not None or after.threshold is not None:
            return None
        return replace(
            self,
            dtype=after.dtype,
            axes=tuple(self.axes[axis] if axis >= 0 else axis for axis in after.axes),
            table=self.table.then(after.table),
            split=after.split,
            writes=self.writes or after.writes,
        )
