"""A pass in torch's own operations, for any device. It follows ``engine.numpy_pass``, and never synchronises.

So it cannot stop at a fault. Each stage adds to a list of ``faults``, which are masks of the pixels that it rejects,
and goes on with any number in their place.
"""

from __future__ import annotations

import torch

from remaplabels.engine.gpu.tables import DeviceTables
from remaplabels.engine.plan import Merge, Plan, Split
from remaplabels.engine.table import KEEP, REJECT


def run(plan: Plan, tables: DeviceTables, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The result, and a flag that says whether a pixel was rejected."""
    faults: list[torch.Tensor] = []
    if plan.merge:
        tensor = tensor.narrow(plan.merge.axis, 0, plan.merge.channels_read)
    keys = _whole_numbers(plan, tensor, faults)
    if plan.merge:
        keys = _merged(plan.merge, tables, keys, faults)
    if plan.bits is not None:
        keys = keys & plan.bits

    flipped_keys = keys ^ tables.key_flip
    if tables.first_key is None:
        entries = torch.searchsorted(tables.starts, flipped_keys.contiguous(), right=True) - 1
    else:
        last_key = tables.first_key + len(tables.actions) - 1
        entries = flipped_keys.clamp(tables.first_key, last_key) - tables.first_key
    entries = entries.reshape(-1)  # indexing by a tensor of no axes would synchronise
    actions = tables.actions[entries].reshape(keys.shape)
    results = torch.where(actions == KEEP, keys, tables.values[entries].reshape(keys.shape))
    faults.append(actions == REJECT)

    dtype = getattr(torch, plan.dtype.name)
    if plan.split:
        results = _split_into_channels(plan.split, plan.split_axis, tables, results, dtype)
    output = results.to(dtype)
    any_rejected = torch.stack([mask.any() for mask in faults]).any()
    return output, any_rejected


def _whole_numbers(plan: Plan, samples: torch.Tensor, faults: list[torch.Tensor]) -> torch.Tensor:
    """The samples as int64. Those of uint64 keep their bits."""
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
    can_be_rounded = (samples - nearest).abs() <= plan.tolerance
    can_be_rounded &= nearest.abs() < plan.float_limit
    vanishes = (nearest == 0) & (samples != 0)
    faults.append(~can_be_rounded | vanishes)
    return torch.where(can_be_rounded, nearest, 0).long()


def _merged(merge: Merge, tables: DeviceTables, numbers: torch.Tensor, faults: list[torch.Tensor]) -> torch.Tensor:
    """One key for each pixel, in a tensor that no longer has the axis of channels."""
    if merge.ranked:
        faults.append((numbers < 0) | (numbers > merge.limit))
        ranks = (numbers.movedim(merge.axis, -1) & merge.limit) * tables.shifts
        return ranks.amax(-1)
    channels = numbers.unbind(merge.axis)
    if merge.opaque:
        alpha = channels[merge.used]
        opaque_value, other_opaque_value = merge.opaque
        faults.append((alpha != opaque_value) & (alpha != other_opaque_value))
    if merge.shifts is None:
        faults += [channel != channels[0] for channel in channels[1 : merge.used]]
        return channels[0]
    faults += [(channel < 0) | (channel > merge.limit) for channel in channels[: merge.used]]
    return sum((channel & merge.limit) << shift for channel, shift in zip(channels, merge.shifts, strict=False))


def _split_into_channels(
    split: Split, axis: int, tables: DeviceTables, results: torch.Tensor, dtype: torch.dtype
) -> torch.Tensor:
    results = results.unsqueeze(axis)
    later_axis_count = results.ndim - axis - 1
    fields = tables.fields[: len(split.fields)].reshape([-1] + [1] * later_axis_count)  # to broadcast along ``axis``
    if split.members is not None:
        result_count = tables.members.shape[1]
        columns = results.clamp(0, result_count - 1)  # a rejected pixel's result may be anything
        channels = tables.members[fields, columns].to(dtype)
    elif split.mask is None:
        channels = (results == fields).to(dtype)
    else:
        channels = ((results >> fields) & split.mask).to(dtype)
    if split.valid is None:
        return channels
    valid_channel = (results != split.valid).to(dtype)
    return torch.cat([channels, valid_channel], axis)
