"""Fusing steps into passes, running them on any kind of array, and explaining a failure."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.errors import LabelError
from remaplabels.kernels.blocks import pieces
from remaplabels.kernels.cpu import CpuPass
from remaplabels.plan import MAX_REGIONS, Channels, Plan, Shape
from remaplabels.text import printable

MAX_CACHED = 128
LONG_AXIS = MAX_REGIONS + 2  # no step tells longer axes apart, so they share a plan


class Step(Protocol):
    @property
    def tolerance(self) -> float: ...
    @property
    def reads_shape(self) -> bool: ...
    def extend(self, plan: Plan) -> Plan: ...


class Pass:
    """A fused plan, with the plan and the caption of each step in it."""

    def __init__(self, plan: Plan, parts: Sequence[Plan], captions: Sequence[tuple[str, Step]]) -> None:
        self.plan, self.parts, self.captions = plan, parts, captions
        self.cpu = CpuPass(plan)

    @cached_property
    def device(self) -> Any:
        from remaplabels.kernels.device import DevicePass

        return DevicePass(self.plan)

    def recover(self, array: Array, name: str | None, origin: Shape | None = None) -> Array:
        """Follow up a rejection: snap colours if asked to, and else raise the failing step's error."""
        from remaplabels.explain.faults import Fault, snapped, spatial_dims, trace, unit_for
        from remaplabels.kernels.census import take_census

        merge, parts = self.plan.merge, list(self.parts)
        pixels = np.moveaxis(array, merge.axis, -1) if merge else array
        shape = pixels.shape[:-1] if merge else pixels.shape
        census = take_census(pieces(pixels, bool(merge)), bool(merge))
        if parts[0].snaps:
            parts[0] = snapped(parts[0], census.values)
        fault = trace(parts, census, spatial_dims(shape))
        if not isinstance(fault, Fault):
            result = CpuPass(_fused(parts))(array)
            assert result is not None, "a kernel rejected what the plan accepts"
            return result
        position = fault.position(pieces(pixels, bool(merge)))
        if origin is not None:
            start = [n for axis, n in enumerate(origin) if not merge or axis != merge.axis]
            position = tuple(a + b for a, b in zip(position, start, strict=True))
        if fault.part:  # say where it is in what the failing step was given
            before = _fused(parts[: fault.part])
            position = before.position_for(np.insert(position, merge.axis, 0).tolist() if merge else position)
            shape = before.shape_for(array.shape)
        number, step = self.captions[fault.part]
        raise placed(fault.as_error(position, unit_for(shape)), name, f"{number}{step!r}")


class Fused:
    """Consecutive steps of a chain. ``numbers`` say where each stands in it."""

    def __init__(self, steps: Sequence[Step], numbers: Sequence[str]) -> None:
        self.steps, self.numbers = steps, numbers
        self._reads_shape = any(step.reads_shape for step in steps)
        self._cache: dict[Any, list[Pass]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fused, (self.steps, self.numbers)

    def run(self, array: Array, channels: Channels, name: str | None) -> Array:
        try:
            passes = self.passes(array.dtype, array.shape, channels, name)
        except LabelError:
            if len(self.steps) > 1:  # an earlier step's fault in the values comes before a later one's in the shape
                for step, number in zip(self.steps, self.numbers, strict=True):
                    array = Fused([step], [number]).run(array, channels, name)
            raise
        for one in passes:
            result = one.cpu(array)
            array = one.recover(array, name) if result is None else result
        return array

    def passes(self, dtype: DType, shape: Shape, channels: Channels, name: str | None = None) -> list[Pass]:
        if found := self._cache.get((dtype, shape, channels)):
            return found
        form = tuple(min(n, LONG_AXIS) for n in shape) if self._reads_shape else len(shape)
        if (found := self._cache.get(key := (dtype, form, channels))) is None:
            if len(self._cache) >= 2 * MAX_CACHED:
                self._cache.clear()
            found = self._cache[key] = self._plan(dtype, shape, channels, name)
        if len(self._cache) < MAX_CACHED:
            self._cache[dtype, shape, channels] = found
        return found

    def _plan(self, dtype: DType, shape: Shape, channels: Channels, name: str | None) -> list[Pass]:
        passes: list[Pass] = []
        for step, number in zip(self.steps, self.numbers, strict=True):
            try:
                part = step.extend(Plan.identity(dtype, shape, channels, step.tolerance))
            except LabelError as error:
                raise placed(error, name, f"{number}{step!r}") from None
            if passes and (fused := passes[-1].plan.fuse(part)):
                passes[-1] = Pass(fused, [*passes[-1].parts, part], [*passes[-1].captions, (number, step)])
            else:
                passes.append(Pass(part, [part], [(number, step)]))
            dtype, shape = part.dtype, part.shape_for(shape)
        return passes


def placed(error: LabelError, name: str | None, step: str) -> LabelError:
    """The error again, with its file after the first line and its step before the advice."""
    headline, *advice = filter(None, str(error).split("\n"))
    return type(error)("\n  ".join([headline + (f" in {printable(name)}" if name else ""), step, *advice]))


def _fused(parts: Sequence[Plan]) -> Plan:
    plan = parts[0]
    for part in parts[1:]:
        plan = plan.fuse(part) or plan
    return plan
