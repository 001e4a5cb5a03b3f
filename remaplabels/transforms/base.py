"""What every transform shares: the ways to call it, and how it prints, compares and pickles."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from remaplabels import samples
from remaplabels.containers import is_compiling
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import Fused
from remaplabels.engine.plan import TOLERANCE, Plan
from remaplabels.no_data import WITHOUT_CLASSES, NoDataRule
from remaplabels.transforms import host_frames
from remaplabels.transforms.arguments import checked_tolerance
from remaplabels.transforms.running import recover, run_fused

if TYPE_CHECKING:
    pass


class LabelCallable:
    """Takes a lone label, or a torchvision sample in which it changes each Mask."""

    _fused: Fused | None = None  # all of its steps, unless one is a plain function

    def apply(self, label: Any, *, channels: Channels = None, name: str | None = None) -> Any:
        """Transform one label. Adapters say here where their host keeps channels, and which file it is from."""
        raise NotImplementedError

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if len(inputs) == 1 and not named:
            label = inputs[0]
            if type(label) is np.ndarray and not is_compiling():
                fused = self._fused
                if fused is not None:  # the commonest call, which is spared two more
                    may_have_channels = fused.reads_shape and label.ndim > 2
                    return fused.run(label, host_frames.host_channels() if may_have_channels else None, None)
            if samples.is_label(label):
                return self.apply(label, channels=None if is_compiling() else host_frames.host_channels())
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
        checked_tolerance(self.tolerance)
        for name, value in self.check_arguments().items():
            object.__setattr__(self, name, value)
        self._fuse()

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

    def is_class(self, result: float) -> bool:
        """Whether this result of the step is known to be a class, and so cannot mark missing pixels."""
        return False

    def check_names(self, file: Any) -> None:
        """Raise if what a ``LabelFile`` is called, or calls its values, contradicts what this step takes them for."""

    def apply(self, label: Any, *, channels: Channels = None, name: str | None = None) -> Any:
        return run_fused(self._fused or self._fuse(), label, channels, name)

    def _fuse(self) -> Fused:
        """Done at construction, as ``torch.compile`` can read the result but cannot make it."""
        fused = Fused([self], ["step: "], recover)
        object.__setattr__(self, "_fused", fused)
        return fused

    def __getstate__(self) -> dict[str, Any]:
        """Only the arguments, so that a hash of the pickle is the same before and after a call."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        vars(self).update(arguments)
        self._fuse()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        given = [f for f in dataclasses.fields(self) if f.repr and getattr(self, f.name) != f.default]
        shown = [f"{f.name}={_brief(getattr(self, f.name))}" for f in sorted(given, key=lambda f: bool(f.kw_only))]
        return f"{type(self).__name__}({', '.join(shown)})"


def _brief(value: Any) -> str:
    if isinstance(value, Mapping) and len(value) > 6:
        return f"{repr(dict(itertools.islice(value.items(), 3)))[:-1]}, ... {len(value):,} entries}}"
    return repr(value)
