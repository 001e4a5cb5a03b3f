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

MAX_CACHED = 128
LONG_AXIS = 64  # axes of this length or more share a plan, unless they are read as channels


class Step(Protocol):
    @property
    def tolerance(self) -> float: ...
    @property
    def reads_shape(self) -> bool: ...
    @property
    def only_relabels(self) -> bool: ...
    @property
    def keeps_values(self) -> bool: ...
    def is_class(self, result: float) -> bool: ...
    def check_names(self, file: Any) -> None: ...
    def extend(self, plan: Plan) -> Plan: ...
    def wants_colors(self, palette: Array) -> bool: ...
    def no_data_rule(self) -> NoDataRule: ...


class Part(NamedTuple):
    """One step in a pass, with its own plan and the words that say where it stands in its chain."""

    step: Step
    number: str
    plan: Plan

    @property
    def caption(self) -> str:
        return f"{self.number}{self.step!r}"


class Pass:
    """A fused plan, and the steps that it was made of."""

    def __init__(self, plan: Plan, parts: Sequence[Part]) -> None:
        self.plan = plan
        self.parts = parts
        self.cpu = CpuPass(plan)


# Given a pass, an array that it rejected, the label's name and where the array starts in it: a result, or an error.
Recover = Callable[[Pass, Array, str | None, Shape | None], Array]


class Fused:
    """Consecutive steps of a chain. ``numbers`` say where each stands in it."""

    _by_handle: ClassVar[weakref.WeakValueDictionary[str, Fused]] = weakref.WeakValueDictionary()

    def __init__(self, steps: Sequence[Step], numbers: Sequence[str], recover: Recover) -> None:
        self.steps = steps
        self.numbers = numbers
        self.recover = recover
        self.reads_shape = any(step.reads_shape for step in steps)
        self._by_shape: dict[tuple[DType, Shape, Channels], list[Pass]] = {}
        self._by_likeness: dict[tuple[DType, Shape | int, Channels], list[Pass]] = {}
        self.handle = os.urandom(8).hex()  # its name in a compiled graph, which torch may cache across processes
        self._by_handle[self.handle] = self

    @classmethod
    def with_handle(cls, handle: str) -> Fused:
        return cls._by_handle[handle]

    def __reduce__(self) -> tuple[object, ...]:
        return Fused, (self.steps, self.numbers, self.recover)

    @cached_property
    def first_and_rest(self) -> tuple[Fused, Fused]:
        first = Fused(self.steps[:1], self.numbers[:1], self.recover)
        return first, Fused(self.steps[1:], self.numbers[1:], self.recover)

    def run(self, array: Array, channels: Channels, name: str | None) -> Array:
        passes = self._by_shape.get((array.dtype, array.shape, channels))
        if passes is None:
            passes = self._passes_or_first_error(array, channels, name)
        for one in passes:
            result = one.cpu.run(array)
            array = self.recover(one, array, name, None) if result is None else result
        return array

    def passes(self, dtype: DType, shape: Shape, channels: Channels, name: str | None = None) -> list[Pass]:
        passes = self._by_shape.get((dtype, shape, channels))
        if passes is not None:
            return passes
        likeness = tuple(min(n, LONG_AXIS) for n in shape) if self.reads_shape else len(shape)
        passes = self._by_likeness.get((dtype, likeness, channels))
        if passes is None:
            passes = self._plan(dtype, shape, channels, name)
        for cache in self._by_shape, self._by_likeness:
            if len(cache) >= MAX_CACHED:
                cache.clear()
        self._by_shape[dtype, shape, channels] = passes
        if all(one.plan.merge is None or one.plan.merge.used < LONG_AXIS for one in passes):
            self._by_likeness[dtype, likeness, channels] = passes
        return passes

    def _passes_or_first_error(self, array: Array, channels: Channels, name: str | None) -> list[Pass]:
        """An earlier step's fault in the values comes before a later one's in the shape."""
        try:
            return self.passes(array.dtype, array.shape, channels, name)
        except LabelError:
            if len(self.steps) > 1:
                for step, number in zip(self.steps, self.numbers, strict=True):
                    array = Fused([step], [number], self.recover).run(array, channels, name)
            raise

    def _plan(self, dtype: DType, shape: Shape, channels: Channels, name: str | None) -> list[Pass]:
        passes: list[Pass] = []
        for step, number in zip(self.steps, self.numbers, strict=True):
            try:
                part = Part(step, number, step.extend(Plan.identity(dtype, shape, channels, step.tolerance)))
            except LabelError as error:
                raise placed(error, name, f"{number}{step!r}") from None
            fused = passes[-1].plan.fuse(part.plan) if passes else None
            if fused is None:
                passes.append(Pass(part.plan, [part]))
            else:
                passes[-1] = Pass(fused, [*passes[-1].parts, part])
            dtype, shape = part.plan.dtype, part.plan.shape_for(shape)
        return passes
