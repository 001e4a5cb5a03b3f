"""A vector of 32 pixels as a Numba type, with NumPy's operators.

Numba widens all integer arithmetic to 64 bits, so loops that it vectorises by itself run four pixels at a time.
These vectors keep their width. LLVM lowers them for any processor; only ``shuffle_bytes`` needs AVX2.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
AHEAD = 4096  # bytes
I32 = ir.IntType(32)
HAS_SHUFFLE = "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class Vector(types.Type):
    def __init__(self, item: Any) -> None:
        self.dtype = item
        super().__init__(f"Vector({item})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _convert(context: Any, builder: Any, value: Any, source: Any, item: Any) -> Any:
    """A scalar or a vector as a vector of ``item``. Integers wrap."""
    target = context.get_value_type(Vector(item))
    if not isinstance(source, Vector):
        one = builder.insert_element(target(ir.Undefined), context.cast(builder, value, source, item), I32(0))
        return _shuffle(builder, one, one, [0] * LANES)
    old, signed = source.dtype, getattr(source.dtype, "signed", False)
    grows = getattr(old, "bitwidth", 1) < item.bitwidth
    if value.type == target:
        return value
    if isinstance(old, types.Float):
        if isinstance(item, types.Float):
            return (builder.fpext if grows else builder.fptrunc)(value, target)
        number = builder.fptosi(value, target)
        frozen = ir.instructions.Instruction(builder.block, target, "freeze", [number])  # out of range is any number
        builder._insert(frozen)
        return frozen
    if isinstance(item, types.Float):
        return (builder.sitofp if signed else builder.uitofp)(value, target)
    return (builder.trunc if not grows else builder.sext if signed else builder.zext)(value, target)


def _define(function: Any, emit: Callable[[Any, Any, Any, Any], Any], compares: bool = False) -> None:
    @intrinsic
    def operate(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = args[1] if right == left else _convert(context, builder, args[1], right, left.dtype)
            return emit(builder, left.dtype, args[0], other)

        return (Vector(types.boolean) if compares else left)(left, right), build

    @overload(function, jit_options={"forceinline": True}, strict=False)
    def on_vectors(left: Any, right: Any) -> Any:
        return (lambda left, right: operate(left, right)) if isinstance(left, Vector) else None


def _comparison(symbol: str) -> Callable[[Any, Any, Any, Any], Any]:
    def emit(builder: Any, item: Any, left: Any, right: Any) -> Any:
        if isinstance(item, types.Float):
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)
        return (builder.icmp_signed if item.signed else builder.icmp_unsigned)(symbol, left, right)

    return emit


for _name, _symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), compares=True)
_define(operator.add, lambda builder, item, a, b: builder.add(a, b))
_define(operator.sub, lambda builder, item, a, b: (builder.fsub if item in types.real_domain else builder.sub)(a, b))
_define(operator.and_, lambda builder, item, a, b: builder.and_(a, b))
_define(operator.or_, lambda builder, item, a, b: builder.or_(a, b))
_define(operator.xor, lambda builder, item, a, b: builder.xor(a, b))
_define(operator.lshift, lambda builder, item, a, b: builder.shl(a, b))
_define(operator.rshift, lambda builder, item, a, b: builder.lshr(a, b))


@intrinsic
def cast(typing: Any, value: Any, like: Any) -> Any:
    """A scalar or vector as a vector of the items of ``like``: a vector, an array or a number type."""
    item = like.instance_type if isinstance(like, types.NumberClass) else like.dtype
    return Vector(item)(value, like), lambda context, builder, _, args: _convert(context, builder, args[0], value, item)


@intrinsic
def unsigned(typing: Any, vector: Any) -> Any:
    item = types.Integer.from_bitwidth(vector.dtype.bitwidth, signed=False)
    return Vector(item)(vector), lambda context, builder, _, args: args[0]


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], _convert(context, builder, args[1], yes, no.dtype), args[2])

    return no(mask, yes, no), build


@intrinsic
def rint(typing: Any, vector: Any) -> Any:
    name = f"llvm.rint.v{LANES}f{vector.dtype.bitwidth}"
    return vector(vector), lambda context, builder, _, args: _call(builder, name, args[0])


@intrinsic
def no_lanes(typing: Any) -> Any:
    return Vector(types.boolean)(), lambda context, builder, _, args: ir.VectorType(ir.IntType(1), LANES)(None)


@intrinsic
def lanes_from(typing: Any, first: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _convert(context, builder, args[0], first, types.int8)
        return builder.icmp_signed(">=", start.type(list(range(LANES))), start)

    return Vector(types.boolean)(first), build


@intrinsic
def previous(typing: Any, vector: Any) -> Any:
    """Each lane's left neighbour."""
    lanes = [0, *range(LANES - 1)]
    return vector(vector), lambda context, builder, _, args: _shuffle(builder, args[0], args[0], lanes)


@intrinsic
def last_lane(typing: Any, vector: Any) -> Any:
    """The last lane, in every lane."""
    return vector(vector), lambda context, builder, _, args: _shuffle(builder, args[0], args[0], [LANES - 1] * LANES)


@intrinsic
def as_bits(typing: Any, mask: Any) -> Any:
    return types.uint32(mask), lambda context, builder, _, args: builder.bitcast(args[0], I32)


@intrinsic
def nonzero(typing: Any, vector: Any) -> Any:
    """Whether any bit is set. For wide items it is cheaper than ``as_bits``, which has to pack a mask."""
    words = ir.VectorType(ir.IntType(64), LANES * vector.dtype.bitwidth // 64)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(words.element, [words]), f"llvm.vector.reduce.or.v{words.count}i64"
        bits = builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), [builder.bitcast(args[0], words)]
        )
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector), build


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.cttz(args[0], ir.IntType(1)(1))


def _address(context: Any, builder: Any, array: Any, value: Any, index: Any, lanes: int) -> Any:
    """A pointer to ``lanes`` items from an index on."""
    fields = context.make_array(array)(context, builder, value)
    address = builder.bitcast(fields.data, ir.IntType(8).as_pointer())
    for place, stride in zip(*(cgutils.unpack_tuple(builder, t) for t in (index, fields.strides)), strict=True):
        address = builder.gep(address, [builder.mul(place, stride)])
    return builder.bitcast(address, ir.VectorType(context.get_data_type(array.dtype), lanes).as_pointer())


def _load(builder: Any, address: Any, size: int) -> Any:
    """Also ask for the memory a page ahead, where the processor's own prefetcher stops."""
    byte = ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [byte, I32, I32, I32])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in range(AHEAD, AHEAD + size, 64):
        builder.call(prefetch, [builder.gep(builder.bitcast(address, byte), [I32(offset)]), I32(0), I32(3), I32(1)])
    return builder.load(address, align=1)


@intrinsic
def misalignment(typing: Any, array: Any, index: Any) -> Any:
    """How many items lie between an index and the start of its cache line, less whole vectors."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.ptrtoint(_address(context, builder, array, args[0], args[1], 1), ir.IntType(64))
        items = builder.udiv(builder.and_(address, address.type(63)), address.type(array.dtype.bitwidth // 8))
        return builder.and_(items, address.type(LANES - 1))

    return types.int64(array, types.UniTuple(types.int64, array.ndim)), build


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], LANES)
        return _load(builder, address, LANES * array.dtype.bitwidth // 8 if array.ndim == 4 else 0)  # not for tables

    return Vector(array.dtype)(array, types.UniTuple(types.int64, array.ndim)), build


@intrinsic
def load_interleaved(typing: Any, array: Any, index: Any, channels: Any) -> Any:
    """A tuple of vectors, one for each item of the tuple ``channels``."""
    count = len(channels)
    result = types.UniTuple(Vector(array.dtype), count)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = _load(
            builder,
            _address(context, builder, array, args[0], args[1], LANES * count),
            LANES * count * array.dtype.bitwidth // 8,
        )
        planes = [_shuffle(builder, both, both, range(channel, LANES * count, count)) for channel in range(count)]
        return context.make_tuple(builder, result, planes)

    return result(array, types.UniTuple(types.int64, array.ndim), channels), build


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = _convert(context, builder, args[2], vector, array.dtype)
        builder.store(items, _address(context, builder, array, args[0], args[1], LANES), align=1)

    return types.void(array, types.UniTuple(types.int64, array.ndim), vector), build


@intrinsic
def store_three_bytes(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """The three low bytes of each item, one after another."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = _convert(context, builder, args[2], vector, types.uint32)
        raw = builder.bitcast(items, ir.VectorType(ir.IntType(8), 4 * LANES))
        low = _shuffle(builder, raw, raw, (i for i in range(4 * LANES) if i % 4 < 3))
        builder.store(low, _address(context, builder, array, args[0], args[1], 3 * LANES), align=1)

    return types.void(array, types.UniTuple(types.int64, array.ndim), vector), build


@intrinsic
def shuffle_bytes(typing: Any, table: Any, indices: Any) -> Any:
    """``table[index]`` where the index is below 16, and else 0. The table holds its 16 entries twice."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        marked = _call(builder, f"llvm.uadd.sat.v{LANES}i8", args[1], args[1].type([0x70] * LANES))
        return _call(builder, "llvm.x86.avx2.pshuf.b", args[0], marked)

    return table(table, indices), build
