"""The few operations that Numba's vectoriser does not find by itself, as portable LLVM vector code."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

BLOCK = 32  # pixels


def _block(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), BLOCK)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, BLOCK), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None))


@intrinsic
def changes(typing: Any, array: Any, start: Any) -> Any:
    """One bit for each pixel of the block at ``start``: whether it differs from the pixel before it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        here, before = (
            builder.load(_block(context, builder, array, args[0], at), align=1)
            for at in (args[1], builder.sub(args[1], args[1].type(1)))
        )
        return builder.bitcast(builder.icmp_unsigned("!=", here, before), ir.IntType(BLOCK))

    return types.uint32(array, types.uint64), build


@intrinsic
def fill(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Set the block at ``start`` to ``value``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(_splat(builder, args[2]), _block(context, builder, array, args[0], args[1]), align=1)

    return types.void(array, types.uint64, array.dtype), build


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The index of the lowest set bit."""
    return bits(bits), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def as_unsigned(typing: Any, like: Any, value: Any) -> Any:
    """``value`` wrapped to the width of ``like``'s items. Numba widens all sums to 64 bits, four to a vector."""
    narrow = types.Integer.from_bitwidth(like.dtype.bitwidth, signed=False)
    return narrow(like, value), lambda context, builder, _, args: context.cast(builder, args[1], value, narrow)


@intrinsic
def as_item(typing: Any, like: Any, value: Any) -> Any:
    """``value`` cast to the type of ``like``'s items."""
    item = like.dtype
    return item(like, value), lambda context, builder, _, args: context.cast(builder, args[1], value, item)
