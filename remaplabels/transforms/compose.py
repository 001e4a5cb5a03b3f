"""A chain of steps."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from remaplabels import containers
from remaplabels.dtypes import DType
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import Fused
from remaplabels.engine.plan import Plan
from remaplabels.transforms.base import LabelCallable, LabelTransform
from remaplabels.transforms.running import recover, run_fused


class Compose(LabelCallable):
    """Run steps in order. Neighbouring label transforms fuse into one pass; any other callable is given the label.

    >>> from remaplabels import AssertLabelRange, CastLabelDtype, RemapLabels
    >>> Compose([RemapLabels({4: 3}), AssertLabelRange(4), CastLabelDtype("int64")])([0, 1, 4]).tolist()
    [0, 1, 3]
    """

    def __init__(self, steps: Iterable[Callable[[Any], Any]]) -> None:
        self.steps: tuple[Any, ...] = tuple(
            inner for step in steps for inner in (step.steps if isinstance(step, Compose) else [step])
        )
        for step in self.steps:
            if not callable(step) or (isinstance(step, type) and issubclass(step, LabelCallable)):
                raise TypeError(f"each step must be a transform or a function, not {step!r}")
        self.stages: list[Any] = []
        numbered = [(step, f"step {i} of {len(self.steps)}: ") for i, step in enumerate(self.steps, 1)]
        for fuses, group in itertools.groupby(numbered, lambda pair: isinstance(pair[0], LabelTransform)):
            members, numbers = zip(*group, strict=True)
            self.stages += [Fused(members, numbers, recover)] if fuses else members
        all_fused = len(self.stages) == 1 and isinstance(self.stages[0], Fused)
        self._fused = self.stages[0] if all_fused else None

    def apply(self, label: Any, *, channels: Channels = None, name: str | None = None) -> Any:
        if self._fused is not None:
            return run_fused(self._fused, label, channels, name)
        name = name or containers.file_name(label)  # a plain callable may drop it
        return self.apply_stages(self.stages, label, channels, name)

    @staticmethod
    def apply_stages(stages: Sequence[Any], label: Any, channels: Channels, name: str | None) -> Any:
        """Run some of a chain's ``stages``, each of which is a plain function or steps that are fused."""
        for stage in stages:
            label = run_fused(stage, label, channels, name) if type(stage) is Fused else stage(label)
        return label

    def parts(self, dtype: DType, shape: Shape) -> Sequence[Plan]:
        """The plan of each step, for a chain that runs in one pass."""
        (fused,) = self.stages
        (one,) = fused.passes(dtype, shape, None)
        return [part.plan for part in one.parts]

    def __reduce__(self) -> tuple[Any, ...]:
        return Compose, (self.steps,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Compose) and self.steps == other.steps

    def __hash__(self) -> int:
        return hash(len(self.steps))

    def __repr__(self) -> str:
        return f"Compose({list(self.steps)!r})"


def as_chain(transform: Any) -> Compose:
    """A transform, a function or a list of them, as adapters accept."""
    if isinstance(transform, Compose):
        return transform
    return Compose(transform if isinstance(transform, list | tuple) else [transform])
