"""Transforms that change or check values and leave the axes alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from remaplabels.dtypes import UINT8, as_dtype, bounds, smallest, widened
from remaplabels.engine.plan import Plan, Rule
from remaplabels.engine.table import KEEP, REJECT, SET
from remaplabels.errors import LabelRangeError, UnknownLabelError
from remaplabels.transforms.arguments import choice, classes_and_ignore, whole_mapping
from remaplabels.transforms.base import LabelTransform


@dataclass(frozen=True, eq=False, repr=False)
class RemapLabels(LabelTransform):
    """Replace labels, all rules at once. The dtype stays if every target fits it, and widens if not.

    ``unmapped`` says what becomes of other labels: ``"keep"``, ``"error"``, or a label to give them.

    >>> import numpy as np
    >>> RemapLabels({1: 2, 2: 1, 255: -100})(np.array([0, 1, 2, 255], np.uint8))
    array([   0,    2,    1, -100], dtype=int16)
    """

    mapping: Mapping[Any, int]
    _: KW_ONLY
    unmapped: str | int = "keep"
    only_relabels: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        mapping = whole_mapping(self.mapping)
        unmapped = choice(self.unmapped, "unmapped", "keep", "error", number=True)
        smallest(*target_range(mapping, unmapped))
        return {"mapping": mapping, "unmapped": unmapped}

    def is_class(self, result: float) -> bool:
        return result == self.unmapped == 0  # background

    def extend(self, plan: Plan) -> Plan:
        dtype = widened(plan.dtype, *target_range(self.mapping, self.unmapped))
        fix = 'Add it to the mapping, or say where the rest go: unmapped="keep" or unmapped=255.'
        rule = Rule(UnknownLabelError, "is not in the mapping", fix) if self.unmapped == "error" else None
        return plan.remap(self.mapping, self.unmapped, dtype, rule)


def target_range(mapping: Mapping[Any, int], unmapped: str | int) -> tuple[int, int]:
    extra = 0 if isinstance(unmapped, str) else unmapped
    return min(min(mapping.values(), default=0), extra), max(max(mapping.values(), default=0), extra)


@dataclass(frozen=True, eq=False, repr=False)
class CastLabelDtype(LabelTransform):
    """Cast to a dtype, given as a string or as NumPy's or torch's. A label that it cannot hold is an error.

    >>> CastLabelDtype("uint8")([0.0, 2.9999999])
    array([0, 3], dtype=uint8)
    """

    dtype: Any = "int64"
    only_relabels: ClassVar[bool] = True
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        return {"dtype": as_dtype(self.dtype).name}

    def extend(self, plan: Plan) -> Plan:
        dtype = as_dtype(self.dtype)
        low, high = bounds(dtype)
        return plan.look_up(plan.new_table(dtype, KEEP), dtype, Rule(verdict=f"does not fit {dtype}, {low}..{high}"))

    def __repr__(self) -> str:
        return f"CastLabelDtype({self.dtype!r})"


@dataclass(frozen=True, eq=False, repr=False)
class AssertLabelRange(LabelTransform):
    """Let a label through only if each value is a class index or ``ignore_index``.

    >>> AssertLabelRange(4, ignore_index=255)([0, 3, 255]).tolist()
    [0, 3, 255]
    """

    num_classes: int
    _: KW_ONLY
    ignore_index: int | None = None
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        count, ignore = classes_and_ignore(self.num_classes, self.ignore_index)
        return {"num_classes": count, "ignore_index": ignore}

    def extend(self, plan: Plan) -> Plan:
        table = plan.new_table(plan.dtype, REJECT).with_range(0, self.num_classes - 1, KEEP)
        verdict = f"is outside 0..{self.num_classes - 1}"
        if self.ignore_index is not None:
            table = table.with_range(self.ignore_index, self.ignore_index, KEEP)
            verdict += f" and is not the ignore value {self.ignore_index}"
        fix = "Remap it to a class or to the ignore value with RemapLabels, or raise num_classes."
        return plan.require(table, Rule(LabelRangeError, verdict, fix, self.num_classes))


@dataclass(frozen=True, eq=False, repr=False)
class BinarizeLabels(LabelTransform):
    """Give uint8 1 where the value is at least ``threshold``, and 0 elsewhere.

    Fractions are an error under a whole threshold, since 128 would empty a mask that was divided by 255.
    A threshold such as 0.5 or 127.5 says that they are expected.

    >>> BinarizeLabels(128)([0, 7, 250]).tolist()
    [0, 0, 1]
    """

    threshold: float

    def check_arguments(self) -> dict[str, Any]:
        if isinstance(self.threshold, str) or not math.isfinite(self.threshold):
            raise ValueError(f"threshold must be a finite number, not {self.threshold!r}")
        return {"threshold": (int if self.threshold == int(self.threshold) else float)(self.threshold)}

    def is_class(self, result: float) -> bool:
        return result in (0, 1)

    def extend(self, plan: Plan) -> Plan:
        first = math.ceil(self.threshold)
        if first != self.threshold and plan.source.kind == "f":
            plan, first = replace(plan, threshold=self.threshold), 1
        return plan.look_up(plan.new_table(UINT8, SET, 0).with_range(first, 2**64, SET, 1), UINT8)
