# mypy: ignore-errors
"""A whole pass as one Triton kernel, which follows ``engine.numpy_pass``.

Triton reads annotations itself, so in a kernel only the constants have them. It compiles the kernel once for each set
of constants. In a kernel, ``x & 0`` makes zeros of the shape and dtype of x.
"""

import contextlib
import math

import torch
import triton
import triton.language as tl

from remaplabels.engine.gpu.tables import DeviceTables
from remaplabels.engine.plan import Plan
from remaplabels.engine.table import KEEP, REJECT

BLOCK_PIXELS = 2048  # how many pixels each instance of the kernel takes
# The only globals that a kernel may read are constexprs.
_KEEP = tl.constexpr(KEEP)
_REJECT = tl.constexpr(REJECT)


def run(plan: Plan, tables: DeviceTables, source: torch.Tensor, can_reject: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The result, and a flag that says whether a pixel was rejected. Unless ``can_reject``, the flag means nothing."""
    dtype = getattr(torch, plan.dtype.name)
    space = [length for axis, length in enumerate(source.shape) if not plan.merge or axis != plan.merge.axis]
    # A tensor is dense if its items fill their memory without gaps, in any order of the axes.
    is_dense = torch.empty_like(source, device="meta").stride() == source.stride()
    if plan.merge or plan.split or not is_dense:  # a plain lookup walks any dense layout as it lies
        source = source.contiguous()
    if not plan.writes_output:
        output = source
    elif plan.split:
        axis = plan.split_axis
        output = source.new_empty([*space[:axis], plan.split.channel_count, *space[axis:]], dtype=dtype)
    elif plan.merge:
        output = source.new_empty(space, dtype=dtype)
    else:
        output = torch.empty_like(source, dtype=dtype)
    if can_reject:
        rejection_flag = source.new_zeros((), dtype=torch.int32)
    else:
        rejection_flag = output  # the kernel needs a tensor here, but does not touch it
    _launch(plan, tables, source, output, rejection_flag, math.prod(space), can_reject)
    return output, rejection_flag


def _launch(
    plan: Plan,
    tables: DeviceTables,
    source: torch.Tensor,
    output: torch.Tensor,
    rejection_flag: torch.Tensor,
    pixel_count: int,
    can_reject: bool,
) -> None:
    """Spell out the plan as the arguments of ``_run_block``, which says what each of them means."""
    if source.dtype == torch.bool:
        source = source.view(torch.uint8)
    if output.dtype == torch.bool:
        output = output.view(torch.uint8)

    merge = plan.merge
    source_channel_stride = 1
    stored_channels = 1
    used_channels = 1
    channel_limit = 0
    opaque = (0, 0)
    if merge:
        source_channel_stride = math.prod(source.shape[merge.axis + 1 :])
        stored_channels = source.shape[merge.axis]
        used_channels = merge.used
        if merge.shifts:
            channel_limit = merge.limit
        if merge.opaque:
            opaque = merge.opaque

    split = plan.split
    output_channel_stride = 1
    field_count = 0
    field_mask = 0
    result_count = 0
    if split:
        output_channel_stride = math.prod(output.shape[plan.split_axis + 1 :])
        field_count = len(split.fields)
        field_mask = split.mask or 0
        if split.members is not None:
            result_count = tables.members.shape[1]

    if source.is_cuda:
        on_its_device = torch.cuda.device(source.device)
    else:
        on_its_device = contextlib.nullcontext()
    with on_its_device:
        _run_block[(triton.cdiv(pixel_count, BLOCK_PIXELS),)](
            source,
            output,
            rejection_flag,
            tables.starts,
            tables.actions,
            tables.values,
            tables.shifts,
            tables.fields,
            tables.members,
            pixel_count,
            len(tables.actions),
            source_channel_stride,
            output_channel_stride,
            IS_BOOL=plan.source.kind == "b",
            TOLERANCE=plan.tolerance,
            FLOAT_LIMIT=plan.float_limit,
            THRESHOLD=plan.threshold,
            STORED_CHANNELS=stored_channels,
            USED_CHANNELS=used_channels,
            CHANNEL_LIMIT=channel_limit,
            RANKED=bool(merge and merge.ranked),
            OPAQUE=opaque[0],
            ALSO_OPAQUE=opaque[1],
            KEY_MASK=plan.bits or 0,
            FLIPS_TOP_BIT=bool(tables.key_flip),
            FIRST_KEY=tables.first_key,
            SEARCH_STEPS=len(tables.starts).bit_length(),
            FIELD_COUNT=field_count,
            FIELD_MASK=field_mask,
            RESULT_COUNT=result_count,
            HAS_VALID_CHANNEL=bool(split and split.valid is not None),
            WRITES_OUTPUT=plan.writes_output,
            CAN_REJECT=can_reject,
            BLOCK_PIXELS=BLOCK_PIXELS,
            num_warps=8,
        )


@triton.jit
def _read_numbers(
    pointers,
    in_label,
    IS_BOOL: tl.constexpr,
    TOLERANCE: tl.constexpr,
    FLOAT_LIMIT: tl.constexpr,
    THRESHOLD: tl.constexpr,
):
    """Load samples as int64, and say which of them are no whole numbers."""
    value = tl.load(pointers, mask=in_label, other=0)
    if value.dtype.is_floating():
        if value.dtype != tl.float64:
            value = value.to(tl.float32)
        if THRESHOLD is None:
            below = tl.floor(value)
            nearest = tl.where(value - below > 0.5, below + 1, below)
            is_whole = tl.abs(value - nearest) <= tl.full((), TOLERANCE, value.dtype)
            is_whole &= tl.abs(nearest) < tl.full((), FLOAT_LIMIT, value.dtype)
            is_whole &= (nearest != 0) | (value == 0)
            number = tl.where(is_whole, nearest, 0).to(tl.int64)
        else:
            is_whole = value - value == 0  # which is false for NaN and the infinities
            number = (value >= tl.full((), THRESHOLD, value.dtype)).to(tl.int64)
        is_fault = is_whole == 0
    else:
        if IS_BOOL:
            number = (value != 0).to(tl.int64)
        else:
            number = value.to(tl.int64)
        is_fault = number != number  # false everywhere
    return number, is_fault


@triton.jit
def _other_channels_before(pixel, channel_stride, CHANNEL_COUNT: tl.constexpr):
    """How many items to skip to a pixel's first channel: the other channels of all the planes before its own."""
    return pixel // channel_stride * channel_stride * (CHANNEL_COUNT - 1)


@triton.jit
def _find_entries(
    key, starts, entry_count, FLIPS_TOP_BIT: tl.constexpr, FIRST_KEY: tl.constexpr, SEARCH_STEPS: tl.constexpr
):
    """Where each key is in the table: by a binary search of the segments, or directly if each key has an entry."""
    if FLIPS_TOP_BIT:
        signed_key = key ^ tl.full((), -(2**63), tl.int64)
    else:
        signed_key = key
    if FIRST_KEY is None:
        entry = key & 0
        for search_step in tl.static_range(SEARCH_STEPS):
            probe = tl.minimum(entry + (1 << (SEARCH_STEPS - 1 - search_step)), entry_count - 1)
            entry = tl.where(tl.load(starts + probe) <= signed_key, probe, entry)
    else:
        first_key = tl.full((), FIRST_KEY, tl.int64)
        entry = tl.minimum(tl.maximum(signed_key, first_key), first_key + (entry_count - 1)) - first_key
    return entry


@triton.jit
def _field_of(result, field, members, FIELD_MASK: tl.constexpr, RESULT_COUNT: tl.constexpr):
    """What the channel of one field holds for each result."""
    if RESULT_COUNT > 0:
        row = members + field * RESULT_COUNT
        # The load is masked, as a rejected pixel's result may be anything.
        channel_value = tl.load(row + result, mask=(result >= 0) & (result < RESULT_COUNT), other=0)
    elif FIELD_MASK > 0:
        channel_value = (result >> field) & FIELD_MASK
    else:
        channel_value = (result == field).to(tl.int64)
    return channel_value


@triton.jit
def _run_block(
    source,  # the input, which is contiguous if it has channels or is given some
    output,  # the source again, if nothing is written
    rejection_flag,  # an int32 that is set to 1 if any pixel is rejected
    starts,  # this and the next five are the tensors of DeviceTables
    actions,
    values,
    shifts,
    fields,
    members,
    pixel_count,
    entry_count,  # the length of actions and values
    source_channel_stride,  # in items
    output_channel_stride,  # in items
    IS_BOOL: tl.constexpr,  # whether the source's bytes are booleans
    TOLERANCE: tl.constexpr,  # this and the next two are the plan's
    FLOAT_LIMIT: tl.constexpr,
    THRESHOLD: tl.constexpr,
    STORED_CHANNELS: tl.constexpr,  # the length of the merged axis, or 1
    USED_CHANNELS: tl.constexpr,  # how many of those make up the key
    CHANNEL_LIMIT: tl.constexpr,  # the highest value of a packed or ranked channel, or 0 if the channels must agree
    RANKED: tl.constexpr,  # whether the shifts are ranks
    OPAQUE: tl.constexpr,  # this and the next are the values that alpha may have, or 0 if it is not checked
    ALSO_OPAQUE: tl.constexpr,
    KEY_MASK: tl.constexpr,  # the plan's bits, or 0
    FLIPS_TOP_BIT: tl.constexpr,  # whether the keys are uint64
    FIRST_KEY: tl.constexpr,  # the key of the first entry, or None if the segments are searched
    SEARCH_STEPS: tl.constexpr,  # how many halvings that search takes
    FIELD_COUNT: tl.constexpr,  # how many fields the split has, or 0 if there is no split
    FIELD_MASK: tl.constexpr,  # the split's mask, or 0 if it is one-hot
    RESULT_COUNT: tl.constexpr,  # the length of a row of members, or 0 if the split has none
    HAS_VALID_CHANNEL: tl.constexpr,  # whether a last channel says which pixels are not ignored
    WRITES_OUTPUT: tl.constexpr,
    CAN_REJECT: tl.constexpr,
    BLOCK_PIXELS: tl.constexpr,
):
    """Take one block of pixels through the pass. Each ``if`` on constants is decided as the kernel is compiled."""
    pixel = tl.program_id(0).to(tl.int64) * BLOCK_PIXELS + tl.arange(0, BLOCK_PIXELS)
    in_label = pixel < pixel_count

    # Read the keys.
    if STORED_CHANNELS == 1:
        read_at = source + pixel
    else:
        read_at = source + (pixel + _other_channels_before(pixel, source_channel_stride, STORED_CHANNELS))
    first_sample, is_fault = _read_numbers(read_at, in_label, IS_BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
    if CHANNEL_LIMIT > 0:
        key = first_sample & 0
    else:
        key = first_sample
    if RANKED:  # the channels are too many to unroll the loop over them
        for channel in range(USED_CHANNELS):
            sample, is_unreadable = _read_numbers(read_at, in_label, IS_BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
            read_at += source_channel_stride
            is_fault |= is_unreadable | (sample < 0) | (sample > CHANNEL_LIMIT)
            key = tl.maximum(key, (sample & CHANNEL_LIMIT) * tl.load(shifts + channel))
    else:  # they are packed, or must agree
        for channel in tl.static_range(USED_CHANNELS):
            sample, is_unreadable = _read_numbers(read_at, in_label, IS_BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
            read_at += source_channel_stride
            is_fault |= is_unreadable
            if CHANNEL_LIMIT > 0:
                is_fault |= (sample < 0) | (sample > CHANNEL_LIMIT)
                key |= (sample & CHANNEL_LIMIT) << tl.load(shifts + channel)
            else:
                is_fault |= sample != first_sample
        if OPAQUE > 0:
            alpha, is_unreadable = _read_numbers(read_at, in_label, IS_BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
            is_fault |= is_unreadable
            is_fault |= (alpha != OPAQUE) & (alpha != ALSO_OPAQUE)
    if KEY_MASK > 0:
        key &= KEY_MASK

    # Look the keys up.
    entry = _find_entries(key, starts, entry_count, FLIPS_TOP_BIT, FIRST_KEY, SEARCH_STEPS)
    action = tl.load(actions + entry)
    result = tl.where(action == _KEEP, key, tl.load(values + entry))

    if CAN_REJECT:
        is_fault = (is_fault | (action == _REJECT)) & in_label
        tl.store(rejection_flag + (pixel & 0), 1, mask=is_fault)  # all write the same 1, so no atomic is needed

    # Write the results: a channel for each field of the split, or else one value.
    if FIELD_COUNT > 0:
        other_channels = _other_channels_before(pixel, output_channel_stride, FIELD_COUNT + HAS_VALID_CHANNEL)
        write_at = output + pixel + other_channels
        for field in range(FIELD_COUNT):
            channel_value = _field_of(result, tl.load(fields + field), members, FIELD_MASK, RESULT_COUNT)
            tl.store(write_at, channel_value.to(output.dtype.element_ty), mask=in_label)
            write_at += output_channel_stride
        if HAS_VALID_CHANNEL:
            is_valid = result != tl.load(fields + FIELD_COUNT)
            tl.store(write_at, is_valid.to(tl.int64).to(output.dtype.element_ty), mask=in_label)
    elif WRITES_OUTPUT:
        tl.store(output + pixel, result.to(output.dtype.element_ty), mask=in_label)
