"""A check for each torch function that can assert on a label. Each takes the function's name, then its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.loss_guard import tensors
from remaplabels.loss_guard.deferred_faults import Doubt, IfLearnt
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
    *_: object,
    **__: object,
) -> Doubt | None:
    if tensors.values_of(target) is None:
        return None
    return _class_targets(name, input.shape, target, ignore_index, _reduction(size_average, reduce, reduction))


def _linear_cross_entropy(
    name: str,
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    reduction: str = "mean",
    ignore_index: int | None = None,
    **_: object,
) -> Doubt | None:
    logits_shape = [*input.shape[:-1], *linear_weight.shape[:-1]]
    ignore = DEFAULT_IGNORE if ignore_index is None else ignore_index
    return _class_targets(name, logits_shape, target, ignore, reduction)


def _class_targets(name: str, logits_shape: Sequence[int], target: Tensor, ignore: int, reduction: str) -> Doubt | None:
    shape = list(logits_shape)
    is_soft = target.is_floating_point() and list(target.shape) == shape
    if is_soft or not shape:
        return None
    batched = len(shape) > 1
    classes = shape.pop(1 if batched else 0)
    one_hot = "If it is one-hot, pass target.argmax(1)."
    if name != "nll_loss":
        one_hot = "If it is one-hot, pass indices, or make it float, with the classes on axis 1."
    wanted = Indices(
        call=f"{name} with {counted(classes, 'class')}",
        shape=shape,
        reshapes=not batched,
        other_form=OtherForm(classes, one_hot),
        classes=classes,
        ignore=int(ignore),
        offers_ignore=True,
        batched=batched,
        needs_int64=True,
        averages=reduction == "mean",
    )
    return wanted.check(target)


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """torch's two older arguments outrank ``reduction``."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is False:
        return "none"
    return "sum" if size_average is False else "mean"


def _wanted_by_binary_loss(name: str, input: Tensor) -> Channels:
    other_form = None
    if input.ndim > 1:
        classes = input.shape[1]
        other_form = OtherForm(classes, f"If it holds class indices, use OneHotLabels({classes}), or cross_entropy.")
    return Channels(call=name, shape=input.shape, other_form=other_form, needs_float=True, batched=input.ndim > 1)


def _binary_cross_entropy(name: str, input: Tensor, target: Tensor, *_: object, **__: object) -> Doubt | None:
    predictions = tensors.values_of(input)
    if predictions is None:
        return None
    wanted = replace(_wanted_by_binary_loss(name, input), slack=0)
    doubt = wanted.check(target)
    if not tensors.extent_of(predictions).is_within(0, 1):
        advice = "Pass probabilities, or use binary_cross_entropy_with_logits. NaN means that training has diverged."
        complaint = Complaint(lambda found: (found >= 0) & (found <= 1), "is outside 0..1", lambda *_: advice)
        raise replace(complaint, noun="prediction").about(input, name, wanted.batched)
    return doubt


def _binary_cross_entropy_with_logits(
    name: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    *_: object,
    **__: object,
) -> Doubt | None:
    """Its kernel takes any target, so a pixel may be masked by its weight, or afterwards."""
    values = tensors.values_of(target)
    if values is None:
        return None
    wanted = _wanted_by_binary_loss(name, input)
    if not (values.shape == target.shape == input.shape and values.is_floating_point()):
        return wanted.check(target)
    if tensors.extent_of(values).is_within(-wanted.slack, 1 + wanted.slack):
        return None

    weights = tensors.values_of(weight)
    if weights is not None:
        target = values = values.masked_fill((weights == 0) & values.isfinite(), 0)
    if _reduction(size_average, reduce, reduction) != "none":
        return wanted.check(target)
    bad = ~((values >= -wanted.slack) & (values <= 1 + wanted.slack))
    if not bad.any():
        return None
    warning = (
        f"label {values[bad][0].item():g} is outside 0..1\n  {name}\n"
        "  The loss is right only if you mask those pixels out before you reduce it. If they are the foreground "
        'of a black and white mask, use get_convention("binary255").to_train().'
    )
    has_foreground = bool(((values > 0) & ~bad).any())
    return IfLearnt(bad, lambda: wanted.out_of_range(target), warning, likely=not has_foreground)


def _one_hot(
    name: str, input: Tensor | None = None, num_classes: int | Tensor = -1, tensor: Tensor | None = None
) -> Doubt | None:
    labels = tensor if input is None else input
    values = tensors.values_of(labels)
    if labels is None or values is None:
        return None
    classes = int(num_classes)
    if classes < 1:
        classes = max(1, int(tensors.extent_of(values.nan_to_num()).most) + 1)
    call = f"{name} with {counted(classes, 'class')}"
    # Two axes may be those of one mask.
    return Indices(call=call, classes=classes, batched=labels.ndim > 2, needs_int64=True).check(labels)


def _scatter(
    name: str, input: Tensor, dim: object = None, index: Tensor | None = None, *_: object, **__: object
) -> Doubt | None:
    if not isinstance(index, Tensor) or index.is_floating_point():
        return None
    if not isinstance(dim, int) or not -input.ndim <= dim < input.ndim:
        return None
    classes = input.shape[dim]
    call = f"{name} into {counted(classes, 'channel')}, as in one-hot encoding for a Dice loss"
    return Indices(call=call, classes=classes, batched=dim % input.ndim > 0).check(index)


def _embedding(name: str, input: Tensor, weight: Tensor, *_: object, **__: object) -> None:
    values, rows = tensors.values_of(input), len(weight)
    if values is None or values.is_floating_point() or tensors.extent_of(values).is_within(0, rows - 1):
        return

    def advice(census: Census, bad: Array, dims: int) -> str:
        if bad.min() < 0:
            return "Indices start at 0: give padding a row of its own."
        return f"Make the table at least {int(bad.max()) + 1:,} rows long, or crop or wrap the indices."

    verdict = f"is outside an embedding table of {counted(rows, 'row')}, 0..{rows - 1}"
    complaint = Complaint(lambda found: (found >= 0) & (found < rows), verdict, advice, "index")
    raise complaint.about(input, name, batched=input.ndim > 1)


CHECKS: dict[Callable[..., Any], Callable[..., Doubt | None]] = {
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
if hasattr(functional, "linear_cross_entropy"):  # older releases of torch lack it
    CHECKS[functional.linear_cross_entropy] = _linear_cross_entropy
