"""A chain of steps."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from remaplabels import containers
from remaplabels.containers import AnyLabel
from remaplabels.dtypes import DType
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import Fused
from remaplabels.engine.plan import Plan
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.calling import LabelCallable
from remaplabels.transforms.running import Stage, Step, recover, run_stages


class Compose(LabelCallable):
    """Run steps in order. Neighbouring transforms fuse into one pass over the pixels.

    A chain is called as a transform is. It gives what its steps would give one by one, errors included.

    >>> import remaplabels as rl
    >>> chain = rl.Compose([rl.RemapLabels({4: 3}), rl.AssertLabelRange(4), rl.CastLabelDtype("int64")])
    >>> chain([0, 1, 4]).tolist()
    [0, 1, 3]

    A plain function can be a step too. A type checker assumes that it gives back the container that it was given.

    >>> rl.Compose([chain, lambda label: label[::-1]])([0, 1, 4]).tolist()
    [3, 1, 0]

    Args:
        steps: Transforms, other chains, and functions from a label to a label.

    Attributes:
        steps: The steps as a tuple, in which each inner chain is replaced by its own steps.

    Raises:
        TypeError: If a step cannot be called, or is a transform's class and not an instance.
        LabelError: In a call, if a step rejects the label. The message says which step it was.
    """

    def __init__(self, steps: Iterable[LabelTransform | Compose | Callable[[Any], object]]) -> None:
        self.steps: tuple[LabelTransform | Any, ...] = _flattened(steps)
        self.stages = _stages(self.steps)
        if len(self.stages) == 1 and isinstance(self.stages[0], Fused):
            self._fused = self.stages[0]
        else:
            self._fused = None

    def _apply_unfused(self, label: AnyLabel, channels: Channels, name: str | None) -> AnyLabel:
        if not name:
            name = containers.file_name(label)  # now, as a plain function may drop it
        return run_stages(self.stages, label, channels, name)

    def parts(self, dtype: DType, shape: Shape) -> Sequence[Plan]:
        """The plan of each step for a label of this ``dtype`` and ``shape``. The chain must run in one pass.

        :meta private:
        """
        assert self._fused is not None
        (only_pass,) = self._fused.passes(dtype, shape, None)
        return [part.plan for part in only_pass.parts]

    def __reduce__(self) -> tuple[object, ...]:
        return Compose, (self.steps,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Compose) and self.steps == other.steps

    def __hash__(self) -> int:
        return hash(len(self.steps))  # a plain callable may have no hash

    def __repr__(self) -> str:
        return f"Compose({list(self.steps)!r})"


def as_chain(transform: Step | Sequence[Step]) -> Compose:
    """Make a chain of what the adapters accept: a chain, a transform, a function or a list of them."""
    if isinstance(transform, Compose):
        return transform
    if isinstance(transform, list | tuple):
        return Compose(transform)
    return Compose([transform])  # type: ignore[list-item]  # Compose refuses any other kind of sequence


def _flattened(steps: Iterable[Step]) -> tuple[Step, ...]:
    flat: list[Step] = []
    for step in steps:
        is_transform_class = isinstance(step, type) and issubclass(step, LabelCallable)
        if is_transform_class or not callable(step):
            raise TypeError(f"each step must be a transform or a function, not {step!r}")
        if isinstance(step, Compose):
            flat.extend(step.steps)
        else:
            flat.append(step)
    return tuple(flat)


def _stages(steps: Sequence[Step]) -> list[Stage]:
    """Fuse each run of neighbouring transforms, and leave the plain functions between them."""
    numbered = [(step, f"step {place} of {len(steps)}: ") for place, step in enumerate(steps, start=1)]
    stages: list[Stage] = []
    for are_transforms, run in itertools.groupby(numbered, key=lambda pair: isinstance(pair[0], LabelTransform)):
        members, numbers = zip(*run, strict=True)
        if are_transforms:
            stages.append(Fused(members, numbers, recover))
        else:
            stages.extend(members)
    return stages
