"""The two forms of target that a loss may expect, class indices and channels, and the check of each.

The checks are given the target twice. ``target`` is the tensor as the loss sees it, and ``values`` is the plain
tensor behind it, from ``tensors.values_of``.
"""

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
from remaplabels.loss_guard.deferred_faults import DeferredFault, ErrorIfRefused
from remaplabels.loss_guard.wording import Complaint

SUM_TOLERANCE = 0.02  # In bfloat16, probabilities that should add up to 1 may miss it by this much.

_warned_of_fractions: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()


class Fractions(Enum):
    """What a value between 0 and 1 is to a loss that takes channels."""

    SOFT_LABEL = auto()  # It is meant, and passes in silence.
    DOUBTFUL = auto()  # The loss runs, but such a target is more often an interpolated mask, so it gets a warning.
    WRONG = auto()  # It is an error.


@dataclass(frozen=True, kw_only=True)
class ExpectedTarget:
    """What one call of a loss needs of its target."""

    caption: str  # how messages name the call, such as "DiceLoss with 4 classes"
    shape: shapes.Shape | None = None  # None if the shape is not checked
    reshapes: bool = False  # whether the loss takes the same pixels in any shape
    other_form: shapes.OtherForm | None = None  # the advice if indices and channels were confused
    ignore: int | None = None  # the value that the loss skips
    offers_ignore: bool = False  # whether the loss has an ignore_index, so that advice may name it
    batched: bool = True  # whether the first axis counts samples
    has_channels: ClassVar[bool] = False

    def check(self, target: torch.Tensor) -> DeferredFault | None:
        """Raise for what is surely wrong, and return what only running the loss can tell."""
        values = tensors.values_of(target)
        if values is None:
            return None
        shape_error = self._check_shape(target)
        self._check_values(target, values)
        error = self._dtype_error(target)
        if error is None:
            error = shape_error
        if error is None:
            return None
        return ErrorIfRefused(placed(error, None, self.caption))

    def _check_shape(self, target: torch.Tensor) -> LabelError | None:
        """Raise if pixels would meet the wrong predictions. Return the error for a shape that may only be refused."""
        if self.shape is None or list(target.shape) == list(self.shape):
            return None
        error = shapes.wrong_shape(target.shape, self.shape, self.other_form)
        if not shapes.holds_the_same_pixels(target.shape, self.shape):
            raise placed(error, None, self.caption)
        if self.reshapes:
            return None
        return error

    def _check_values(self, target: torch.Tensor, values: torch.Tensor) -> None:
        """Raise for a wrong value, and warn of a doubtful one."""
        raise NotImplementedError

    def _dtype_error(self, target: torch.Tensor) -> LabelError | None:
        """The error for a dtype that the loss may refuse."""
        raise NotImplementedError

    def _as_error(self, complaint: Complaint, target: torch.Tensor) -> LabelError:
        return complaint.as_error(target, self.caption, batched=self.batched, has_channels=self.has_channels)


@dataclass(frozen=True, kw_only=True)
class Indices(ExpectedTarget):
    """A class index for each pixel."""

    classes: int
    needs_int64: bool = False
    truncates: bool = False  # whether the loss casts floats, so that 1.00002 is still class 1
    averages: bool = False  # whether the loss divides by the number of pixels that are not ignored

    def _check_values(self, target: torch.Tensor, values: torch.Tensor) -> None:
        tolerance = 0.0
        if self.truncates:
            tolerance = TOLERANCE
        last_class = self.classes - 1
        extent = tensors.extent_of(values, self.ignore, measure_fractions=True)
        are_whole = extent.largest_fraction <= tolerance  # NaN fails this test, as it should.
        if are_whole and extent.is_within(-tolerance, last_class + tolerance):
            if extent.all_ignored and self.ignore is not None:
                wording.warn_all_ignored(self.caption, self.ignore, gives_nan=self.averages)
            return

        loss_options = options.in_a_loss_of_indices(self.classes, offers_ignore=self.offers_ignore)
        advice = wording.label_advice(self.classes, self.ignore, loss_options)
        if are_whole:
            complaint = Complaint(allowed=self._allows, verdict=wording.outside(last_class, self.ignore), advice=advice)
        else:
            complaint = _complaint_of_fractions(tolerance, advice)
        raise self._as_error(complaint, target)

    def _allows(self, found: Array) -> Array:
        is_class = (found > -1) & (found < self.classes)  # A float just below 0 is cast to class 0.
        return np.asarray(is_class | (found == self.ignore))

    def _dtype_error(self, target: torch.Tensor) -> LabelError | None:
        if not self.needs_int64 or target.dtype == torch.int64:
            return None
        advice = "End the dataset's transforms with CastLabelDtype(), which unlike .long() refuses fractions."
        return LabelDtypeError(f"the target is {target.dtype}, and class indices must be torch.int64\n{advice}")


@dataclass(frozen=True, kw_only=True)
class Channels(ExpectedTarget):
    """A value from 0 to 1 for each value of the prediction."""

    needs_float: bool = False
    tolerance: float = TOLERANCE  # how far rounding may take a value past 0 or 1
    fractions: Fractions = Fractions.SOFT_LABEL
    offers_soft_label: bool = False  # whether the loss has MONAI's soft_label, so that advice may name it
    loss: torch.nn.Module | None = None  # the module, so that it is warned of fractions only once
    # MONAI's ignore_index for a one-hot target. If it is a class, that channel marks the ignored pixels.
    # If not, they are the pixels that are 0 in every channel.
    one_hot_ignore: int | None = None
    has_channels: ClassVar[bool] = True

    def range_error(self, target: torch.Tensor) -> LabelError:
        """The error for a target that is known to hold a value outside 0..1."""
        complaint = Complaint(allowed=self._allows, verdict=wording.outside(1, self.ignore), advice=self._advice())
        return self._as_error(complaint, target)

    def _allows(self, found: Array) -> Array:
        in_range = (found >= -self.tolerance) & (found <= 1 + self.tolerance)
        return np.asarray(in_range | (found == self.ignore))

    def _check_values(self, target: torch.Tensor, values: torch.Tensor) -> None:
        minds_fractions = self.fractions is not Fractions.SOFT_LABEL and self.loss not in _warned_of_fractions
        extent = tensors.extent_of(values, self.ignore, measure_fractions=minds_fractions)
        if not extent.is_within(-self.tolerance, 1 + self.tolerance):
            raise self.range_error(target)
        if extent.largest_fraction > self.tolerance:
            self._report_fractions(target, values)
        if extent.all_ignored and self.ignore is not None:
            wording.warn_all_ignored(self.caption, self.ignore, gives_nan=False)
        if self.one_hot_ignore is not None and _all_ignored_in_one_hot(target, values, self.one_hot_ignore):
            wording.warn_all_ignored(self.caption, self.one_hot_ignore, gives_nan=False)

    def _report_fractions(self, target: torch.Tensor, values: torch.Tensor) -> None:
        if self.fractions is Fractions.WRONG:
            raise self._as_error(_complaint_of_fractions(self.tolerance, self._advice()), target)
        if _are_probabilities_of_classes(target, values):
            return
        distance_from_whole = (values - values.round()).abs().max()
        if distance_from_whole <= self.tolerance:  # A value such as 0.99999 has a large fraction, but means 1.
            return
        self._warn_of_fractions(target)

    def _warn_of_fractions(self, target: torch.Tensor) -> None:
        advice_if_wrong = self._advice()
        if self.offers_soft_label:
            advice_if_meant = "If they are soft labels, pass soft_label=True to the loss."
        else:
            advice_if_meant = "If they are soft labels, all is well."

        def advice(census: Census, offenders: Array, dims: int) -> str:
            return f"{advice_if_wrong(census, offenders, dims)}\n{advice_if_meant}"

        complaint = replace(_complaint_of_fractions(self.tolerance, advice), verdict="is neither 0 nor 1")
        wording.warn(str(self._as_error(complaint, target)))
        if self.loss is not None:
            _warned_of_fractions.add(self.loss)

    def _advice(self) -> wording.Advice:
        """Each channel is advised on as a mask of two classes."""
        loss_options = options.in_a_loss_of_channels(offers_ignore=self.offers_ignore)
        return wording.label_advice(classes=2, ignore=self.ignore, loss_options=loss_options)

    def _dtype_error(self, target: torch.Tensor) -> LabelError | None:
        if not self.needs_float or target.is_floating_point():
            return None
        return LabelDtypeError(f'the target is {target.dtype}, not float\nUse CastLabelDtype("float32").')


def _complaint_of_fractions(tolerance: float, advice: wording.Advice) -> Complaint:
    def is_whole(found: Array) -> Array:
        fractions, _ = np.modf(found)
        return np.asarray(np.isfinite(found) & (np.abs(fractions) <= tolerance))

    return Complaint(
        allowed=is_whole, verdict="is not a whole number", advice=advice, noun="value", error=LabelFractionError
    )


def _class_axis(target: torch.Tensor) -> int:
    """The target's axis 1, counted from the end, because its values may have axes of ``vmap`` in front."""
    return 1 - int(target.ndim)


def _are_probabilities_of_classes(target: torch.Tensor, values: torch.Tensor) -> bool:
    """Whether the channels of each pixel add up to 1, as in ``soft_targets``, or to 0 where it is masked."""
    if target.ndim < 2 or target.shape[1] == 1:
        return False
    sums = values.sum(_class_axis(target))
    adds_up_to_one = (sums - 1).abs() <= SUM_TOLERANCE
    return bool((adds_up_to_one | (sums == 0)).all())


def _all_ignored_in_one_hot(target: torch.Tensor, values: torch.Tensor, ignore: int) -> bool:
    if 0 <= ignore < target.shape[1]:
        ignored_channel = values.select(_class_axis(target), ignore)
        return bool((ignored_channel == 1).all())
    return not values.any()
