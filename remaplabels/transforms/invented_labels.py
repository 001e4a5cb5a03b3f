"""Catching a step that invents labels."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from remaplabels import containers, samples
from remaplabels.containers import AnyLabel
from remaplabels.dtypes import Array, DType, bounds, holds
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import Census, first_position, first_position_outside, take_census
from remaplabels.engine.numpy_pass import too_large, whole_numbers
from remaplabels.engine.plan import TOLERANCE, Plan
from remaplabels.errors import LabelDtypeError, LabelError, UnknownLabelError, placed
from remaplabels.explain.causes import NEAREST, Rounded
from remaplabels.explain.faults import shown, unit_for
from remaplabels.explain.options import IN_A_TRANSFORM
from remaplabels.samples import AnySample, Fields
from remaplabels.text import counted, listed
from remaplabels.transforms import host_frames
from remaplabels.transforms.arguments import checked_tolerance, whole

FLOAT_BITS = {"float32": 24, "float16": 11, "bfloat16": 8}  # that each keeps of a whole number
SET_BY_MONAI = "allow_missing_keys", "lazy"  # attributes of a step
MOST_LABELS_SHOWN = 8  # of those that the input held
MOST_STEP_CHARACTERS = 120  # of the step's repr, in ours


class _Label(NamedTuple):
    array: Array
    file: str | None


class AssertNoNewLabels:
    """Wrap a resize or warp, and raise if its output holds a label that its input did not.

    It is called like ``step``: with a label, a sample, or albumentations' keywords. To MONAI it is the step that it
    wraps, so seeds, caching, inverses and lazy resampling are as they would be without it.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> mask = np.array([0, 0, 0, 2])
    >>> rl.AssertNoNewLabels(lambda label: label[1::2])(mask).tolist()
    [0, 2]

    Taking the mean of neighbours makes a class 1 at the edge of class 2:

    >>> rl.AssertNoNewLabels(lambda label: label.reshape(2, 2).mean(axis=1))(mask)
    Traceback (most recent call last):
    remaplabels.errors.UnknownLabelError: label 1 was not in the step's input (1 element, first at (1,)) ...

    Args:
        step: The step to watch.
        keys: Where a sample has its labels. By default they are the masks, or else the fields named like labels.
        allow: The values that the step may pad with. One that the label's dtype cannot hold is an error.
        tolerance: How far a float may lie from a whole number.

    Raises:
        TypeError: If ``step`` cannot be called. In a call, if no label is found in the sample.
        UnknownLabelError: In a call, if the output holds a value that is neither in the input nor allowed.
        LabelDtypeError: In a call, if the output's dtype cannot hold a value of ``allow``, or has rounded a label.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        *,
        keys: str | int | Collection[Hashable] | None = None,
        allow: int | Iterable[int] = (),
        tolerance: float = TOLERANCE,
    ) -> None:
        if not callable(step):
            raise TypeError(f"step must be callable, not {step!r}")
        self.step = step
        if isinstance(keys, str | int):
            keys = [keys]
        self.label_keys = keys
        if not isinstance(allow, Iterable):
            allow = [allow]
        self.allow = [whole(value, "allow") for value in allow]
        self.tolerance = checked_tolerance(tolerance)

    def __call__(self, *inputs: object, **named_inputs: object) -> AnySample:
        """Run the step, and compare the labels that it gives with those that it was given.

        Args:
            *inputs: The step's arguments: a label, a sample, or the fields of a sample.
            **named_inputs: The step's keywords, such as albumentations' ``image`` and ``mask``.

        Returns:
            What the step returns.
        """
        overrides = host_frames.lazy_overrides()
        if len(inputs) == 1:
            sample = inputs[0]
        elif inputs:
            sample = inputs
        else:
            sample = named_inputs
        known: set[float] = set()
        before = self._labels(sample, overrides)
        for label in before:
            known.update(self._read(_census(label.array).values))
        result = self.step(*inputs, **named_inputs)
        for label in self._labels(result, overrides):
            try:
                self._compare(label.array, known)
            except LabelError as error:
                raise placed(error, label.file or before[0].file, f"step: {self._caption()}") from None
        return result

    def _labels(self, sample: AnySample, overrides: Fields) -> list[_Label]:
        if containers.is_lone_label(sample):
            return [_resampled(sample, overrides)]
        labels = []
        for crop in samples.crops(sample):
            paths = samples.label_paths(crop, self.label_keys)
            for path, value in samples.fields(crop):
                if path in paths:
                    labels.append(_resampled(value, overrides.get(path[-1])))
        if not labels and not getattr(self.step, "allow_missing_keys", False):
            raise TypeError(f"found no label in the {type(sample).__name__}: name it, as in keys='label'")
        return labels

    def _read(self, values: Array) -> list[float]:
        """Each value as the label that any transform would read, or as it is where that is none."""
        plan = Plan.identity(values.dtype, values.shape, None, self.tolerance)
        numbers, are_whole = whole_numbers(values[:, np.newaxis], plan)
        return list(np.where(are_whole[:, 0], numbers[:, 0].astype(object), values.astype(object)))

    def _compare(self, label: Array, known: set[float]) -> None:
        """Raise if ``label`` holds a value that is not ``known`` or allowed, or one that its dtype has rounded."""
        self._check_padding_fits(label.dtype)
        census = _census(label)
        accepted = known.union(self.allow)
        is_new = np.array([value not in accepted for value in self._read(census.values)], bool)
        if is_new.any():
            value, where = _commonest(label, census, among=is_new)
            held = sorted(known)
            first_held = [shown(np.array(number)[()]) for number in held[:MOST_LABELS_SHOWN]]
            raise UnknownLabelError(
                f"label {shown(value[0])} was not in the step's input {where}\n"
                f"The input held {listed(first_held, total=len(held))}. {self._advice(value, np.array(held))}"
            )
        is_rounded = too_large(census.values)
        if is_rounded.any():
            value, where = _commonest(label, census, among=is_rounded)
            cause = Rounded.by(label.dtype)
            raise LabelDtypeError(f"value {shown(value[0])} {cause.verdict} {where}\n{cause.advice(IN_A_TRANSFORM)}")

    def _check_padding_fits(self, dtype: DType) -> None:
        for value in self.allow:
            if not holds(dtype, value, value):
                low, high = bounds(dtype)
                raise LabelDtypeError(
                    f"allow={value} does not fit {dtype}, {low}..{high}, so its padding becomes another label\n"
                    f"Pad with a value that fits and remap it afterwards, or first cast to a dtype that holds {value}."
                )

    def _advice(self, value: Array, known: Array) -> str:
        """The likely cause of a new ``value``, which is an array of one: blending, rounding or padding."""
        new = self._read(value)[0]
        if not isinstance(new, int) and not too_large(value).any():
            return f"{NEAREST}."
        mantissas, exponents = np.frexp(known.astype(np.float64))
        for dtype, bits in FLOAT_BITS.items():
            rounded = np.ldexp(np.rint(np.ldexp(mantissas, bits)), exponents - bits)
            originals = known[(rounded == new) & (known == np.rint(known))]
            if originals.size:
                return f"It is {shown(originals[0])} rounded to the precision of {dtype}: keep the label in integers."
        return f"{NEAREST}. If the new value is padding, pass allow={shown(value[0])}."

    def __getattr__(self, name: str) -> Any:
        """Hosts see the step's own attributes, such as albumentations' targets and seeds."""
        if name == "step" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.step, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in SET_BY_MONAI:
            setattr(self.step, name, value)
        else:
            super().__setattr__(name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """MONAI asks ``isinstance`` whether a step is random, lazy or invertible, and gets the wrapped one's answer."""
        step = vars(self).get("step")
        if containers.is_a(step, "monai.transforms", "Transform"):
            return step.__class__
        return type(self)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return object.__new__, (type(self),), vars(self)  # pickle would go by ``__class__``

    def _caption(self) -> str:
        return f"{type(self).__name__}({repr(self.step)[:MOST_STEP_CHARACTERS]})"

    def __repr__(self) -> str:
        return self._caption()


def _resampled(label: AnyLabel, overrides: Fields | None) -> _Label:
    """A MetaTensor that waits for lazy resampling is judged by a copy, which is resampled as MONAI will."""
    file = containers.file_name(label)
    if containers.is_meta_tensor(label) and label.has_pending_operations:
        apply_pending = sys.modules["monai.transforms.lazy.functional"].apply_pending
        label, _ = apply_pending(copy.deepcopy(label), overrides=overrides)
    if containers.is_masked(label):
        return _Label(label, file)
    return _Label(containers.as_numpy(label), file)


def _census(label: Array) -> Census:
    """Count the values of the pixels that are not masked."""
    if containers.is_masked(label):
        label = np.ma.compressed(label)
    if not label.size:
        return Census(label.ravel(), np.zeros(0, np.int64))
    return take_census(pieces(label))


def _commonest(label: Array, census: Census, among: Array) -> tuple[Array, str]:
    """The commonest of the values that ``among`` marks, as an array of one, and the words that say where it lies."""
    index = np.flatnonzero(among)[census.counts[among].argmax()]
    value = census.values[[index]]
    count = counted(int(census.counts[index]), unit_for(label.shape))
    return value, f"({count}, first at {_first_position(label, value)})"


def _first_position(label: Array, wanted: Array) -> tuple[int, ...]:
    if containers.is_masked(label):
        return first_position_outside(np.ma.getdata(label), np.ma.getmaskarray(label), wanted)
    return first_position(pieces(label), wanted)
