"""From a plan to a kernel and the arguments to call it with."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from remaplabels.dtypes import FLOAT64, INT16, INT64, UINT8, Array, DType, bounds
from remaplabels.engine.cpu import compiler
from remaplabels.engine.cpu.kinds import KernelKind, Reading, Writing
from remaplabels.engine.cpu.table_forms import EVERY_BIT, choose_lookup
from remaplabels.engine.cpu.walks import Walk, kernel_dtype
from remaplabels.engine.plan import Plan, Split
from remaplabels.engine.table import REJECT, SET

if TYPE_CHECKING:
    from remaplabels.engine.cpu.kernel.jit import Kernel


class _Bound(NamedTuple):
    """A kernel, and its arguments for one plan."""

    kernel: Kernel
    address: int  # of the list of its arguments' addresses
    arrays: list[Array]  # that list and the arguments, which must live as long as their addresses are used


class Program:
    """Runs one plan over walks that are alike in how their channels lie.

    Narrow numbers are fastest, and nearly all labels are small and exact. So it first reads them as such, and
    changes to a wider reading once that has served where the narrow one failed.
    """

    def __init__(self, plan: Plan, interleaved: int, writing: Writing) -> None:
        self.plan = plan
        self.interleaved = interleaved
        self.writing = writing
        self._readings = readings_for(plan)
        self._bound = {0: self._bind(self._readings[0])}
        self._current = 0

    def run(self, source: Array, target: Array, walk: Walk) -> bool:
        """Fill ``target``, and return whether every pixel was accepted."""
        tried = self._current
        bound = self._bound[tried]
        if bound.kernel(source, target, walk.address, bound.address):
            return True
        for index in range(tried + 1, len(self._readings)):
            if index not in self._bound:
                self._bound[index] = self._bind(self._readings[index])
            if self.writing == "nonzero values":
                target[...] = 0  # what the failed reading wrote would stay where this one writes nothing
            bound = self._bound[index]
            if bound.kernel(source, target, walk.address, bound.address):
                self._current = index
                return True
        return False

    def _bind(self, reading: Reading) -> _Bound:
        jit = compiler.loaded_jit()
        assert jit is not None
        kind, arrays = prepare(self.plan, reading, self.interleaved, self.writing, can_shuffle=jit.has_shuffle)
        addresses = np.array([array.ctypes.data for array in arrays], np.uint64)
        return _Bound(compiler.kernel_for(kind), addresses.ctypes.data, [addresses, *arrays])


def readings_for(plan: Plan) -> list[Reading]:
    """From the fastest to the one that accepts all that the plan does."""
    source = kernel_dtype(plan.source)
    if plan.threshold is not None:
        return [Reading(UINT8, "threshold")]
    if source.kind == "f":
        narrow = INT16 if plan.float_limit > bounds(INT16)[1] else UINT8  # float16 rounds much that int16 holds
        readings = [Reading(narrow, "exact"), Reading(INT64, "nearest")]
    else:
        readings = [Reading(source, "exact")]
    if readings[0].dtype.itemsize > 1 and _is_faster_as_bytes(plan):
        readings.insert(0, Reading(UINT8, "exact"))
    return readings


def _is_faster_as_bytes(plan: Plan) -> bool:
    """Whether its labels are likely to fit a byte, and it does enough with them to repay narrowing them."""
    if plan.merge and plan.merge.shifts:
        return True
    if plan.bits is not None:
        return False
    table = plan.table
    only_checks = SET not in table.actions and plan.merge is None and plan.split is None
    if only_checks and plan.source.kind != "f":
        return False
    inner_starts = table.starts[1:][table.actions[1:] != REJECT]
    return not inner_starts.size or int(inner_starts.max()) <= bounds(UINT8)[1] + 1


def prepare(
    plan: Plan, reading: Reading, interleaved: int, writing: Writing, *, can_shuffle: bool
) -> tuple[KernelKind, list[Array]]:
    """The kind of kernel that runs a plan, and its arguments."""
    source = kernel_dtype(plan.source)
    keys = reading.dtype
    if plan.bits is not None or (plan.merge and plan.merge.shifts):
        keys = plan.key_dtype
    lookup = choose_lookup(plan.table, keys, can_shuffle=can_shuffle)
    results = lookup.results
    if lookup.form in ("limit", "spans") and plan.split is None:
        results = keys  # narrowing them on the way would be work for nothing

    arguments = dict(lookup.arguments)
    if reading.rounding == "threshold":
        with np.errstate(over="ignore"):
            arguments["threshold"] = np.array([plan.threshold], FLOAT64).astype(source)
    if reading.rounding == "nearest":
        arguments["tolerance"] = np.array([plan.tolerance], FLOAT64)
        arguments["float_limit"] = np.array([plan.float_limit], FLOAT64)
    if plan.split is not None and writing == "channels":
        arguments |= _channel_tests(plan.split, results)
    if plan.split is not None and writing == "members":
        arguments |= _member_bits(plan.split)
    merge = plan.merge and replace(plan.merge, axis=0)  # the walk knows the axis
    if merge is not None and merge.ranked:
        arguments |= {"rank_count": np.array([merge.used], INT64), "ranks": np.array(merge.shifts, keys)}
        merge = replace(merge, used=0, shifts=None)  # so that all such plans share a kernel

    kind = KernelKind(
        source=source,
        interleaved=interleaved,
        reading=reading,
        merge=merge,
        bits=plan.bits,
        keys=keys,
        form=lookup.form,
        size=lookup.size,
        results=results,
        writing=writing,
        target=kernel_dtype(plan.dtype),
        arguments=tuple((name, array.dtype) for name, array in arguments.items()),
    )
    return kind, [np.ascontiguousarray(array) for array in arguments.values()]


def _member_bits(split: Split) -> dict[str, Array]:
    """For each eight channels, a byte for each result."""
    assert split.members is not None
    members = split.members
    if split.valid is not None:
        members = np.vstack([members, np.arange(members.shape[1]) != split.valid])
    return {
        "channel_count": np.array([len(members)], INT64),
        "result_count": np.array([members.shape[1]], INT64),
        "member_bits": np.packbits(members, axis=0, bitorder="little"),
    }


class _ChannelTest(NamedTuple):
    """A channel is 1 where ``result & mask == match``, or 0 there if it is ``inverted``."""

    mask: int
    match: int
    inverted: bool


def _channel_tests(split: Split, results: DType) -> dict[str, Array]:
    if split.mask is None:
        tests = [_ChannelTest(EVERY_BIT, value, False) for value in split.fields]
    else:
        tests = [_ChannelTest(1 << bit, 1 << bit, False) for bit in split.fields]
    if split.valid is not None:
        tests.append(_ChannelTest(EVERY_BIT, split.valid, True))
    for index, test in enumerate(tests):
        if test.match > bounds(results)[1]:  # no result reaches it, and it would wrap round to one that does
            tests[index] = _ChannelTest(0, 1, test.inverted)
    masks, matches, inverted = np.array(tests, INT64).T
    return {
        "channel_count": np.array([len(tests)], INT64),
        "channel_masks": masks.astype(results),
        "channel_matches": matches.astype(results),
        "channel_inverted": inverted.astype(UINT8),
    }
