"""The two forms of target that a loss may want, class indices and channels, and the check of each."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar

import numpy as np
import torch

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelDtypeError, LabelError, LabelFractionError, placed
from remaplabels.explain import options
from remaplabels.loss_guard import shapes, tensors, wording
from remaplabels.loss_guard.deferred_faults import Doubt, IfRefused
from remaplabels.loss_guard.wording import Complaint

SUM_TOLERANCE = 0.02  # what bfloat16 leaves of probabilities that add up to 1

_warned_of_fractions: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()


class Fractions(Enum):
    """What a value between 0 and 1 is to a loss that takes channels."""

    SOFT_LABEL = auto()
    DOUBTFUL = auto()  # it runs, but such a target is more often an interpolated mask
    WRONG = auto()


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What one call of a loss needs of its target."""

    call: str  # as messages name it
    shape: shapes.Shape | None = None
    reshapes: bool = False  # whether it takes the same pixels in any shape
    other_form: shapes.OtherForm | None = None
    ignore: int | None = None
    offers_ignore: bool = False  # whether advice may name its ignore_index
    batched: bool = True  # whether the first axis counts samples
    has_channels: ClassVar[bool] = False

    def check(self, target: torch.Tensor) -> Doubt | None:
        """Raise for what is surely wrong, and return what only running the loss can tell."""
        values = tensors.values_of(target)
        if values is None:
            return None
        shape_error = self._shape_error(target)
        self._check_values(target, values)
        error = self._dtype_error(target) or shape_error
        if error is None:
            return None
        return IfRefused(placed(error, None, self.call))

    def _shape_error(self, target: torch.Tensor) -> LabelError | None:
        if self.shape is None or list(target.shape) == list(self.shape):
            return None
        error = shapes.wrong_shape(target.shape, self.shape, self.other_form)
        if not shapes.holds_the_same_pixels(target.shape, self.shape):
            raise placed(error, None, self.call)
        return None if self.reshapes else error

    def _check_values(self, target: torch.Tensor, values: torch.Tensor) -> None:
        raise NotImplementedError

    def _dtype_error(self, target: torch.Tensor) -> LabelError | None:
        raise NotImplementedError

    def _error(self, complaint: Complaint, target: torch.Tensor) -> LabelError:
        return complaint.about(target, self.call, self.batched, channels=self.has_channels)


@dataclass(frozen=True, kw_only=True)
class Indices(Wanted):
    """A class index for each pixel."""

    classes: int
    needs_int64: bool = False
    truncates: bool = False  # whether it casts floats, so that 1.00002 is still class 1
    averages: bool = False  # whether it divides by the number of pixels that are not ignored

    def _check_values(self, target: torch.Tensor, values: torch.Tensor) -> None:
        extent = tensors.extent_of(values, self.ignore, fractions=True)
        slack = TOLERANCE if self.truncates else 0
        top = self.classes - 1
        if extent.fraction <= slack and extent.is_within(-slack, top + slack):
            if extent.all_ignored and self.ignore is not None:
                wording.warn_all_ignored(self.call, self.ignore, gives_nan=self.averages)
            return

        say = options.in_a_loss_of_indices(self.classes, offers_ignore=self.offers_ignore)
        advice = wording.label_advice(self.classes, self.ignore, say)
        if not extent.fraction <= slack:  # as NaN is not
            raise self._error(_not_whole(slack, advice), target)

        def allowed(found: Array) -> Array:
            return np.asarray((found > -1) & (found < self.classes) | (found == self.ignore))

        raise self._error(Complaint(allowed, wording.outside(top, self.ignore), advice), target)

    def _dtype_error(self, target: torch.Tensor) -> LabelError | None:
        if not self.needs_int64 or target.dtype == torch.int64:
            return None
        advice = "End the dataset's transforms with CastLabelDtype(), which unlike .long() refuses fractions."
        return LabelDtypeError(f"the target is {target.dtype}, and class indices must be torch.int64\n{advice}")


@dataclass(frozen=True, kw_only=True)
class Channels(Wanted):
    """A value from 0 to 1 for each value of the prediction."""

    needs_float: bool = False
    slack: float = TOLERANCE  # for rounding errors, where no kernel asserts on them
    fractions: Fractions = Fractions.SOFT_LABEL
    offers_soft_label: bool = False
    loss: torch.nn.Module | None = None  # which is warned of fractions only once
    one_hot_ignore: int | None = None  # MONAI's: the channel that marks ignored pixels, or else all zeros do
    has_channels: ClassVar[bool] = True

    def out_of_range(self, target: torch.Tensor) -> LabelError:
        def allowed(found: Array) -> Array:
            return np.asarray((found >= -self.slack) & (found <= 1 + self.slack) | (found == self.ignore))

        return self._error(Complaint(allowed, wording.outside(1, self.ignore), self._advice()), target)

    def _check_values(self, target: torch.Tensor, values: torch.Tensor) -> None:
        minds_fractions = self.fractions is not Fractions.SOFT_LABEL and self.loss not in _warned_of_fractions
        extent = tensors.extent_of(values, self.ignore, fractions=minds_fractions)
        if not extent.is_within(-self.slack, 1 + self.slack):
            raise self.out_of_range(target)
        if extent.fraction > self.slack:
            self._name_fractions(target, values)
        if extent.all_ignored and self.ignore is not None:
            wording.warn_all_ignored(self.call, self.ignore, gives_nan=False)
        if self.one_hot_ignore is not None and _all_ignored_in_one_hot(target, values, self.one_hot_ignore):
            wording.warn_all_ignored(self.call, self.one_hot_ignore, gives_nan=False)

    def _name_fractions(self, target: torch.Tensor, values: torch.Tensor) -> None:
        if self.fractions is Fractions.WRONG:
            raise self._error(_not_whole(self.slack, self._advice()), target)
        if _are_probabilities_of_classes(target, values) or (values - values.round()).abs().max() <= self.slack:
            return
        if_meant = "If they are soft labels, all is well."
        if self.offers_soft_label:
            if_meant = "If they are soft labels, pass soft_label=True to the loss."

        def advice(census: Census, bad: Array, dims: int) -> str:
            return f"{self._advice()(census, bad, dims)}\n{if_meant}"

        complaint = replace(_not_whole(self.slack, advice), verdict="is neither 0 nor 1")
        wording.warn(str(self._error(complaint, target)))
        if self.loss is not None:
            _warned_of_fractions.add(self.loss)

    def _advice(self) -> wording.Advice:
        return wording.label_advice(2, self.ignore, options.in_a_loss_of_channels(offers_ignore=self.offers_ignore))

    def _dtype_error(self, target: torch.Tensor) -> LabelError | None:
        if not self.needs_float or target.is_floating_point():
            return None
        return LabelDtypeError(f'the target is {target.dtype}, not float\nUse CastLabelDtype("float32").')


def _not_whole(slack: float, advice: wording.Advice) -> Complaint:
    def allowed(found: Array) -> Array:
        return np.asarray(np.isfinite(found) & (np.abs(np.modf(found)[0]) <= slack))

    return Complaint(allowed, "is not a whole number", advice, "value", LabelFractionError)


def _class_axis(target: torch.Tensor) -> int:
    """Counted from the end, as ``vmap`` puts axes of its own before the target's."""
    return 1 - int(target.ndim)


def _are_probabilities_of_classes(target: torch.Tensor, values: torch.Tensor) -> bool:
    """Whether the channels of each pixel add up to 1, as in ``soft_targets``, or to 0 where it is masked."""
    if target.ndim < 2 or target.shape[1] == 1:
        return False
    sums = values.sum(_class_axis(target))
    return bool((((sums - 1).abs() <= SUM_TOLERANCE) | (sums == 0)).all())


def _all_ignored_in_one_hot(target: torch.Tensor, values: torch.Tensor, ignore: int) -> bool:
    if 0 <= ignore < target.shape[1]:
        return bool((values.select(_class_axis(target), ignore) == 1).all())
    return not values.any()
