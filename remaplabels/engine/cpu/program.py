"""From a plan to a kernel and the arguments to call it with."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from remaplabels.dtypes import FLOAT64, INT16, INT64, UINT8, Array, DType, bounds
from remaplabels.engine.cpu import compiler
from remaplabels.engine.cpu.kinds import KernelKind, Reading, Writing
from remaplabels.engine.cpu.table_forms import EVERY_BIT, fastest_form
from remaplabels.engine.cpu.walks import Walk, kernel_dtype
from remaplabels.engine.plan import Merge, Plan, Split
from remaplabels.engine.table import REJECT, SET

if TYPE_CHECKING:
    from remaplabels.engine.cpu.kernel.jit import Kernel


class _BoundKernel(NamedTuple):
    """A kernel, and its arguments for one plan."""

    kernel: Kernel
    arguments_address: int  # of an array that holds the address of each argument
    kept_alive: list[Array]  # that array and the arguments, which must live as long as their addresses are used


class Program:
    """Runs one plan over the walks that have the same ``interleaved_channels`` and ``writing``.

    Narrow numbers are fastest, and nearly all labels are small and exact. So it first reads them as such. Once a wider
    reading has accepted a label that a narrow one rejected, it starts from the wider one.
    """

    def __init__(self, plan: Plan, interleaved_channels: int, writing: Writing) -> None:
        self.plan = plan
        self.interleaved_channels = interleaved_channels
        self.writing = writing
        self._readings = readings_for(plan)
        self._kernels_by_reading = {0: self._bind(self._readings[0])}  # the others are compiled if they are needed
        self._first_reading = 0

    def run(self, source: Array, output: Array, walk: Walk) -> bool:
        """Fill ``output``, and return whether every pixel was accepted."""
        first_reading = self._first_reading  # read once, as another thread may change it
        bound = self._kernels_by_reading[first_reading]
        if bound.kernel(source, output, walk.fields_address, bound.arguments_address):
            return True

        for wider_reading in range(first_reading + 1, len(self._readings)):
            if wider_reading not in self._kernels_by_reading:
                self._kernels_by_reading[wider_reading] = self._bind(self._readings[wider_reading])
            if self.writing == "nonzero values":
                output[...] = 0  # what the failed reading wrote would stay where this one writes nothing
            bound = self._kernels_by_reading[wider_reading]
            if bound.kernel(source, output, walk.fields_address, bound.arguments_address):
                self._first_reading = wider_reading
                return True
        return False

    def _bind(self, reading: Reading) -> _BoundKernel:
        jit = compiler.loaded_jit()
        assert jit is not None
        kind, arrays = prepare(self.plan, reading, self.interleaved_channels, self.writing, can_shuffle=jit.has_shuffle)
        addresses = np.array([array.ctypes.data for array in arrays], np.uint64)
        return _BoundKernel(compiler.kernel_for(kind), addresses.ctypes.data, kept_alive=[addresses, *arrays])


def readings_for(plan: Plan) -> list[Reading]:
    """The readings to try, from the fastest to the one that accepts all that the plan does."""
    if plan.threshold is not None:
        return [Reading(UINT8, "threshold")]
    source_dtype = kernel_dtype(plan.source)
    if source_dtype.kind != "f":
        readings = [Reading(source_dtype, "exact")]
    elif plan.float_limit > bounds(INT16).highest:
        readings = [Reading(INT16, "exact"), Reading(INT64, "nearest")]
    else:  # read as int16, a float16 could pass its limit unnoticed
        readings = [Reading(UINT8, "exact"), Reading(INT64, "nearest")]
    if readings[0].dtype.itemsize > 1 and _is_faster_as_bytes(plan):
        readings.insert(0, Reading(UINT8, "exact"))
    return readings


def _is_faster_as_bytes(plan: Plan) -> bool:
    """Whether the samples are likely to fit a byte, and the plan does enough with them to repay narrowing them."""
    if plan.merge and plan.merge.shifts:  # they are colours or regions
        return True
    if plan.bits is not None:
        return False
    table = plan.table
    only_checks = SET not in table.actions and plan.merge is None and plan.split is None
    if only_checks and plan.source.kind != "f":
        return False
    # A table that gives larger keys results of their own expects to meet them. The segment after 255 starts at 256.
    accepted_starts = table.starts[1:][table.actions[1:] != REJECT]
    if not accepted_starts.size:
        return True
    return int(accepted_starts.max()) <= bounds(UINT8).highest + 1


def prepare(
    plan: Plan, reading: Reading, interleaved_channels: int, writing: Writing, *, can_shuffle: bool
) -> tuple[KernelKind, list[Array]]:
    """The kind of kernel that runs a plan, and its arguments."""
    source_dtype = kernel_dtype(plan.source)
    key_dtype = reading.dtype
    packs_channels = plan.merge is not None and bool(plan.merge.shifts)
    if packs_channels or plan.bits is not None:
        key_dtype = plan.key_dtype

    table = fastest_form(plan.table, key_dtype, can_shuffle=can_shuffle)
    result_dtype = table.result_dtype
    if table.form in ("limit", "spans") and plan.split is None:
        result_dtype = key_dtype  # the keys are kept, and narrowing them on the way would be work for nothing

    arguments = {
        **table.arguments,
        **_rounding_arguments(plan, reading, source_dtype),
        **_split_arguments(plan.split, writing, result_dtype),
        **_rank_arguments(plan.merge, key_dtype),
    }
    kind = KernelKind(
        source_dtype=source_dtype,
        interleaved_channels=interleaved_channels,
        reading=reading,
        merge=_merge_for_kind(plan.merge),
        key_mask=plan.bits,
        key_dtype=key_dtype,
        form=table.form,
        form_size=table.size,
        result_dtype=result_dtype,
        writing=writing,
        output_dtype=kernel_dtype(plan.dtype),
        arguments=tuple((name, array.dtype) for name, array in arguments.items()),
    )
    return kind, [np.ascontiguousarray(array) for array in arguments.values()]


def _merge_for_kind(merge: Merge | None) -> Merge | None:
    """The merge less what a call tells the kernel, so that more plans share one.

    The walk says where the channels are, and the ranks are arguments.
    """
    if merge is None:
        return None
    if merge.ranked:
        return replace(merge, axis=0, used=0, shifts=None)
    return replace(merge, axis=0)


def _rank_arguments(merge: Merge | None, key_dtype: DType) -> dict[str, Array]:
    if merge is None or not merge.ranked:
        return {}
    return {"rank_count": np.array([merge.used], INT64), "ranks": np.array(merge.shifts, key_dtype)}


def _rounding_arguments(plan: Plan, reading: Reading, source_dtype: DType) -> dict[str, Array]:
    if reading.rounding == "threshold":
        with np.errstate(over="ignore"):  # one that is too large for float32 becomes infinite, which does as well
            return {"threshold": np.array([plan.threshold], FLOAT64).astype(source_dtype)}
    if reading.rounding == "nearest":
        return {"tolerance": np.array([plan.tolerance], FLOAT64), "float_limit": np.array([plan.float_limit], FLOAT64)}
    return {}


def _split_arguments(split: Split | None, writing: Writing, result_dtype: DType) -> dict[str, Array]:
    if split is not None and writing == "channels":
        return _channel_test_arguments(split, result_dtype)
    if split is not None and writing == "members":
        return _member_arguments(split)
    return {}


def _member_arguments(split: Split) -> dict[str, Array]:
    """``member_bits`` has a row for every eight channels, and in it a byte for each result, with a bit for each."""
    assert split.members is not None
    members = split.members
    result_count = members.shape[1]
    if split.valid is not None:
        valid_channel = np.arange(result_count) != split.valid
        members = np.vstack([members, valid_channel])
    return {
        "channel_count": np.array([len(members)], INT64),
        "result_count": np.array([result_count], INT64),
        "member_bits": np.packbits(members, axis=0, bitorder="little"),
    }


class _ChannelTest(NamedTuple):
    """A channel is 1 where ``result & mask == match``, and 0 elsewhere. If it is ``inverted``, it is the reverse."""

    mask: int
    match: int
    inverted: bool = False


def _channel_test_arguments(split: Split, result_dtype: DType) -> dict[str, Array]:
    if split.mask is None:
        tests = [_ChannelTest(mask=EVERY_BIT, match=result) for result in split.fields]
    else:
        tests = [_ChannelTest(mask=1 << bit, match=1 << bit) for bit in split.fields]
    if split.valid is not None:
        tests.append(_ChannelTest(mask=EVERY_BIT, match=split.valid, inverted=True))

    # No result equals a match that its dtype cannot hold, but the cast would wrap that match round to one that some
    # result does equal. So such a test is replaced by one that never passes.
    for index, test in enumerate(tests):
        if test.match > bounds(result_dtype).highest:
            tests[index] = _ChannelTest(mask=0, match=1, inverted=test.inverted)

    masks, matches, inverted = np.array(tests, INT64).T
    return {
        "channel_count": np.array([len(tests)], INT64),
        "channel_masks": masks.astype(result_dtype),
        "channel_matches": matches.astype(result_dtype),
        "channel_inverted": inverted.astype(UINT8),
    }
