"""Checking the arguments of losses and lookups before their kernels can assert."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from remaplabels import containers
from remaplabels.dtypes import Array
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import Census, take_census
from remaplabels.engine.plan import TOLERANCE, Rule
from remaplabels.errors import LabelDtypeError, LabelError, LabelRangeError, LabelShapeError, placed
from remaplabels.explain import pixel_causes
from remaplabels.explain.faults import fault_of, spatial_dims, unit_for, value_fault
from remaplabels.explain.options import IN_A_LOSS, IN_A_LOSS_WITHOUT_IGNORE
from remaplabels.text import counted

Advice = Callable[[Census, Array, int], str]  # from the census, the offenders and the number of dimensions


class guard(TorchFunctionMode):  # named like torch.no_grad, as it is used alike
    """Around training code, raise our error in place of a CUDA assert. No result or gradient changes.

    >>> with guard():
    ...     functional.one_hot(torch.tensor([0, 1, 2]), 3).sum().item()
    3
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (check := CHECKS.get(func)) is None or torch.compiler.is_compiling():
            return func(*args, **kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            suspicion = check(func.__name__, *args, **kwargs)
        try:
            return func(*args, **kwargs)
        except (RuntimeError, TypeError) as error:
            if suspicion is None:
                raise
            raise placed(suspicion, None, func.__name__) from error


# Each check raises for values that a kernel would assert on. A doubtful dtype it only returns, as torch refuses
# those harmlessly, and which it takes varies by release and device.


def _class_targets(
    name: str,
    input: Any,
    target: Any,
    weight: Any = None,
    size_average: Any = None,
    ignore_index: int = -100,
    *_: Any,
    **__: Any,
) -> LabelError | None:
    if not (_has_values(target) and input.ndim) or (target.is_floating_point() and target.shape == input.shape):
        return None  # soft targets
    count, wanted = input.shape[input.ndim > 1], [*input.shape[: input.ndim > 1], *input.shape[2:]]
    call = f"{name} with {counted(count, 'class')}"
    if list(target.shape) != wanted and not (input.ndim == 1 and target.numel() == 1):
        raise placed(_wrong_shape(list(target.shape), wanted, count), None, call)
    if not target.is_floating_point():
        _indices(target, count, ignore_index, call, batched=input.ndim > 1)
    return _doubt_dtype(target)


def _wrong_shape(shape: list[int], wanted: list[int], count: int) -> LabelError:
    long, needed = ([n for n in lengths if n != 1] for lengths in (shape, wanted))
    extra = [n for axis, n in enumerate(long) if long[:axis] + long[axis + 1 :] == needed]
    if long == needed and len(shape) > len(wanted):
        advice = "Remove its channel axis: target.squeeze(1), or SqueezeLabelChannel() in the dataset."
    elif long == needed:
        advice = "Give it a channel axis: target.unsqueeze(1), or AddLabelChannel() in the dataset."
    elif extra and extra[0] in (3, 4):
        advice = (
            f"It looks as if your masks have {'three' if extra[0] == 3 else 'four'} channels. For black and white, use "
            'get_convention("binary255").to_train(); for colours, RGBToClassIndex(palette).'
        ) + "\nIf it is one-hot, make it float, with the classes on axis 1." * (extra[0] == count)
    elif count in extra:
        advice = "It looks one-hot: pass indices, or make it float, with the classes on axis 1."
    elif sorted(shape) == sorted(wanted):
        advice = "Its axes are transposed, as when MONAI reads a PNG and another reader its image."
    else:
        advice = "Resize the output or, with nearest-neighbour interpolation, the label."
    return LabelShapeError(f"the target has shape {shape}, and the loss needs {wanted}\n{advice}")


def _doubt_dtype(target: Any) -> LabelError | None:
    if target.dtype == torch.int64:
        return None
    advice = "End the dataset's transforms with CastLabelDtype(), which unlike .long() refuses fractions."
    return LabelDtypeError(f"the target is {target.dtype}, and class indices must be torch.int64\n{advice}")


def _probabilities(name: str, input: Any, target: Any, *_: Any, **__: Any) -> LabelError | None:
    if not _has_values(target):
        return None
    if target.shape != input.shape:
        raise placed(_wrong_shape(list(target.shape), list(input.shape), 0), None, name)
    slack = TOLERANCE * name.endswith("logits")  # that loss does not assert, so it may be given rounding errors
    if not _within(target, -slack, 1 + slack):
        _explain(target, lambda v: (v >= 0) & (v <= 1), "label", "is outside 0..1", name, _label_cause(2), True)
    if not slack and not _within(input, 0, 1):
        advice = "Pass probabilities, or use binary_cross_entropy_with_logits. NaN means that training has diverged."
        _explain(input, lambda v: (v >= 0) & (v <= 1), "prediction", "is outside 0..1", name, lambda *_: advice, True)
    if target.is_floating_point():
        return None
    return LabelDtypeError(f'the target is {target.dtype}, not float\nUse CastLabelDtype("float32").')


def _one_hot(name: str, input: Any = None, num_classes: int = -1, tensor: Any = None) -> LabelError | None:
    labels = tensor if input is None else input
    if _has_values(labels) and labels.dtype == torch.int64:
        count = num_classes if num_classes > 0 else max(1, int(labels.max()) + 1)
        _indices(labels, count, None, f"{name} with {counted(count, 'class')}", batched=labels.ndim > 1)
    return _doubt_dtype(labels)


def _scatter(name: str, input: Any, dim: Any = None, index: Any = None, *_: Any, **__: Any) -> None:
    if (
        _has_values(index)
        and isinstance(dim, int)
        and -input.ndim <= dim < input.ndim
        and not index.is_floating_point()
    ):
        count = input.shape[dim]
        call = f"{name} into {counted(count, 'channel')}, as in one-hot encoding for a Dice loss"
        _indices(index, count, None, call, batched=dim % input.ndim > 0)


def _embedding(name: str, input: Any, weight: Any, *_: Any, **__: Any) -> None:
    if _has_values(input) and not input.is_floating_point() and not _within(input, 0, (rows := len(weight)) - 1):

        def advice(census: Any, bad: Array, dims: int) -> str:
            if bad.min() < 0:
                return "Indices start at 0: give padding a row of its own."
            return f"Make the table at least {int(bad.max()) + 1:,} rows long, or crop or wrap the indices."

        verdict = f"is outside an embedding table of {counted(rows, 'row')}, 0..{rows - 1}"
        _explain(input, lambda v: (v >= 0) & (v < rows), "index", verdict, name, advice, input.ndim > 1)


def _indices(target: Any, count: int, ignore: int | None, call: str, batched: bool) -> None:
    if not _within(target, 0, count - 1, ignore):
        verdict = f"is outside 0..{count - 1}" + f" and is not ignore_index={ignore}" * (ignore not in (None, -100))
        cause = _label_cause(count, ignore)
        _explain(target, lambda v: (v >= 0) & (v < count) | (v == ignore), "label", verdict, call, cause, batched)


def _has_values(tensor: Any) -> bool:
    """Meta, fake, nested and vmapped tensors have none to read."""
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta or tensor.is_nested or not tensor.numel():
        return False
    return not (torch._C._functorch.is_functorch_wrapped_tensor(tensor) or type(tensor).__name__ == "FakeTensor")


def _within(tensor: Any, low: float, high: float, ignore: int | None = None) -> bool:
    """With one synchronisation. The bounds are compared as Python numbers, as torch would wrap them to the dtype."""
    if not _has_values(tensor):
        return True
    tensor = tensor.detach() if tensor.is_floating_point() else tensor.long()
    if ignore is not None:
        tensor = tensor.masked_fill(tensor == ignore, low)
    least, most = torch.stack(torch.aminmax(tensor)).tolist()
    return bool(low <= least and most <= high)


def _label_cause(count: int, ignore: int | None = None) -> Advice:
    """``ignore`` is None for a call that has no such argument."""
    say = IN_A_LOSS_WITHOUT_IGNORE if ignore is None else IN_A_LOSS

    def advice(census: Census, bad: Array, dims: int) -> str:
        if not np.isfinite(bad).all() or (bad != np.rint(bad)).any():
            return pixel_causes.of_fraction(census, bad).advice(say)
        scored = census.values != ignore
        census = replace(census, values=census.values[scored].astype(np.int64), counts=census.counts[scored])
        fault = value_fault(census, np.isin(census.values, bad), census.values, Rule(num_classes=count), dims)
        return fault.cause_alone(None).advice(say)

    return advice


def _explain(
    tensor: Any, allowed: Callable[[Array], Array], noun: str, verdict: str, call: str, advice: Advice, batched: bool
) -> NoReturn:
    array = containers.as_numpy(tensor)
    census = take_census(pieces(array))
    space = array.shape[batched:]
    fault = replace(fault_of(census, ~allowed(census.values), census.values, LabelRangeError, verdict, None), noun=noun)
    position, name = fault.position(pieces(array)), None
    if batched and array.ndim:
        files = getattr(tensor, "meta", {}).get("filename_or_obj")
        file = files[position[0]] if isinstance(files, list | tuple) and len(files) == len(array) else None
        name = f"sample {position[0]} of the batch" + (f", {file}" if file else "")
    error = fault.as_error(position, unit_for(space), advice(census, fault.offenders, spatial_dims(space)))
    raise placed(error, name, call)


CHECKS: dict[Any, Callable[..., LabelError | None]] = {
    functional.cross_entropy: _class_targets,
    functional.nll_loss: _class_targets,
    functional.binary_cross_entropy: _probabilities,
    functional.binary_cross_entropy_with_logits: _probabilities,
    functional.one_hot: _one_hot,
    functional.embedding: _embedding,
    torch.scatter: _scatter,
    torch.Tensor.scatter: _scatter,
    torch.Tensor.scatter_: _scatter,
}
