# mypy: ignore-errors
"""A whole pass as one Triton kernel. Triton reads annotations itself, so in a kernel only constants have them."""

import contextlib
import math

import torch
import triton
import triton.language as tl

from remaplabels.engine.gpu.tables import Tables
from remaplabels.engine.plan import Plan
from remaplabels.engine.table import KEEP, REJECT

BLOCK = 2048
_KEEP, _REJECT = tl.constexpr(KEEP), tl.constexpr(REJECT)


def run(plan: Plan, tables: Tables, source: torch.Tensor, can_fail: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The result, and a flag that says whether a pixel was rejected."""
    dtype = getattr(torch, plan.dtype.name)
    space = [length for axis, length in enumerate(source.shape) if not plan.merge or axis != plan.merge.axis]
    is_dense = torch.empty_like(source, device="meta").stride() == source.stride()
    if plan.merge or plan.split or not is_dense:  # a plain lookup walks any dense layout as it lies
        source = source.contiguous()
    if not plan.writes:
        out = source
    elif plan.split:
        axis = plan.split_axis
        out = source.new_empty([*space[:axis], plan.split.channels, *space[axis:]], dtype=dtype)
    elif plan.merge:
        out = source.new_empty(space, dtype=dtype)
    else:
        out = torch.empty_like(source, dtype=dtype)
    flag = source.new_zeros((), dtype=torch.int32) if can_fail else out
    _launch(plan, tables, source, out, flag, math.prod(space), can_fail)
    return out, flag


def _launch(
    plan: Plan, tables: Tables, source: torch.Tensor, out: torch.Tensor, flag: torch.Tensor, pixels: int, can_fail: bool
) -> None:
    merge, split = plan.merge, plan.split
    opaque = merge.opaque if merge and merge.opaque else (0, 0)
    source, out = (t.view(torch.uint8) if t.dtype == torch.bool else t for t in (source, out))
    with torch.cuda.device(source.device) if source.is_cuda else contextlib.nullcontext():
        _run[(triton.cdiv(pixels, BLOCK),)](
            source,
            out,
            flag,
            tables.starts,
            tables.actions,
            tables.values,
            tables.shifts,
            tables.fields,
            tables.members,
            pixels,
            len(tables.actions),
            math.prod(source.shape[merge.axis + 1 :]) if merge else 1,
            math.prod(out.shape[plan.split_axis + 1 :]) if split else 1,
            BOOL=plan.source.kind == "b",
            TOLERANCE=plan.tolerance,
            FLOAT_LIMIT=plan.float_limit,
            THRESHOLD=plan.threshold,
            STORED=source.shape[merge.axis] if merge else 1,
            USED=merge.used if merge else 1,
            LIMIT=merge.limit if merge and merge.shifts else 0,
            RANKED=bool(merge and merge.ranked),
            OPAQUE=opaque[0],
            ALSO_OPAQUE=opaque[1],
            BITS=plan.bits or 0,
            FLIP=bool(tables.flip),
            FIRST=tables.first_key,
            SEARCHES=len(tables.starts).bit_length(),
            FIELDS=len(split.fields) if split else 0,
            MASK=(split and split.mask) or 0,
            RESULTS=tables.members.shape[1] if split and split.members is not None else 0,
            VALID=bool(split and split.valid is not None),
            WRITES=plan.writes,
            CAN_FAIL=can_fail,
            BLOCK=BLOCK,
            num_warps=8,
        )


@triton.jit
def _read(
    pointers, inside, BOOL: tl.constexpr, TOLERANCE: tl.constexpr, FLOAT_LIMIT: tl.constexpr, THRESHOLD: tl.constexpr
):
    """Whole numbers, and where there is none."""
    value = tl.load(pointers, mask=inside, other=0)
    if value.dtype.is_floating():
        if value.dtype != tl.float64:
            value = value.to(tl.float32)
        if THRESHOLD is None:
            below = tl.floor(value)
            nearest = tl.where(value - below > 0.5, below + 1, below)
            fine = tl.abs(value - nearest) <= tl.full((), TOLERANCE, value.dtype)
            fine = fine & (tl.abs(nearest) < tl.full((), FLOAT_LIMIT, value.dtype)) & ((nearest != 0) | (value == 0))
            number = tl.where(fine, nearest, 0).to(tl.int64)
        else:
            fine = value - value == 0
            number = (value >= tl.full((), THRESHOLD, value.dtype)).to(tl.int64)
        wrong = fine == 0
    else:
        number = (value != 0).to(tl.int64) if BOOL else value.to(tl.int64)
        wrong = number != number
    return number, wrong


@triton.jit
def _run(
    source,
    out,
    flag,
    starts,
    actions,
    values,
    shifts,
    fields,
    members,
    pixels,
    entries,
    source_plane,
    out_plane,
    BOOL: tl.constexpr,
    TOLERANCE: tl.constexpr,
    FLOAT_LIMIT: tl.constexpr,
    THRESHOLD: tl.constexpr,
    STORED: tl.constexpr,
    USED: tl.constexpr,
    LIMIT: tl.constexpr,
    RANKED: tl.constexpr,
    OPAQUE: tl.constexpr,
    ALSO_OPAQUE: tl.constexpr,
    BITS: tl.constexpr,
    FLIP: tl.constexpr,
    FIRST: tl.constexpr,
    SEARCHES: tl.constexpr,
    FIELDS: tl.constexpr,
    MASK: tl.constexpr,
    RESULTS: tl.constexpr,
    VALID: tl.constexpr,
    WRITES: tl.constexpr,
    CAN_FAIL: tl.constexpr,
    BLOCK: tl.constexpr,
):
    pixel = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = pixel < pixels
    at = source + (pixel if STORED == 1 else pixel + pixel // source_plane * source_plane * (STORED - 1))
    first, wrong = _read(at, inside, BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
    key = first & 0 if LIMIT > 0 else first
    if RANKED:  # too many channels to unroll
        for channel in range(USED):
            sample, broken = _read(at, inside, BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
            at += source_plane
            wrong |= broken | (sample < 0) | (sample > LIMIT)
            key = tl.maximum(key, (sample & LIMIT) * tl.load(shifts + channel))
    for channel in tl.static_range(0 if RANKED else USED + (OPAQUE > 0)):
        sample, broken = _read(at, inside, BOOL, TOLERANCE, FLOAT_LIMIT, THRESHOLD)
        at += source_plane
        wrong |= broken
        if channel < USED:
            if LIMIT > 0:
                wrong |= (sample < 0) | (sample > LIMIT)
                key |= (sample & LIMIT) << tl.load(shifts + channel)
            else:
                wrong |= sample != first
        else:
            wrong |= (sample != OPAQUE) & (sample != ALSO_OPAQUE)
    if BITS > 0:
        key &= BITS

    ordered = key ^ tl.full((), -(2**63), tl.int64) if FLIP else key
    if FIRST is None:
        index = key & 0
        for bit in tl.static_range(SEARCHES):
            probe = tl.minimum(index + (1 << (SEARCHES - 1 - bit)), entries - 1)
            index = tl.where(tl.load(starts + probe) <= ordered, probe, index)
    else:
        low = tl.full((), FIRST, tl.int64)
        index = tl.minimum(tl.maximum(ordered, low), low + (entries - 1)) - low
    action = tl.load(actions + index)
    result = tl.where(action == _KEEP, key, tl.load(values + index))

    if CAN_FAIL:
        wrong = (wrong | (action == _REJECT)) & inside
        tl.store(flag + (pixel & 0), 1, mask=wrong)  # all write the same 1, so no atomic is needed
    if FIELDS > 0:
        to = out + pixel + pixel // out_plane * out_plane * (FIELDS + VALID - 1)
        for field in range(FIELDS):
            number = tl.load(fields + field)
            if RESULTS > 0:  # a rejected pixel's result may be anything
                part = tl.load(members + number * RESULTS + result, mask=(result >= 0) & (result < RESULTS), other=0)
            else:
                part = (result >> number) & MASK if MASK > 0 else (result == number).to(tl.int64)
            tl.store(to, part.to(out.dtype.element_ty), mask=inside)
            to += out_plane
        if VALID:
            tl.store(to, (result != tl.load(fields + FIELDS)).to(tl.int64).to(out.dtype.element_ty), mask=inside)
    elif WRITES:
        tl.store(out + pixel, result.to(out.dtype.element_ty), mask=inside)
