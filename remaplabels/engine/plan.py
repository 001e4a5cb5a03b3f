"""What one pass over a label does, in terms that know no framework and no transform.

A pass takes each pixel through three stages, and a ``Plan`` has a few fields for each:

1. Read: the pixel's *samples*, of which it has one in each channel, become one whole number, its *key*.
2. Look up: a ``Table`` gives the key's *result*, or rejects it.
3. Write: the result is stored as one value, or is spread over channels.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from remaplabels.dtypes import INT64, LABEL_KINDS, UINT8, UINT32, Array, DType, bounds
from remaplabels.engine.axes import Channels, Shape, stays_in_host
from remaplabels.engine.table import KEEP, REJECT, SET, Table
from remaplabels.errors import LabelDtypeError, LabelError

Color = tuple[int, int, int]

TOLERANCE = 1e-3  # how far a float may lie from a whole number, unless the user says otherwise
COLOR_SHIFTS = 0, 8, 16  # the bits at which red, green and blue start in a packed colour
COLOR_MASK = 255  # the bits of one channel of a colour
MOST_BITS = 62  # the most channels that are read or written as one bit each of an int64
UINT8_LIMIT = 2**8  # the first key that needs a wider dtype
UINT32_LIMIT = 2**32

# In ``Plan.axes``, these stand for output axes that come from no input axis.
UNIT_AXIS = -1  # a new axis of length 1
SPLIT_AXIS = -2  # the channels of the plan's split


@dataclass(frozen=True)
class Merge:
    """How the channels of a pixel are read as one key. There are three ways:

    - Equal, if there are no ``shifts``: the channels must agree, and their common value is the key.
    - Packed: each channel is shifted left by its entry of ``shifts``, and the key is all of them together.
    - Ranked: each channel is multiplied by its entry of ``shifts``, and the key is the greatest product.
    """

    # The input axis that holds the channels.
    axis: int
    # How many channels make up the key, counted from the first.
    used: int
    # For each used channel, its place in a packed key, or its rank.
    shifts: tuple[int, ...] | None = None
    # The highest value that a packed or ranked channel may hold. It is one less than a power of two.
    limit: int = COLOR_MASK
    # If it is given, the channel after the used ones is alpha, and must hold one of these two values.
    opaque: tuple[int, int] | None = None
    # Whether ``shifts`` are ranks. That serves channels of 0 and 1 that are too many to pack.
    ranked: bool = False

    @property
    def channels_read(self) -> int:
        """The used channels, and alpha if it is checked. Any later channels are not looked at."""
        if self.opaque:
            return self.used + 1
        return self.used


@dataclass(frozen=True, eq=False)
class Split:
    """How a result is spread over channels. There are three ways to fill channel ``k``:

    - One-hot, if there is no ``mask``: ``result == fields[k]``.
    - Unpacked, for colours and regions: ``(result >> fields[k]) & mask``.
    - By membership, for regions that are too many to have a bit each: ``members[k, result]``.
    """

    # For each channel, the result that turns it on, or the bit at which it starts in the result.
    fields: tuple[int, ...]
    # The bits of one unpacked channel: 1 for a region, and COLOR_MASK for a colour.
    mask: int | None = None
    # The result of ignored pixels. If it is given, one more channel follows, which is ``result != valid``.
    valid: int | None = None
    # Booleans with a row for each channel and a column for each result. If they are given, they decide.
    members: Array | None = None
    # Whether the last of ``fields`` is no class, but a channel that is on at ignored pixels.
    last_marks_ignored: bool = False

    @property
    def channel_count(self) -> int:
        """How many channels are written."""
        if self.valid is None:
            return len(self.fields)
        return len(self.fields) + 1

    @property
    def is_color(self) -> bool:
        """Whether the channels are the bytes of a colour. Otherwise each is 0 or 1."""
        return self.mask == COLOR_MASK


@dataclass(frozen=True)
class Rule:
    """What to say of a value that a table rejects. The defaults are those of a cast."""

    # The type of the error.
    error: type[LabelError] = LabelDtypeError
    # The words that follow the value in the message: "label 300 does not fit the output dtype".
    verdict: str = "does not fit the output dtype"
    # The advice to give where no likelier cause is found.
    fix: str = "Cast to a wider dtype, or remap the value first."
    # How many classes the step expects, if it knows. This and the next two help to find the cause.
    num_classes: int | None = None
    # The name of the convention that the step reads, if it reads one.
    convention: str | None = None
    # If the keys are packed colours: the palette, with the result of each colour.
    colors: Mapping[Color, int] | None = None
    # Why each value is rejected, for the values that are rejected on purpose.
    reasons: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plan:
    """The recipe of one pass, for labels of one dtype and shape. Its methods return new plans.

    A step starts from the plan that does nothing, and adds what it does:

    >>> plan = Plan.identity(UINT8, (240, 240), channels=None)
    >>> plan = plan.remap({4: 3}, "keep", INT64).with_axis(0)
    >>> plan.dtype.name, plan.shape_for((240, 240))
    ('int64', (1, 240, 240))
    """

    # The dtype of the input, in the byte order in which it is stored.
    source: DType
    # The shape that the plan was made for. A plan also serves inputs that differ only in the lengths of axes of space,
    # so whatever runs it must go by the array's own shape.
    source_shape: Shape
    # What the host said about where channels are: see ``engine.axes``.
    channels: Channels

    # The dtype of the output.
    dtype: DType
    # For each axis of the output, the input axis that it comes from, or else UNIT_AXIS or SPLIT_AXIS.
    # Input axes stay in their order, and one that is missing here is dropped.
    axes: tuple[int, ...]

    # The result of each key.
    table: Table
    # What to say if the table rejects a key.
    rule: Rule = field(default_factory=Rule)

    # How far a float sample may lie from the whole number that it is read as.
    tolerance: float = TOLERANCE
    # If it is given, a float sample is not rounded: it is read as 1 if it reaches this, and otherwise as 0.
    threshold: float | None = None
    # How the channels of a pixel become one key, or None if each sample is a pixel.
    merge: Merge | None = None
    # If it is given, a mask: only these bits of the key reach the table.
    bits: int | None = None

    # How the result is spread over channels, or None if it is written as one value.
    split: Split | None = None
    # Whether the output is a new array. If not, the pass only checks, and returns the input or a view of it.
    writes_output: bool = False
    # Whether a rejected colour is no error, and is given the result of the nearest of ``rule.colors``.
    snaps: bool = False

    @classmethod
    def identity(cls, dtype: DType, shape: Shape, channels: Channels, tolerance: float = TOLERANCE) -> Plan:
        """The plan that keeps every value of a label. It still rejects a float that is no whole number."""
        if dtype.kind not in LABEL_KINDS:
            raise LabelDtypeError(f"labels must be numbers that fit 64 bits, not {dtype}")
        native_dtype = dtype.newbyteorder("=")
        needs_rounding = dtype.kind == "f"  # or a later .long() would cut 3.9999 to 3
        return cls(
            source=dtype,
            source_shape=shape,
            channels=channels,
            dtype=native_dtype,
            axes=tuple(range(len(shape))),
            table=Table.constant(dtype, dtype, KEEP),
            tolerance=tolerance,
            writes_output=needs_rounding or dtype != native_dtype,
        )

    # What follows from the fields.

    @property
    def key_dtype(self) -> DType:
        """An integer dtype that holds every key that can reach the table."""
        merge = self.merge
        if merge and merge.shifts:
            if merge.ranked:
                return np.min_scalar_type(merge.limit * max(merge.shifts))
            highest_channel = merge.limit << max(merge.shifts)
            if highest_channel < UINT8_LIMIT:
                return UINT8
            if highest_channel < UINT32_LIMIT:
                return UINT32
            return INT64
        if self.bits is not None:
            if self.bits < UINT32_LIMIT:
                return np.min_scalar_type(self.bits)
            return INT64
        if self.source.kind == "b" or self.threshold is not None:
            return UINT8
        if self.source.kind == "f":
            return INT64
        return self.source.newbyteorder("=")

    @property
    def float_limit(self) -> float:
        """A float of this size or more is rejected, as the input's dtype may have rounded another value to it."""
        return float(bounds(self.source).highest + 1)

    @property
    def can_reject(self) -> bool:
        """Whether there is any input that the pass would reject."""
        if self.merge is not None:  # channels may disagree, or lie out of range
            return True
        if self.source.kind == "f":  # a float may be a fraction, or NaN
            return True
        if self.source.kind == "b":
            return REJECT in self.table.reachable_by(self.source).actions
        return REJECT in self.table.reachable_by(self.key_dtype).actions

    @property
    def split_axis(self) -> int:
        """Where the split's channels are inserted among the axes of the input, once a merged axis is taken out."""
        axes_before = self.axes[: self.axes.index(SPLIT_AXIS)]
        input_axes_before = [axis for axis in axes_before if axis >= 0]
        if not input_axes_before:
            return 0
        previous_axis = input_axes_before[-1]
        if self.merge is not None and self.merge.axis < previous_axis:
            previous_axis -= 1
        return previous_axis + 1

    def shape_for(self, shape: Sequence[int]) -> Shape:
        """The shape of the output, for an input of this shape."""
        lengths = []
        for axis in self.axes:
            if axis == UNIT_AXIS:
                lengths.append(1)
            elif axis == SPLIT_AXIS:
                assert self.split is not None
                lengths.append(self.split.channel_count)
            else:
                lengths.append(shape[axis])
        return tuple(lengths)

    def position_for(self, position: Sequence[int]) -> Shape:
        """Where the pixel at this position of the input lies in the output. On a new axis, it is at 0."""
        indices = [0] * len(self.axes)
        for output_axis, input_axis in enumerate(self.axes):
            if input_axis >= 0:
                indices[output_axis] = position[input_axis]
        return tuple(indices)

    # Changing the values.

    def new_table(self, dtype: DType, action: int, value: int = 0) -> Table:
        """A table from this plan's keys to results of ``dtype``, with one action for all keys.

        Nothing is ever wrapped or rounded: if the action is KEEP, a key that ``dtype`` cannot hold is rejected.
        """
        if action != KEEP:
            return Table.constant(self.key_dtype, dtype, action, value)
        both_are_floats = self.source.kind == "f" and dtype.kind == "f"
        if both_are_floats and dtype.itemsize >= self.source.itemsize:  # so it holds whatever the input does
            return Table.constant(self.key_dtype, dtype, KEEP, value)
        lowest, highest = bounds(dtype)
        return Table.constant(self.key_dtype, dtype, REJECT).with_range(lowest, highest, KEEP)

    def look_up(self, table: Table, dtype: DType, rule: Rule | None = None) -> Plan:
        """Write the results of ``table`` as ``dtype``. Without a ``rule``, the plan keeps the one that it has."""
        if rule is None:
            rule = self.rule
        return replace(self, table=table, dtype=dtype, rule=rule, writes_output=True)

    def remap(self, mapping: Mapping[int, int], others: str | int, dtype: DType, rule: Rule | None = None) -> Plan:
        """Replace values by a mapping.

        Args:
            mapping: The new value for each old one.
            others: What becomes of a value that the mapping lacks: ``"keep"`` keeps it, a number replaces it, and
                any other word, such as ``"error"``, rejects it.
            dtype: The dtype of the output, which must hold the new values.
            rule: What to say of a value that is rejected.
        """
        if not isinstance(others, str):
            table = self.new_table(dtype, SET, others)
        elif others == "keep":
            table = self.new_table(dtype, KEEP)
        else:
            table = self.new_table(dtype, REJECT)
        return self.look_up(table.with_mapping(mapping), dtype, rule)

    def require(self, table: Table, rule: Rule) -> Plan:
        """Check the keys against a table that only keeps and rejects. That needs no output of its own."""
        return replace(self, table=table, rule=rule)

    # Changing the axes.

    def without_axis(self, axis: int, *, keep: bool = False) -> Plan:
        """Drop an axis of the output or, with ``keep``, leave one of length 1 in its place."""
        before = self.axes[:axis]
        after = self.axes[axis + 1 :]
        if keep:
            return replace(self, axes=(*before, UNIT_AXIS, *after))
        return replace(self, axes=(*before, *after))

    def merged(self, merge: Merge, *, keep: bool | None = None) -> Plan:
        """Read the channels of each pixel as one key, with a new table that keeps every key.

        ``keep`` says whether an axis of length 1 is left in their place. By default it is, if the host needs one.
        """
        if keep is None:
            keep = stays_in_host(merge.axis, self.channels)
        plan = replace(self.without_axis(merge.axis, keep=keep), merge=merge, writes_output=True)
        return replace(plan, table=Table.constant(plan.key_dtype, plan.key_dtype, KEEP))

    def with_axis(self, axis: int, split: Split | None = None) -> Plan:
        """Insert an axis into the output. It holds the channels of ``split`` or, without one, has length 1."""
        new_axis = UNIT_AXIS
        if split is not None:
            new_axis = SPLIT_AXIS
        return replace(self, axes=(*self.axes[:axis], new_axis, *self.axes[axis:]), split=split)

    # Joining plans.

    def fuse(self, after: Plan) -> Plan | None:
        """One plan that does this one and then ``after``, or None if they need a pass each.

        Two plans fuse if the results of the first are, just as they stand, the keys of the second.
        """
        after_makes_own_keys = after.merge is not None or after.bits is not None or after.threshold is not None
        if self.split is not None or after_makes_own_keys:
            return None
        axes = []
        for axis in after.axes:
            if axis >= 0:
                axes.append(self.axes[axis])
            else:
                axes.append(axis)
        return replace(
            self,
            dtype=after.dtype,
            axes=tuple(axes),
            table=self.table.followed_by(after.table),
            split=after.split,
            writes_output=self.writes_output or after.writes_output,
        )
