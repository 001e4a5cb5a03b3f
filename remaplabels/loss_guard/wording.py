"""The slow path: from a target that is wrong to the value, the sample, the cause and the fix."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from remaplabels import containers
from remaplabels.dtypes import Array
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import Census, take_census
from remaplabels.engine.plan import Rule
from remaplabels.errors import LabelError, LabelRangeError, placed
from remaplabels.explain import causes, pixel_causes
from remaplabels.explain.evidence import Evidence
from remaplabels.explain.faults import fault_of, spatial_dims, unit_for, value_fault
from remaplabels.explain.options import Options
from remaplabels.explain.value_causes import ValueCauses
from remaplabels.loss_guard import tensors

DEFAULT_IGNORE = -100  # torch's, which the user did not choose
LARGEST_LABEL = 2.0**63
LIBRARIES = {"remaplabels", "torch", "monai", "segmentation_models_pytorch"}  # that a warning does not point into

Advice = Callable[[Census, Array, int], str]  # from the census, the offenders and the number of dimensions


@dataclass(frozen=True)
class Complaint:
    """What is wrong with some values of a tensor."""

    allowed: Callable[[Array], Array]
    verdict: str
    advice: Advice
    noun: str = "label"
    error: type[LabelError] = LabelRangeError

    def about(self, tensor: torch.Tensor, call: str, batched: bool, *, channels: bool = False) -> LabelError:
        """``batched`` says whether the first axis counts samples, and ``channels`` whether the next is not space."""
        whole = tensors.before_flattening(tensor)
        array = containers.as_numpy(tensors.values_of(whole))
        batched = array.ndim > 0 and (batched or array.ndim > tensor.ndim)
        space = array.shape[1:] if batched else array.shape
        if channels and len(space) > 2:
            space = space[1:]

        census = take_census(pieces(array))
        fault = fault_of(census, ~self.allowed(census.values), census.values, self.error, self.verdict, None)
        fault = replace(fault, noun=self.noun)
        position = fault.position(pieces(array))
        error = fault.as_error(position, unit_for(space), self.advice(census, fault.offenders, spatial_dims(space)))
        sample = _sample_name(tensor, position[0], len(array)) if batched else None
        return placed(error, sample, call)


def _sample_name(tensor: torch.Tensor, sample: int, samples: int) -> str:
    name = f"sample {sample} of the batch"
    files = getattr(tensor, "meta", {}).get("filename_or_obj")
    if isinstance(files, list | tuple) and len(files) == samples:
        return f"{name}, {files[sample]}"
    return name


def outside(top: int, ignore: int | None) -> str:
    if ignore in (None, DEFAULT_IGNORE):
        return f"is outside 0..{top}"
    return f"is outside 0..{top} and is not ignore_index={ignore}"


def label_advice(classes: int, ignore: int | None, say: Options) -> Advice:
    def advice(census: Census, bad: Array, dims: int) -> str:
        sizes = np.abs(bad.astype(np.float64))
        if ((sizes < LARGEST_LABEL) & (sizes == np.rint(sizes))).all():
            return _cause_of_whole_numbers(census, bad, dims, classes, ignore).advice(say)
        return pixel_causes.of_fraction(census, bad).advice(say)

    return advice


def _cause_of_whole_numbers(census: Census, bad: Array, dims: int, classes: int, ignore: int | None) -> causes.Cause:
    ignored = census.values == ignore
    if ignore == DEFAULT_IGNORE and not ignored.any():
        ignore = None  # so that the advice is to choose one
    kept = ~ignored | ((census.values >= 0) & (census.values < classes))
    census = replace(census, values=census.values[kept].astype(np.int64), counts=census.counts[kept])
    rule = Rule(num_classes=classes)
    fault = value_fault(census, np.isin(census.values, bad), census.values, rule, dims)
    if fault.seen is None:
        return fault.cause_alone(None)
    cause = ValueCauses(Evidence([fault.seen], rule, ignore))(fault.seen)
    if isinstance(cause, causes.BlackAndWhite) and classes > 2:
        return replace(cause, two_classes=False)  # a batch of background and padding looks the same
    return cause


def warn_all_ignored(call: str, ignore: int, *, gives_nan: bool) -> None:
    outcome = "the loss is NaN" if gives_nan else "nothing is learnt from it"
    warn(
        f"every pixel of the batch is ignored (ignore_index={ignore}), so {outcome}\n  {call}\n"
        "  Skip such batches, or crop where there are labels. If it happens often, check whether a class, "
        "such as the white of a black and white mask, is taken for the ignore value."
    )


def warn(message: str) -> None:
    """At the user's own line."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
