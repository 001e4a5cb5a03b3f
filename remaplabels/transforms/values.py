"""Transforms that change or check values and leave the axes alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, cast

from remaplabels.dtypes import UINT8, as_dtype, bounds, smallest, widened
from remaplabels.engine.plan import Plan, Rule
from remaplabels.engine.table import KEEP, REJECT, SET
from remaplabels.errors import LabelRangeError, UnknownLabelError
from remaplabels.transforms.arguments import HIGHEST_LABEL, choice_or_label, classes_and_ignore, whole_mapping
from remaplabels.transforms.base import LabelTransform

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike

# Keys are whole numbers of any type, or strings of digits. A union would match no dict, as key types are invariant.
ValueMapping: TypeAlias = Mapping[Any, int]

ABOVE_ALL_LABELS = HIGHEST_LABEL + 1  # the end of a table's range that is to have no upper limit


@dataclass(frozen=True, eq=False, repr=False)
class RemapLabels(LabelTransform):
    """Replace values by a mapping. All its rules apply at once, so two values can swap.

    The shape stays. The dtype stays if every new value fits it, and widens if not.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> mask = np.array([0, 1, 2, 255], np.uint8)
    >>> rl.RemapLabels({1: 2, 2: 1, 255: -100})(mask)
    array([   0,    2,    1, -100], dtype=int16)

    Values that the mapping lacks are kept, unless you ask for an error:

    >>> rl.RemapLabels({0: 0, 1: 2, 2: 1}, unmapped="error")(mask)
    Traceback (most recent call last):
    remaplabels.errors.UnknownLabelError: label 255 is not in the mapping (1 element, first at (3,)) ...

    Args:
        mapping: The new value for each old one. Keys may be strings of digits, as JSON makes them. A key that the
            label's dtype cannot hold matches nothing.
        unmapped: What becomes of a value that the mapping lacks: ``"keep"``, ``"error"``, or a value to give it.
        tolerance: How far a float may lie from a whole number.

    Raises:
        TypeError: If ``mapping`` is not a mapping.
        ValueError: If a key or a value is not a whole number, or no integer dtype holds all the new values.
        UnknownLabelError: In a call with ``unmapped="error"``, if the mapping lacks a value.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    mapping: ValueMapping
    _: KW_ONLY
    unmapped: Literal["keep", "error"] | int = "keep"
    only_relabels: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        mapping = whole_mapping(self.mapping)
        unmapped = choice_or_label(self.unmapped, "unmapped", "keep", "error")
        smallest(*result_range(mapping, unmapped))  # raises if no dtype holds them all
        return {"mapping": mapping, "unmapped": unmapped}

    def is_class(self, result: float) -> bool:
        # Sending all other values to 0 says that 0 is the background.
        return result == 0 and self.unmapped == 0

    def extend(self, plan: Plan) -> Plan:
        mapping = cast("dict[int, int]", self.mapping)  # as check_arguments left it
        dtype = widened(plan.dtype, *result_range(mapping, self.unmapped))
        rule = None
        if self.unmapped == "error":
            fix = 'Add it to the mapping, or say where the rest go: unmapped="keep" or unmapped=255.'
            rule = Rule(UnknownLabelError, "is not in the mapping", fix)
        return plan.remap(mapping, self.unmapped, dtype, rule)


def result_range(mapping: Mapping[int, int], unmapped: str | int) -> tuple[int, int]:
    """The lowest and the highest value that a dtype must hold for a remap to write its results."""
    other = 0  # which every dtype holds
    if not isinstance(unmapped, str):
        other = unmapped
    lowest = min(mapping.values(), default=0)
    highest = max(mapping.values(), default=0)
    return min(lowest, other), max(highest, other)


@dataclass(frozen=True, eq=False, repr=False)
class CastLabelDtype(LabelTransform):
    """Cast to a dtype, and raise if that would change a value. The shape stays.

    A float is rounded, where ``astype`` would cut 2.9999999 to 2:

    >>> import remaplabels as rl
    >>> rl.CastLabelDtype("uint8")([0.0, 2.9999999])
    array([0, 3], dtype=uint8)

    A value that does not fit is an error, where ``astype`` would wrap it round:

    >>> rl.CastLabelDtype("uint8")([0, -100])
    Traceback (most recent call last):
    remaplabels.errors.LabelDtypeError: label -100 does not fit uint8, 0..255 (1 element, first at (1,)) ...

    Args:
        dtype: The dtype of the result, as a string or as NumPy's or torch's. PyTorch's cross entropy needs int64.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``dtype`` is not one of booleans, integers or floats.
        LabelDtypeError: In a call, if ``dtype`` cannot hold a value exactly.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    dtype: DTypeLike | torch.dtype = "int64"
    only_relabels: ClassVar[bool] = True
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        return {"dtype": as_dtype(self.dtype).name}

    def extend(self, plan: Plan) -> Plan:
        dtype = as_dtype(self.dtype)
        low, high = bounds(dtype)
        rule = Rule(verdict=f"does not fit {dtype}, {low}..{high}")
        return plan.look_up(plan.new_table(dtype, KEEP), dtype, rule)

    def __repr__(self) -> str:
        return f"CastLabelDtype({self.dtype!r})"


@dataclass(frozen=True, eq=False, repr=False)
class AssertLabelRange(LabelTransform):
    """Let a label through only if each value is a class index or the ignore value.

    The dtype and the shape stay. Floats come out rounded, and integers may come out as a view of the input.

    >>> import remaplabels as rl
    >>> check = rl.AssertLabelRange(4, ignore_index=255)
    >>> check([0, 3, 255]).tolist()
    [0, 3, 255]
    >>> check([0, 4, 4])
    Traceback (most recent call last):
    remaplabels.errors.LabelRangeError: label 4 is outside 0..3 and is not the ignore value 255 (2 elements, ...

    Args:
        num_classes: The number of classes, background included. They are ``0..num_classes - 1``.
        ignore_index: One more value to let through, which your loss ignores.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``num_classes`` is below 1, or ``ignore_index`` is one of the classes.
        LabelRangeError: In a call, if a value is neither a class nor the ignore value.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    num_classes: int
    _: KW_ONLY
    ignore_index: int | None = None
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        num_classes, ignore_index = classes_and_ignore(self.num_classes, self.ignore_index)
        return {"num_classes": num_classes, "ignore_index": ignore_index}

    def extend(self, plan: Plan) -> Plan:
        table = plan.new_table(plan.dtype, REJECT).with_range(0, self.num_classes - 1, KEEP)
        verdict = f"is outside 0..{self.num_classes - 1}"
        if self.ignore_index is not None:
            table = table.with_range(self.ignore_index, self.ignore_index, KEEP)
            verdict += f" and is not the ignore value {self.ignore_index}"
        fix = "Remap it to a class or to the ignore value with RemapLabels, or raise num_classes."
        return plan.require(table, Rule(LabelRangeError, verdict, fix, num_classes=self.num_classes))


@dataclass(frozen=True, eq=False, repr=False)
class BinarizeLabels(LabelTransform):
    """Give 1 where the value is at least a threshold, and 0 elsewhere. The result is uint8, of the same shape.

    >>> import remaplabels as rl
    >>> rl.BinarizeLabels(128)([0, 7, 250])
    array([0, 0, 1], dtype=uint8)

    Under a whole threshold fractions are an error, since 128 would empty a mask that was divided by 255. A threshold
    such as 0.5 or 127.5 says that they are expected.

    >>> rl.BinarizeLabels(128)([0.0, 0.98])
    Traceback (most recent call last):
    remaplabels.errors.LabelFractionError: value 0.98 is not a whole number ...
    >>> rl.BinarizeLabels(0.5)([0.0, 0.98]).tolist()
    [0, 1]

    Args:
        threshold: The lowest value that becomes 1.
        tolerance: How far a float may lie from a whole number, under a whole threshold.

    Raises:
        ValueError: If ``threshold`` is not a finite number.
        LabelFractionError: In a call, for NaN or infinity, or for a fraction under a whole threshold.
    """

    threshold: float

    def check_arguments(self) -> dict[str, object]:
        if isinstance(self.threshold, str) or not math.isfinite(self.threshold):
            raise ValueError(f"threshold must be a finite number, not {self.threshold!r}")
        if self.threshold == int(self.threshold):
            return {"threshold": int(self.threshold)}
        return {"threshold": float(self.threshold)}

    def is_class(self, result: float) -> bool:
        return result in (0, 1)

    def extend(self, plan: Plan) -> Plan:
        lowest_foreground = math.ceil(self.threshold)
        expects_fractions = lowest_foreground != self.threshold
        if expects_fractions and plan.source.kind == "f":
            plan = replace(plan, threshold=self.threshold)
            lowest_foreground = 1  # the plan now compares as it reads, so the table is given 0 or 1
        table = plan.new_table(UINT8, SET, 0).with_range(lowest_foreground, ABOVE_ALL_LABELS, SET, 1)
        return plan.look_up(table, UINT8)
