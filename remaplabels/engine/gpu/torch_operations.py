"""A pass in torch's own operations, for any device."""

from __future__ import annotations

import torch

from remaplabels.engine.gpu.tables import Tables
from remaplabels.engine.plan import Merge, Plan, Split
from remaplabels.engine.table import KEEP, REJECT


def run(plan: Plan, tables: Tables, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The result, and a flag that says whether a pixel was rejected."""
    faults: list[torch.Tensor] = []
    if plan.merge:
        tensor = tensor.narrow(plan.merge.axis, 0, plan.merge.read)
    keys = _whole_numbers(plan, tensor, faults)
    if plan.merge:
        keys = _merged(plan.merge, tables, keys, faults)
    if plan.bits is not None:
        keys = keys & plan.bits

    ordered = keys ^ tables.flip
    if tables.first_key is None:
        entries = torch.searchsorted(tables.starts, ordered.contiguous(), right=True) - 1
    else:
        entries = ordered.clamp(tables.first_key, tables.first_key + len(tables.actions) - 1) - tables.first_key
    entries = entries.reshape(-1)  # indexing by a tensor of no axes would synchronise
    actions = tables.actions[entries].reshape(keys.shape)
    results = torch.where(actions == KEEP, keys, tables.values[entries].reshape(keys.shape))
    faults.append(actions == REJECT)

    dtype = getattr(torch, plan.dtype.name)
    if plan.split:
        results = _channels(plan.split, plan.split_axis, tables, results, dtype)
    return results.to(dtype), torch.stack([mask.any() for mask in faults]).any()


def _whole_numbers(plan: Plan, samples: torch.Tensor, faults: list[torch.Tensor]) -> torch.Tensor:
    if samples.dtype == torch.uint64:
        return samples.view(torch.int64)
    if not samples.is_floating_point():
        return samples.long()
    if samples.dtype != torch.float64:
        samples = samples.float()
    if plan.threshold is not None:
        faults.append(~samples.isfinite())
        return (samples >= plan.threshold).long()
    nearest = samples.round()
    close = ((samples - nearest).abs() <= plan.tolerance) & (nearest.abs() < plan.float_limit)
    vanishes = (nearest == 0) & (samples != 0)
    faults.append(~close | vanishes)
    return torch.where(close, nearest, 0).long()


def _merged(merge: Merge, tables: Tables, numbers: torch.Tensor, faults: list[torch.Tensor]) -> torch.Tensor:
    if merge.ranked:
        faults.append((numbers < 0) | (numbers > merge.limit))
        return ((numbers.movedim(merge.axis, -1) & merge.limit) * tables.shifts).amax(-1)
    channels = numbers.unbind(merge.axis)
    if merge.opaque:
        alpha = channels[merge.used]
        faults.append((alpha != merge.opaque[0]) & (alpha != merge.opaque[1]))
    if merge.shifts is None:
        faults += [channel != channels[0] for channel in channels[1 : merge.used]]
        return channels[0]
    faults += [(channel < 0) | (channel > merge.limit) for channel in channels[: merge.used]]
    return sum((channel & merge.limit) << shift for channel, shift in zip(channels, merge.shifts, strict=False))


def _channels(split: Split, axis: int, tables: Tables, results: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    results = results.unsqueeze(axis)
    later_axes = results.ndim - axis - 1
    fields = tables.fields[: len(split.fields)].reshape([-1] + [1] * later_axes)
    if split.members is not None:  # a rejected pixel's result may be anything, so it is clamped
        channels = tables.members[fields, results.clamp(0, tables.members.shape[1] - 1)].to(dtype)
    elif split.mask is None:
        channels = (results == fields).to(dtype)
    else:
        channels = ((results >> fields) & split.mask).to(dtype)
    if split.valid is None:
        return channels
    return torch.cat([channels, (results != split.valid).to(dtype)], axis)
