"""A plan's numbers, laid out for a device and copied to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from remaplabels.dtypes import INT64, UINT8, UINT64, Array
from remaplabels.engine.plan import Merge, Plan, Split

MOST_DIRECT_ENTRIES = 2**16  # up to this many keys are given an entry each, which saves the search
TOP_BIT = -(2**63)  # of an int64


class DeviceTables(NamedTuple):
    """The tensors that a pass reads. One that its plan has no use for holds a single 0, as a kernel takes them all."""

    # The first key of each segment, as int64, after ``key_flip``.
    starts: torch.Tensor
    # The table's actions and values, for each segment or, if there is a ``first_key``, for each key from that on.
    actions: torch.Tensor
    values: torch.Tensor
    # The merge's ``shifts``.
    shifts: torch.Tensor
    # The split's ``fields``, and then its ``valid``.
    fields: torch.Tensor
    # The split's ``members``, as bytes.
    members: torch.Tensor
    # What to XOR a key with before it is looked up. Devices compare keys as int64, and flipping the top bit of uint64
    # keys keeps them in order. For other keys it is 0.
    key_flip: int
    # The key of the first entry, after ``key_flip``, or None if the segments must be searched. A key beyond the entries
    # is in the same segment as the nearest entry.
    first_key: int | None

    @classmethod
    def of(cls, plan: Plan) -> DeviceTables:
        """The tables of a plan, still on the CPU."""
        table = plan.table.reachable_by(plan.key_dtype)
        key_flip = 0
        if table.starts.dtype == UINT64:
            key_flip = TOP_BIT
        starts = table.starts.view(INT64) ^ key_flip
        actions = table.actions
        values = table.values.view(INT64)

        # Direct entries would run from the last key of the first segment to the first key of the last.
        lowest_key = int(starts[0])
        if len(starts) > 1:
            lowest_key = int(starts[1]) - 1
        entry_count = int(starts[-1]) - lowest_key + 1
        first_key = None
        if entry_count <= MOST_DIRECT_ENTRIES:
            first_key = lowest_key
            segments = np.searchsorted(starts, first_key + np.arange(entry_count), side="right") - 1
            actions = actions[segments]
            values = values[segments]

        return cls(
            starts=_as_tensor(starts),
            actions=_as_tensor(actions),
            values=_as_tensor(values),
            shifts=_as_tensor(_shifts(plan.merge)),
            fields=_as_tensor(_fields(plan.split)),
            members=_as_tensor(_members(plan.split)),
            key_flip=key_flip,
            first_key=first_key,
        )

    def to(self, device: torch.device) -> DeviceTables:
        """A copy on a device. On CUDA it is queued on the current stream, so that a first call does not synchronise."""
        copies = {
            name: item.to(device, non_blocking=device.type == "cuda")
            for name, item in self._asdict().items()
            if isinstance(item, torch.Tensor)
        }
        return self._replace(**copies)


def _shifts(merge: Merge | None) -> Array:
    if merge is None or not merge.shifts:
        return np.zeros(1, INT64)
    return np.array(merge.shifts, INT64)


def _fields(split: Split | None) -> Array:
    if split is None:
        return np.zeros(1, INT64)
    if split.valid is None:
        return np.array([*split.fields, 0], INT64)
    return np.array([*split.fields, split.valid], INT64)


def _members(split: Split | None) -> Array:
    if split is None or split.members is None:
        return np.zeros((1, 1), UINT8)
    return split.members.astype(UINT8)


def _as_tensor(array: Array) -> torch.Tensor:
    """A contiguous copy, which shares no memory with the plan."""
    return torch.from_numpy(array.copy())
