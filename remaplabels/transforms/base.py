"""The base class of every transform: what a subclass may define, and how a transform prints, compares and pickles."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from remaplabels.containers import AnyLabel
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import Fused
from remaplabels.engine.plan import TOLERANCE, Plan
from remaplabels.no_data import WITHOUT_CLASSES, NoDataRule
from remaplabels.transforms.arguments import checked_tolerance
from remaplabels.transforms.calling import LabelCallable
from remaplabels.transforms.files import LabelFileLike
from remaplabels.transforms.running import recover, run_fused

MOST_ENTRIES_IN_FULL = 6  # a repr shortens a longer mapping
ENTRIES_IN_BRIEF = 3  # and shows this many of its entries


@dataclass(frozen=True, eq=False, repr=False)
class LabelTransform(LabelCallable):
    """The base class of every transform. Subclass it for a step of your own that fuses with its neighbours.

    A subclass is a frozen dataclass whose fields are its arguments. It never touches an array: it says what it does
    by extending a plan, and so runs on every container and device.

    >>> from dataclasses import dataclass
    >>> import remaplabels as rl
    >>> @dataclass(frozen=True, eq=False, repr=False)
    ... class DropLabel(rl.LabelTransform):
    ...     label: int
    ...
    ...     def extend(self, plan):
    ...         return plan.remap({self.label: 0}, "keep", plan.dtype)
    >>> DropLabel(7)([1, 7]).tolist()
    [1, 0]

    Args:
        tolerance: How far a float may lie from a whole number. In a chain, the first step's applies.

    Attributes:
        reads_shape: Set this to True in a subclass whose plan depends on the lengths of the axes.
        only_relabels: Whether the step neither judges classes nor changes axes.
        keeps_values: Whether a file's names for its values are still true after the step.

    Raises:
        ValueError: If ``tolerance`` is negative, or 0.5 or more.
        LabelFractionError: In a call, if a float is not a whole number.
        LabelDtypeError: In a call, if the label does not hold numbers, or holds a float too large to be exact.
    """

    tolerance: float = field(default=TOLERANCE, kw_only=True)
    reads_shape: ClassVar[bool] = False
    only_relabels: ClassVar[bool] = False
    keeps_values: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checked_tolerance(self.tolerance)
        for name, value in self.check_arguments().items():
            object.__setattr__(self, name, value)
        self._fuse()

    def check_arguments(self) -> dict[str, object]:
        """Check the fields, once, when the transform is made. Override it to raise early or to tidy a field.

        >>> from dataclasses import dataclass
        >>> import remaplabels as rl
        >>> @dataclass(frozen=True, eq=False, repr=False)
        ... class DropLabel(rl.LabelTransform):
        ...     label: int
        ...
        ...     def check_arguments(self):
        ...         return {"label": int(self.label)}
        >>> DropLabel("7")
        DropLabel(label=7)

        Returns:
            New values for any of the fields, by name, in a plain form that JSON can hold.
        """
        return {}

    def extend(self, plan: Plan) -> Plan:
        """Say what this step does. Every subclass overrides it. ``Plan`` is internal, and may change between releases.

        >>> import remaplabels as rl
        >>> class SwapSides(rl.LabelTransform):
        ...     def extend(self, plan):
        ...         return plan.remap({1: 2, 2: 1}, "keep", plan.dtype)
        >>> SwapSides()([0, 1, 2]).tolist()
        [0, 2, 1]

        Args:
            plan: The plan that does nothing to a label of some dtype and shape.

        Returns:
            This step's plan for such a label.
        """
        raise NotImplementedError

    def wants_colors(self, palette: Array) -> bool:
        """As a chain's first step, whether to be given an image's colours in place of its indices into ``palette``.

        :meta private:
        """
        return False

    def no_data_rule(self) -> NoDataRule:
        """As a chain's first step, what it makes of the pixels that a file marks as no-data.

        :meta private:
        """
        return WITHOUT_CLASSES

    def is_class(self, result: float) -> bool:
        """Whether ``result``, a value that the step gives, is known to be a class, and so cannot mark missing pixels.

        :meta private:
        """
        return False

    def check_names(self, file: LabelFileLike) -> None:
        """Raise if the name of ``file``, or its names for its values, contradict what this step takes the values for.

        :meta private:
        """

    def _fuse(self) -> Fused:
        """Make this step ready to run. It is done early, as ``torch.compile`` can read the result but not make it."""
        fused = Fused([self], ["step: "], recover)
        object.__setattr__(self, "_fused", fused)
        return fused

    def _apply_unfused(self, label: AnyLabel, channels: Channels, name: str | None) -> AnyLabel:
        """A subclass with an ``__init__`` of its own skips ``__post_init__``, and is fused at its first call."""
        return run_fused(self._fuse(), label, channels, name)

    def __getstate__(self) -> dict[str, object]:
        """Only the arguments are pickled, so that a hash of the pickle is the same before and after a call."""
        return {argument.name: getattr(self, argument.name) for argument in dataclasses.fields(self)}

    def __setstate__(self, arguments: dict[str, object]) -> None:
        vars(self).update(arguments)
        self._fuse()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(type(self))  # the fields may be dicts, which have no hash

    def __repr__(self) -> str:
        """Show the arguments that differ from their defaults, the positional ones first."""
        positional = []
        keyword_only = []
        for argument in dataclasses.fields(self):
            if not argument.repr:
                continue
            value = getattr(self, argument.name)
            if value == argument.default:
                continue
            shown = f"{argument.name}={_brief(value)}"
            if argument.kw_only:
                keyword_only.append(shown)
            else:
                positional.append(shown)
        return f"{type(self).__name__}({', '.join(positional + keyword_only)})"


def _brief(value: object) -> str:
    """The ``repr`` of a value, with only the start of a long mapping."""
    if not isinstance(value, Mapping) or len(value) <= MOST_ENTRIES_IN_FULL:
        return repr(value)
    start = ", ".join(f"{key!r}: {item!r}" for key, item in itertools.islice(value.items(), ENTRIES_IN_BRIEF))
    return f"{{{start}, ... {len(value):,} entries}}"
