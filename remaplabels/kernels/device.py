"""Run a plan over a tensor on its own device: in one Triton kernel on CUDA, and else with torch's operations.

Neither synchronises. They return a flag, still on the device, that says whether a pixel was rejected.
"""

from __future__ import annotations

import functools
import importlib.util
import math
from typing import Any

import numpy as np
import torch

from remaplabels.dtypes import INT64, UINT64
from remaplabels.plan import Plan
from remaplabels.table import KEEP, REJECT

MAX_DIRECT = 2**16
OLDEST_TRITON = [3, 3]


def has_triton(device: Any) -> bool:
    return bool(device.type == "cuda" and _triton_version() >= OLDEST_TRITON)


@functools.cache
def _triton_version() -> list[int]:
    if importlib.util.find_spec("triton") is None:
        return []
    return [int(part) for part in importlib.import_module("triton").__version__.split(".")[:2]]


class DevicePass:
    """Keys are int64. A uint64 has its top bit flipped (``flip``), which keeps the order."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.can_fail = plan, plan.can_fail
        self.dtype = getattr(torch, plan.dtype.name)
        table = plan.table.within(plan.key_dtype)
        self.flip = -(2**63) if table.starts.dtype == UINT64 else 0
        starts = table.starts.view(INT64) ^ self.flip
        actions, values = table.actions, table.values.view(INT64)
        # Where the segments start close together, one entry for each key saves the search.
        self.first = int(starts[min(1, len(starts) - 1)]) - (len(starts) > 1)
        self.direct = int(starts[-1]) - self.first < MAX_DIRECT
        if self.direct:
            index = np.searchsorted(starts, self.first + np.arange(int(starts[-1]) - self.first + 1), side="right") - 1
            actions, values = actions[index], values[index]
        split = plan.split
        fields = [*split.fields, split.valid or 0] if split else [0]
        shifts = (plan.merge and plan.merge.shifts) or [0]
        self._arrays = starts, actions, values, np.array(shifts, INT64), np.array(fields, INT64)
        self._on_device: dict[Any, list[Any]] = {}

    def __call__(self, tensor: Any) -> tuple[Any, Any]:
        plan, shape = self.plan, self.plan.shape_for(tensor.shape)
        if not plan.writes and not self.can_fail:
            return tensor.reshape(shape), None
        if not tensor.numel():
            return tensor.new_empty(shape, dtype=self.dtype), None
        if tensor.device not in self._on_device:
            # Not blocking, or the first call would synchronise.
            arrays = [torch.from_numpy(a.copy()).to(tensor.device, non_blocking=tensor.is_cuda) for a in self._arrays]
            self._on_device[tensor.device] = arrays
        run = self._with_triton if has_triton(tensor.device) else self._with_torch
        out, flag = run(tensor, *self._on_device[tensor.device])
        return (out if plan.writes else tensor).reshape(shape), flag if self.can_fail else None

    def _with_triton(self, tensor: Any, *tables: Any) -> tuple[Any, Any]:
        from remaplabels.kernels.triton_engine import launch

        plan = self.plan
        space = [n for axis, n in enumerate(tensor.shape) if not plan.merge or axis != plan.merge.axis]
        if plan.merge or plan.split or torch.empty_like(tensor, device="meta").stride() != tensor.stride():
            tensor = tensor.contiguous()  # a plain lookup walks any dense layout as it lies
        if not plan.writes:
            out = tensor
        elif plan.split:
            at = plan.split_axis
            out = tensor.new_empty([*space[:at], plan.split.channels, *space[at:]], dtype=self.dtype)
        else:
            out = (
                tensor.new_empty(space, dtype=self.dtype) if plan.merge else torch.empty_like(tensor, dtype=self.dtype)
            )
        flag = tensor.new_zeros((), dtype=torch.int32) if self.can_fail else out
        launch(self, tensor, out, flag, tables, math.prod(space))
        return out, flag

    def _with_torch(self, tensor: Any, starts: Any, actions: Any, values: Any, _: Any, fields: Any) -> tuple[Any, Any]:
        plan = self.plan
        keys, wrong = self._keys(tensor)
        if self.direct:
            index = (keys ^ self.flip).clamp(self.first, self.first + len(actions) - 1) - self.first
        else:
            index = torch.searchsorted(starts, (keys ^ self.flip).contiguous(), right=True) - 1
        action = actions[index.reshape(-1)].reshape(keys.shape)
        out = torch.where(action == KEEP, keys, values[index.reshape(-1)].reshape(keys.shape))
        if split := plan.split:
            at = plan.split_axis
            out = out.unsqueeze(at)
            numbers = fields[: len(split.fields)].reshape([-1] + [1] * (out.ndim - at - 1))
            channels = ((out >> numbers) & split.mask if split.mask else out == numbers).to(self.dtype)
            out = channels if split.valid is None else torch.cat([channels, (out != split.valid).to(self.dtype)], at)
        return out.to(self.dtype), torch.stack([mask.any() for mask in (*wrong, action == REJECT)]).any()

    def _keys(self, tensor: Any) -> tuple[Any, list[Any]]:
        plan, wrong = self.plan, []
        if plan.merge:
            tensor = tensor.narrow(plan.merge.axis, 0, plan.merge.read)
        if tensor.is_floating_point():
            tensor = tensor if tensor.dtype == torch.float64 else tensor.float()
            if plan.threshold is None:
                nearest = tensor.round()
                close = ((tensor - nearest).abs() <= plan.tolerance) & (nearest.abs() < 2.0**63)
                wrong.append(~close | ((nearest == 0) & (tensor != 0)))
                tensor = torch.where(close, nearest, 0)
            else:
                wrong.append(~tensor.isfinite())
                tensor = tensor >= plan.threshold
        keys = tensor.view(torch.int64) if tensor.dtype == torch.uint64 else tensor.long()
        if merge := plan.merge:
            channels = keys.unbind(merge.axis)
            keys = channels[0]
            if merge.shifts is None:
                wrong += [channel != keys for channel in channels[1 : merge.used]]
            else:
                wrong += [(channel < 0) | (channel > merge.limit) for channel in channels[: merge.used]]
                keys = sum((c & merge.limit) << shift for c, shift in zip(channels, merge.shifts, strict=False))
            if merge.opaque:
                wrong.append((channels[merge.used] != merge.opaque[0]) & (channels[merge.used] != merge.opaque[1]))
        return keys if plan.bits is None else keys & plan.bits, wrong
