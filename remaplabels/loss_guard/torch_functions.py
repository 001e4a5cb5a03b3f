"""A check for each torch function that can assert on a label.

A check is given the function's name, and then the arguments of the call. So its parameters have torch's names and
positions, and it accepts and ignores those that it has no use for. It raises for what is surely wrong, and returns
a fault that only running the function can prove, or else None.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.loss_guard import tensors
from remaplabels.loss_guard.deferred_faults import DeferredFault, ErrorIfLearnt
from remaplabels.loss_guard.shapes import OtherForm
from remaplabels.loss_guard.targets import Channels, Indices
from remaplabels.loss_guard.wording import DEFAULT_IGNORE, Complaint
from remaplabels.text import counted


def _cross_entropy(
    name: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = DEFAULT_IGNORE,
    reduce: bool | None = None,
    reduction: str = "mean",
    *_args: object,
    **_kwargs: object,
) -> DeferredFault | None:
    if tensors.values_of(target) is None:
        return None
    reduction = _effective_reduction(size_average, reduce, reduction)
    return _check_class_indices(name, input.shape, target, ignore_index, reduction)


def _linear_cross_entropy(
    name: str,
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    reduction: str = "mean",
    ignore_index: int | None = None,
    **_kwargs: object,
) -> DeferredFault | None:
    if ignore_index is None:
        ignore_index = DEFAULT_IGNORE
    logits_shape = [*input.shape[:-1], *linear_weight.shape[:-1]]
    return _check_class_indices(name, logits_shape, target, ignore_index, reduction)


def _check_class_indices(
    name: str, logits_shape: Sequence[int], target: Tensor, ignore: int, reduction: str
) -> DeferredFault | None:
    shape = list(logits_shape)
    holds_probabilities = target.is_floating_point() and list(target.shape) == shape
    if holds_probabilities or not shape:
        return None

    batched = len(shape) > 1
    if batched:
        classes = shape.pop(1)
    else:
        classes = shape.pop()

    if name == "nll_loss":
        if_one_hot = "If it is one-hot, pass target.argmax(1)."
    else:
        if_one_hot = "If it is one-hot, pass indices, or make it float, with the classes on axis 1."

    expected = Indices(
        caption=f"{name} with {counted(classes, 'class')}",
        shape=shape,
        reshapes=not batched,
        other_form=OtherForm(classes, if_one_hot),
        classes=classes,
        ignore=int(ignore),
        offers_ignore=True,
        batched=batched,
        needs_int64=True,
        averages=reduction == "mean",
    )
    return expected.check(target)


def _effective_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction that torch will use. Its two deprecated arguments outrank ``reduction``."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is False:
        return "none"
    if size_average is False:
        return "sum"
    return "mean"


def _expected_by_binary_loss(name: str, input: Tensor) -> Channels:
    batched = input.ndim > 1
    other_form = None
    if batched:
        classes = input.shape[1]
        other_form = OtherForm(classes, f"If it holds class indices, use OneHotLabels({classes}), or cross_entropy.")
    return Channels(caption=name, shape=input.shape, other_form=other_form, needs_float=True, batched=batched)


def _binary_cross_entropy(
    name: str, input: Tensor, target: Tensor, *_args: object, **_kwargs: object
) -> DeferredFault | None:
    """Its kernel asserts that both the target and the prediction are within 0..1, with no room for rounding."""
    predictions = tensors.values_of(input)
    if predictions is None:
        return None
    expected = replace(_expected_by_binary_loss(name, input), tolerance=0)
    fault = expected.check(target)
    if tensors.extent_of(predictions).is_within(0, 1):
        return fault

    def advice(census: Census, offenders: Array, dims: int) -> str:
        return "Pass probabilities, or use binary_cross_entropy_with_logits. NaN means that training has diverged."

    complaint = Complaint(
        allowed=lambda found: (found >= 0) & (found <= 1), verdict="is outside 0..1", advice=advice, noun="prediction"
    )
    raise complaint.as_error(input, name, batched=expected.batched)


def _binary_cross_entropy_with_logits(
    name: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    *_args: object,
    **_kwargs: object,
) -> DeferredFault | None:
    """Its kernel takes any target, so a correct program may mask a bad pixel by its weight, or afterwards."""
    values = tensors.values_of(target)
    if values is None:
        return None
    expected = _expected_by_binary_loss(name, input)
    has_right_shape = values.shape == target.shape == input.shape
    if not has_right_shape or not values.is_floating_point():
        return expected.check(target)
    if tensors.extent_of(values).is_within(-expected.tolerance, 1 + expected.tolerance):
        return None

    weights = tensors.values_of(weight)
    if weights is not None:
        is_masked = (weights == 0) & values.isfinite()  # A weight of 0 does not cancel NaN or infinity.
        values = values.masked_fill(is_masked, 0)
        target = values
    if _effective_reduction(size_average, reduce, reduction) == "none":
        return _fault_unless_masked_later(expected, target, values)
    return expected.check(target)


def _fault_unless_masked_later(expected: Channels, target: Tensor, values: Tensor) -> DeferredFault | None:
    in_range = (values >= -expected.tolerance) & (values <= 1 + expected.tolerance)
    bad_pixels = ~in_range
    if not bad_pixels.any():
        return None
    warning = (
        f"label {values[bad_pixels][0].item():g} is outside 0..1\n  {expected.caption}\n"
        "  The loss is right only if you mask those pixels out before you reduce it. If they are the foreground "
        'of a black and white mask, use get_convention("binary255").to_train().'
    )
    has_other_foreground = bool(((values > 0) & in_range).any())
    return ErrorIfLearnt(
        bad_pixels=bad_pixels,
        make_error=lambda: expected.range_error(target),
        warning=warning,
        is_likely=not has_other_foreground,
    )


def _one_hot(
    name: str, input: Tensor | None = None, num_classes: int | Tensor = -1, tensor: Tensor | None = None
) -> DeferredFault | None:
    """torch's documentation calls the first argument ``tensor``, and its signature calls it ``input``."""
    if input is None:
        input = tensor
    values = tensors.values_of(input)
    if input is None or values is None:
        return None
    classes = int(num_classes)
    if classes < 1:  # torch then counts the classes from the largest label.
        largest = int(tensors.extent_of(values.nan_to_num()).maximum)
        classes = max(1, largest + 1)
    expected = Indices(
        caption=f"{name} with {counted(classes, 'class')}",
        classes=classes,
        batched=input.ndim > 2,  # Two axes may be those of one mask.
        needs_int64=True,
    )
    return expected.check(input)


def _scatter(
    name: str, input: Tensor, dim: object = None, index: Tensor | None = None, *_args: object, **_kwargs: object
) -> DeferredFault | None:
    """An index or an axis of the wrong kind is left for torch to refuse."""
    if not isinstance(index, Tensor) or index.is_floating_point():
        return None
    if not isinstance(dim, int) or not -input.ndim <= dim < input.ndim:
        return None
    classes = input.shape[dim]
    expected = Indices(
        caption=f"{name} into {counted(classes, 'channel')}, as in one-hot encoding for a Dice loss",
        classes=classes,
        batched=dim % input.ndim > 0,
    )
    return expected.check(index)


def _embedding(name: str, input: Tensor, weight: Tensor, *_args: object, **_kwargs: object) -> None:
    values = tensors.values_of(input)
    rows = len(weight)
    if values is None or values.is_floating_point():
        return
    if tensors.extent_of(values).is_within(0, rows - 1):
        return

    def advice(census: Census, offenders: Array, dims: int) -> str:
        if offenders.min() < 0:
            return "Indices start at 0: give padding a row of its own."
        return f"Make the table at least {int(offenders.max()) + 1:,} rows long, or crop or wrap the indices."

    complaint = Complaint(
        allowed=lambda found: (found >= 0) & (found < rows),
        verdict=f"is outside an embedding table of {counted(rows, 'row')}, 0..{rows - 1}",
        advice=advice,
        noun="index",
    )
    raise complaint.as_error(input, name, batched=input.ndim > 1)


CHECKS: dict[Callable[..., object], Callable[..., DeferredFault | None]] = {
    functional.cross_entropy: _cross_entropy,
    functional.nll_loss: _cross_entropy,
    functional.binary_cross_entropy: _binary_cross_entropy,
    functional.binary_cross_entropy_with_logits: _binary_cross_entropy_with_logits,
    functional.one_hot: _one_hot,
    functional.embedding: _embedding,
    torch.scatter: _scatter,
    Tensor.scatter: _scatter,
    Tensor.scatter_: _scatter,
}
if hasattr(functional, "linear_cross_entropy"):  # Older releases of torch lack it.
    CHECKS[functional.linear_cross_entropy] = _linear_cross_entropy
