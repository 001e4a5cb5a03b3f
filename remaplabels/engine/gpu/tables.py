"""A plan's numbers, laid out for a device and copied to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from remaplabels.dtypes import INT64, UINT8, UINT64
from remaplabels.engine.plan import Plan

MAX_DIRECT = 2**16  # keys
TOP_BIT = -(2**63)


class Tables(NamedTuple):
    """Keys are int64. A uint64 has its top bit flipped, which keeps the order."""

    starts: torch.Tensor
    actions: torch.Tensor
    values: torch.Tensor
    shifts: torch.Tensor  # of the channels that are packed into a key
    fields: torch.Tensor  # of the channels that are written, and then the value that is not valid
    members: torch.Tensor  # of the split, as bytes, if it has them
    flip: int  # what to XOR a key with
    first_key: int | None  # if ``actions`` and ``values`` have an entry for each key from it on, not for each segment

    @classmethod
    def of(cls, plan: Plan) -> Tables:
        table = plan.table.within(plan.key_dtype)
        flip = TOP_BIT if table.starts.dtype == UINT64 else 0
        starts = table.starts.view(INT64) ^ flip
        actions, values = table.actions, table.values.view(INT64)

        # Where the segments start close together, an entry for each key saves the search.
        lowest = int(starts[1]) - 1 if len(starts) > 1 else int(starts[0])
        count = int(starts[-1]) - lowest + 1
        first_key = None
        if count <= MAX_DIRECT:
            segments = np.searchsorted(starts, lowest + np.arange(count), side="right") - 1
            actions, values, first_key = actions[segments], values[segments], lowest

        shifts, fields = [0], [0]
        if plan.merge and plan.merge.shifts:
            shifts = list(plan.merge.shifts)
        if plan.split:
            fields = [*plan.split.fields, plan.split.valid or 0]
        members = np.zeros((1, 1), UINT8)
        if plan.split and plan.split.members is not None:
            members = plan.split.members.astype(UINT8)
        arrays = starts, actions, values, np.array(shifts, INT64), np.array(fields, INT64), members
        starts, actions, values, shifts, fields, members = (torch.from_numpy(array.copy()) for array in arrays)
        return cls(starts, actions, values, shifts, fields, members, flip, first_key)

    def to(self, device: torch.device) -> Tables:
        """On CUDA the copy is queued on the current stream, so that a first call does not synchronise."""
        copies = {
            name: item.to(device, non_blocking=device.type == "cuda")
            for name, item in self._asdict().items()
            if isinstance(item, torch.Tensor)
        }
        return self._replace(**copies)
