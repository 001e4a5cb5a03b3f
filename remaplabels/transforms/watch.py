"""Catching a step that invents labels."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from remaplabels import containers, samples
from remaplabels.dtypes import Array
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import first_position, take_census
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import UnknownLabelError, placed
from remaplabels.explain.causes import NEAREST
from remaplabels.explain.faults import shown, unit_for
from remaplabels.text import counted, listed

FLOAT_BITS = {"float32": 24, "float16": 11, "bfloat16": 8}  # that each keeps of a whole number


class AssertNoNewLabels:
    """Wrap a resize or warp, and raise if its output holds a label that its input did not.

    It is called like ``step``: with a label, a sample, or albumentations' keywords. In a sample, the labels are
    under ``keys``, or else are the masks and the fields named like labels. ``allow`` lists values for padding.

    >>> AssertNoNewLabels(lambda mask: mask[::2])(np.array([0, 0, 2, 2])).tolist()
    [0, 2]
    """

    def __init__(
        self, step: Callable[..., Any], *, keys: str | Collection[Any] | None = None, allow: int | Iterable[int] = ()
    ) -> None:
        if not callable(step):
            raise TypeError(f"step must be callable, not {step!r}")
        self.step = step
        self.keys = [keys] if isinstance(keys, str) else keys
        self.allow = list(allow) if isinstance(allow, Iterable) else [allow]

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        sample = (inputs[0] if len(inputs) == 1 else inputs) if inputs else named
        return self.watch(sample, lambda: self.step(*inputs, **named))

    def watch(self, sample: Any, run: Callable[[], Any]) -> Any:
        """Compare the labels of ``sample`` with those that ``run`` returns."""
        before = self._labels(sample)
        known = [take_census(pieces(containers.as_numpy(label))).values for label in before]
        result = run()
        for label in self._labels(result):
            self._compare(containers.as_numpy(label), np.concatenate(known), containers.file_name(before[0]))
        return result

    def _labels(self, sample: Any) -> list[Any]:
        if containers.is_lone_label(sample):
            return [sample]
        labels = []
        for crop in samples.crops(sample):
            paths = samples.label_paths(crop, self.keys)
            labels += [value for path, value in samples.fields(crop) if path in paths]
        if not labels:
            raise TypeError(f"found no label in the {type(sample).__name__}: name it, as in keys='label'")
        return labels

    def _compare(self, label: Array, known: Array, name: str | None) -> None:
        census = take_census(pieces(label))
        values = census.values
        if values.dtype.kind == "f":
            values = np.where(np.abs(values - np.rint(values)) <= TOLERANCE, np.rint(values), values)
        new = ~(np.isin(census.values, known) | np.isin(values, known) | np.isin(values, self.allow))
        if new.any():
            lead = census.values[new][[census.counts[new].argmax()]]
            count, unit = int(census.counts[new].max()), unit_for(label.shape)
            message = (
                f"label {shown(lead[0])} was not in the step's input "
                f"({counted(count, unit)}, first at {first_position(pieces(label), lead)})\n"
                f"The input held {listed([shown(v) for v in known[:8]], total=len(known))}. "
                f"{_advice(lead[0], known)}"
            )
            raise placed(UnknownLabelError(message), name, f"step: {self!r}")

    def __getattr__(self, name: str) -> Any:
        """Hosts see the step's own attributes, such as albumentations' targets and seeds."""
        if name == "step" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.step, name)

    def __repr__(self) -> str:
        return f"AssertNoNewLabels({repr(self.step)[:120]})"


def _advice(new: Array, known: Array) -> str:
    for dtype, bits in FLOAT_BITS.items():
        mantissas, exponents = np.frexp(known.astype(np.float64))
        rounded = np.ldexp(np.rint(np.ldexp(mantissas, bits)), exponents - bits)
        for original in known[(rounded == new) & (known == np.rint(known))]:
            return f"It is {shown(original)} rounded to the precision of {dtype}: keep the label in integers."
    return f"{NEAREST}. If the new value is padding, pass allow={shown(new)}."
