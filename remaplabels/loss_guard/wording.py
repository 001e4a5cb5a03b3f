"""The guard's messages. Once a target is known to be wrong, these find the value, the sample, the cause and a fix."""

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

DEFAULT_IGNORE = -100  # This is torch's default ignore_index, so the user did not choose it.
LABEL_LIMIT = 2.0**63  # A number of this size or more does not fit int64, and is not taken for a label.
LIBRARIES = {"remaplabels", "torch", "monai", "segmentation_models_pytorch"}  # A warning never points into these.

# Words the advice, given the census of a tensor, the values that were rejected and the number of spatial axes.
Advice = Callable[[Census, Array, int], str]


@dataclass(frozen=True, kw_only=True)
class Complaint:
    """What is wrong with some values of a tensor. Its message begins with the noun, a value and the verdict."""

    allowed: Callable[[Array], Array]  # says of each distinct value whether it is right
    verdict: str  # such as "is outside 0..3"
    advice: Advice
    noun: str = "label"
    error: type[LabelError] = LabelRangeError

    def as_error(self, tensor: torch.Tensor, caption: str, *, batched: bool, has_channels: bool = False) -> LabelError:
        """Find the wrong values in a tensor, and make the error that names them.

        Args:
            tensor: A tensor that holds some value that is not allowed.
            caption: How the message names the call that was given the tensor.
            batched: Whether the tensor's first axis counts samples.
            has_channels: Whether a sample's first axis counts channels.
        """
        array = containers.as_numpy(tensors.values_of(tensors.before_flattening(tensor)))
        if array.ndim > tensor.ndim:  # The batch was flattened, or vmap has hidden its first axis.
            batched = True
        elif array.ndim == 0:
            batched = False

        space = array.shape
        if batched:
            space = space[1:]
        if has_channels and len(space) > 2:
            space = space[1:]

        census = take_census(pieces(array))
        rejected = ~self.allowed(census.values)
        fault = fault_of(census, rejected, census.values, self.error, self.verdict, None)
        fault = replace(fault, noun=self.noun)
        position = fault.position(pieces(array))
        advice = self.advice(census, fault.offenders, spatial_dims(space))
        error = fault.as_error(position, unit_for(space), advice)

        sample_name = None
        if batched:
            sample_name = _sample_name(tensor, sample=position[0], batch_size=len(array))
        return placed(error, sample_name, caption)


def _sample_name(tensor: torch.Tensor, *, sample: int, batch_size: int) -> str:
    """A batch of MONAI's MetaTensors also knows the file of each sample."""
    name = f"sample {sample} of the batch"
    files = getattr(tensor, "meta", {}).get("filename_or_obj")
    if isinstance(files, list | tuple) and len(files) == batch_size:
        return f"{name}, {files[sample]}"
    return name


def outside(last_class: int, ignore: int | None) -> str:
    """The verdict on a value that is out of range."""
    if ignore in (None, DEFAULT_IGNORE):
        return f"is outside 0..{last_class}"
    return f"is outside 0..{last_class} and is not ignore_index={ignore}"


def label_advice(classes: int, ignore: int | None, loss_options: Options) -> Advice:
    """Advice that looks for the cause of a wrong label, and words its fix in the options that the loss has."""

    def advice(census: Census, offenders: Array, dims: int) -> str:
        if _are_whole_numbers(offenders):
            return _cause_of_whole_numbers(census, offenders, dims, classes, ignore).advice(loss_options)
        return pixel_causes.of_fraction(census, offenders).advice(loss_options)

    return advice


def _are_whole_numbers(values: Array) -> bool:
    sizes = np.abs(values.astype(np.float64))
    return bool(((sizes < LABEL_LIMIT) & (sizes == np.rint(sizes))).all())


def _cause_of_whole_numbers(
    census: Census, offenders: Array, dims: int, classes: int, ignore: int | None
) -> causes.Cause:
    is_ignored = census.values == ignore
    if ignore == DEFAULT_IGNORE and not is_ignored.any():
        ignore = None  # The advice will then be to choose an ignore value.

    # The ignore value says nothing of the cause, so it is left out unless it is also a class.
    is_class = (census.values >= 0) & (census.values < classes)
    kept = ~is_ignored | is_class
    census = replace(census, values=census.values[kept].astype(np.int64), counts=census.counts[kept])

    rule = Rule(num_classes=classes)
    fault = value_fault(census, np.isin(census.values, offenders), census.values, rule, dims)
    if fault.seen is None:
        return fault.cause_alone(None)
    find_cause = ValueCauses(Evidence([fault.seen], rule, ignore))
    cause = find_cause(fault.seen)
    if isinstance(cause, causes.BlackAndWhite) and classes > 2:
        return replace(cause, two_classes=False)  # A batch of only background and padding looks the same.
    return cause


def warn_all_ignored(caption: str, ignore: int, *, gives_nan: bool) -> None:
    """Warn of a batch in which every pixel is ignored."""
    if gives_nan:
        outcome = "the loss is NaN"
    else:
        outcome = "nothing is learnt from it"
    warn(
        f"every pixel of the batch is ignored (ignore_index={ignore}), so {outcome}\n  {caption}\n"
        "  Skip such batches, or crop where there are labels. If it happens often, check whether a class, "
        "such as the white of a black and white mask, is taken for the ignore value."
    )


def warn(message: str) -> None:
    """Give a warning that points at the user's own line, which is the nearest caller outside the libraries."""
    stacklevel = 1
    frame = inspect.currentframe()
    while frame is not None:
        package, _, _ = frame.f_globals.get("__name__", "").partition(".")
        if package not in LIBRARIES:
            break
        stacklevel += 1
        frame = frame.f_back
    warnings.warn(message, stacklevel=stacklevel)
