"""What every transform shares: the ways to call it, and how it prints, compares and pickles."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from remaplabels import containers, samples
from remaplabels.caching import cached_property
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.dask_arrays import run_lazily
from remaplabels.engine.passes import Fused, Pass
from remaplabels.engine.plan import TOLERANCE, Plan
from remaplabels.errors import LabelError, placed
from remaplabels.no_data import WITHOUT_CLASSES, NoDataRule
from remaplabels.transforms.no_data import run_around_no_data

if TYPE_CHECKING:
    from remaplabels.catalog.named_values import NamedValue


class LabelCallable:
    """Takes a lone label, or a torchvision sample in which it changes each Mask."""

    def apply(self, label: Any, *, channels: Channels = None, name: str | None = None) -> Any:
        """Transform one label. Adapters say here where their host keeps channels, and which file it is from."""
        raise NotImplementedError

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if len(inputs) == 1 and not named:
            label = inputs[0]
            if type(label) is np.ndarray or samples.is_label(label):
                return self.apply(label)
        return samples.map_masks(self.apply, named or (inputs[0] if len(inputs) == 1 else inputs))

    def __getattr__(self, name: str) -> Any:
        if name == "available_keys":  # the first thing that albumentations asks of a step
            raise TypeError("in albumentations, wrap this step: remaplabels.albumentations.MaskOnly(transform)")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


@dataclass(frozen=True, eq=False, repr=False)
class LabelTransform(LabelCallable):
    """A step that says what it means by extending a plan, and never touches an array.

    ``tolerance`` is how far a float may lie from a whole number.
    """

    tolerance: float = field(default=TOLERANCE, kw_only=True)
    reads_shape: ClassVar[bool] = False  # whether its plan depends on the lengths of the axes
    only_relabels: ClassVar[bool] = False  # whether it neither judges classes nor changes axes
    keeps_values: ClassVar[bool] = False  # whether a file's names for its values are still true after it

    def __post_init__(self) -> None:
        if not 0 <= self.tolerance < 0.5:
            raise ValueError(f"tolerance must be at least 0 and below 0.5, not {self.tolerance}")
        for name, value in self.check_arguments().items():
            object.__setattr__(self, name, value)

    def check_arguments(self) -> dict[str, Any]:
        """Raise for a mistake, and return arguments in their plain form, which JSON can hold."""
        return {}

    def extend(self, plan: Plan) -> Plan:
        """Given the plan that does nothing to a label of some dtype and shape, return this step's."""
        raise NotImplementedError

    def wants_colors(self, palette: Array) -> bool:
        """As a chain's first step, whether to be given a palette image's colours in place of its indices."""
        return False

    def no_data_rule(self) -> NoDataRule:
        """As a chain's first step, what it makes of the pixels that a file marks as no-data."""
        return WITHOUT_CLASSES

    def check_names(self, named: Sequence[NamedValue], palette: Array | None) -> None:
        """Raise if what a file calls its values contradicts what this step takes them for."""

    def apply(self, label: Any, *, channels: Channels = None, name: str | None = None) -> Any:
        return run_fused(self._fused, label, channels, name)

    @cached_property
    def _fused(self) -> Fused:
        return Fused([self], ["step: "], recover)

    def __getstate__(self) -> dict[str, Any]:
        """Only the arguments, so that a hash of the pickle is the same before and after a call."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        given = [f for f in dataclasses.fields(self) if f.repr and getattr(self, f.name) != f.default]
        shown = [f"{f.name}={_brief(getattr(self, f.name))}" for f in sorted(given, key=lambda f: bool(f.kw_only))]
        return f"{type(self).__name__}({', '.join(shown)})"


def recover(rejecting: Pass, array: Array, name: str | None, origin: Shape | None) -> Array:
    """What explains a fault is imported only once there is one."""
    from remaplabels.explain import rejections

    return rejections.recover(rejecting, array, name, origin)


def run_fused(fused: Fused, label: Any, channels: Channels, name: str | None) -> Any:
    if type(label) is np.ndarray:
        return fused.run(label, channels, name)
    name = name or containers.file_name(label)
    if containers.is_a(label, "remaplabels.formats.labelfile", "LabelFile"):
        check_names(fused, label.named_values, label.palette, name)
    by_color = reads_colors(fused, containers.palette_of(label), name)
    if containers.marks_no_data(label):
        return _run_on_marked_file(fused, label, by_color, channels, name)
    array = containers.unwrap(label, colors=by_color)
    if isinstance(array, np.ndarray):
        return containers.rewrap(fused.run(array, channels, name), label)
    if containers.is_tensor(array):
        from remaplabels.engine.gpu.runner import run_on_device

        return containers.rewrap(run_on_device(fused, array, channels, name), label)
    return run_lazily(fused, array, channels)


def _run_on_marked_file(fused: Fused, file: Any, by_color: bool, channels: Channels, name: str | None) -> Array:
    filled, missing, found = file.without_no_data(fused.steps[0].no_data_rule(), by_color)
    if found is None:
        return fused.run(containers.unwrap(file, colors=by_color), channels, name)
    only_relabels = all(isinstance(step, LabelTransform) and step.only_relabels for step in fused.steps)
    if only_relabels and file.validity is not None and not file.channels:
        return np.ma.MaskedArray(fused.run(file.array, channels, name), missing)
    return run_around_no_data(fused, filled, missing, found, channels, name)


def reads_colors(fused: Fused, palette: Array | None, name: str | None) -> bool:
    """Whether the first step is to be given a palette's colours in place of its indices."""
    if palette is None:
        return False
    first = fused.steps[0]
    try:
        return first.wants_colors(palette)
    except LabelError as error:
        raise placed(error, name, f"{fused.numbers[0]}{first!r}") from None


def check_names(fused: Fused, named: Sequence[NamedValue], palette: Array | None, name: str | None) -> None:
    """Show a file's names to each step that is given its stored values."""
    for step, number in zip(fused.steps, fused.numbers, strict=True):
        if not named or not isinstance(step, LabelTransform):
            return
        try:
            step.check_names(named, palette)
        except LabelError as error:
            raise placed(error, name, f"{number}{step!r}") from None
        if not step.keeps_values:
            return


def _brief(value: Any) -> str:
    if isinstance(value, Mapping) and len(value) > 6:
        return f"{repr(dict(itertools.islice(value.items(), 3)))[:-1]}, ... {len(value):,} entries}}"
    return repr(value)
