"""Fusing the steps of a chain into as few passes as can be, and running them on a NumPy array."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array, DType
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.cpu.runner import CpuPass
from remaplabels.engine.plan import Plan
from remaplabels.errors import LabelError, placed
from remaplabels.no_data import NoDataRule

MOST_CACHED_SHAPES = 128  # for each chain; a cache that is full is emptied
LONG_AXIS = 64  # shapes that differ only in axes of this length or more share a plan, unless it merges such an axis


class Step(Protocol):
    """What those who run a chain ask of each step. ``LabelTransform`` is the one class that provides it."""

    @property
    def tolerance(self) -> float:
        """How far a float may lie from a whole number."""

    @property
    def reads_shape(self) -> bool:
        """Whether its plan depends on the lengths of the axes, and not only on their number."""

    @property
    def only_relabels(self) -> bool:
        """Whether it neither judges classes nor changes axes."""

    @property
    def keeps_values(self) -> bool:
        """Whether a file's names for its values are still true after it."""

    def is_class(self, result: float) -> bool:
        """Whether this result of the step is known to be a class, and so cannot mark missing pixels."""

    def check_names(self, file: Any) -> None:
        """Raise if the names in a ``LabelFile`` contradict the step. That class belongs to a higher layer."""

    def extend(self, plan: Plan) -> Plan:
        """Given the plan that does nothing to a label of some dtype and shape, return this step's."""

    def wants_colors(self, palette: Array) -> bool:
        """As a chain's first step, whether to be given a palette image's colours in place of its indices."""

    def no_data_rule(self) -> NoDataRule:
        """As a chain's first step, what it makes of the pixels that a file marks as no-data."""


class Part(NamedTuple):
    """One step in a pass."""

    step: Step
    number: str  # the words that say where it stands in its chain, such as "step 2 of 3: "
    plan: Plan  # of this step alone, by which a rejection is traced to it

    @property
    def caption(self) -> str:
        """The line that names the step in an error."""
        return f"{self.number}{self.step!r}"


class Pass:
    """One trip over a label's pixels: a fused plan, the steps that it was made of, and what runs it on the CPU."""

    def __init__(self, plan: Plan, parts: Sequence[Part]) -> None:
        self.plan = plan
        self.parts = parts
        self.cpu = CpuPass(plan)


# What is called when a pass rejects an array. It is given the pass, the array, the label's name, and where the array
# starts if it is only a chunk of the label. It raises the error that explains the rejection, or else returns a result
# after all, as for colours that snap to the nearest.
Recover = Callable[[Pass, Array, str | None, Shape | None], Array]


class Fused:
    """Consecutive steps of a chain, and their passes for each dtype and shape that they have met.

    ``numbers`` has a ``Part.number`` for each step. In the methods, ``name`` is what errors call the label.
    """

    _by_handle: ClassVar[weakref.WeakValueDictionary[str, Fused]] = weakref.WeakValueDictionary()

    def __init__(self, steps: Sequence[Step], numbers: Sequence[str], recover: Recover) -> None:
        self.steps = steps
        self.numbers = numbers
        self.recover = recover
        self.reads_shape = any(step.reads_shape for step in steps)
        # The first cache is the quickest to ask. The second spares labels of many different sizes a plan each.
        self._passes_by_shape: dict[tuple[DType, Shape, Channels], list[Pass]] = {}
        self._passes_by_outline: dict[tuple[DType, Shape | int, Channels], list[Pass]] = {}
        # Its name in a compiled graph. It is random, as torch may keep a graph for another process to use.
        self.handle = os.urandom(8).hex()
        self._by_handle[self.handle] = self

    @classmethod
    def with_handle(cls, handle: str) -> Fused:
        """The steps that a compiled graph names."""
        return cls._by_handle[handle]

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the arguments. Plans and kernels are made again where they are needed."""
        return Fused, (self.steps, self.numbers, self.recover)

    @cached_property
    def first_and_rest(self) -> tuple[Fused, Fused]:
        """The first step and the others apart, for a caller that has something to do between them."""
        first = Fused(self.steps[:1], self.numbers[:1], self.recover)
        rest = Fused(self.steps[1:], self.numbers[1:], self.recover)
        return first, rest

    def run(self, array: Array, channels: Channels, name: str | None) -> Array:
        """Run the steps on a NumPy array, or raise the error of the first step that fails."""
        passes = self._passes_by_shape.get((array.dtype, array.shape, channels))
        if passes is None:
            passes = self._passes_or_first_error(array, channels, name)
        for this_pass in passes:
            result = this_pass.cpu.run(array)
            if result is None:
                result = self.recover(this_pass, array, name, None)
            array = result
        return array

    def passes(self, dtype: DType, shape: Shape, channels: Channels, name: str | None = None) -> list[Pass]:
        """The passes for labels of this dtype and shape. It raises if a step cannot take such a label."""
        passes = self._passes_by_shape.get((dtype, shape, channels))
        if passes is not None:
            return passes

        # The outline is as much of the shape as the plans depend on.
        outline: Shape | int = len(shape)
        if self.reads_shape:
            outline = tuple(min(length, LONG_AXIS) for length in shape)
        passes = self._passes_by_outline.get((dtype, outline, channels))
        if passes is None:
            passes = self._make_passes(dtype, shape, channels, name)

        for cache in self._passes_by_shape, self._passes_by_outline:
            if len(cache) >= MOST_CACHED_SHAPES:
                cache.clear()
        self._passes_by_shape[dtype, shape, channels] = passes
        if not _merges_a_long_axis(passes):
            self._passes_by_outline[dtype, outline, channels] = passes
        return passes

    def _passes_or_first_error(self, array: Array, channels: Channels, name: str | None) -> list[Pass]:
        """If a step refuses the shape, the steps before it run first, as their errors about the values come first."""
        try:
            return self.passes(array.dtype, array.shape, channels, name)
        except LabelError:
            if len(self.steps) > 1:
                for step, number in zip(self.steps, self.numbers, strict=True):
                    array = Fused([step], [number], self.recover).run(array, channels, name)
            raise

    def _make_passes(self, dtype: DType, shape: Shape, channels: Channels, name: str | None) -> list[Pass]:
        """Ask each step for its plan, and fuse that into the pass before it where it can be."""
        passes: list[Pass] = []
        for step, number in zip(self.steps, self.numbers, strict=True):
            try:
                plan = step.extend(Plan.identity(dtype, shape, channels, step.tolerance))
            except LabelError as error:
                raise placed(error, name, f"{number}{step!r}") from None
            part = Part(step, number, plan)

            fused_plan = None
            if passes:
                fused_plan = passes[-1].plan.fuse(plan)
            if fused_plan is None:
                passes.append(Pass(plan, [part]))
            else:
                passes[-1] = Pass(fused_plan, [*passes[-1].parts, part])

            dtype = plan.dtype
            shape = plan.shape_for(shape)
        return passes


def _merges_a_long_axis(passes: list[Pass]) -> bool:
    """If so, the passes are right for only one length of that axis, which the outline of a shape does not tell."""
    for this_pass in passes:
        merge = this_pass.plan.merge
        if merge is not None and merge.used >= LONG_AXIS:
            return True
    return False
