"""Numbers and vectors inside a kernel, with NumPy's operators and dtypes. Integers wrap."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from llvmlite import ir

from remaplabels.dtypes import BOOL, INT64, UINT64, DType

I32 = ir.IntType(32)  # the type in which LLVM takes the number of a lane, and the options of an intrinsic


def llvm_type(dtype: DType, lanes: int | None = None) -> ir.Type:
    """LLVM's type for a vector of ``lanes`` items or, if that is None, for one number."""
    if dtype == BOOL:
        item = ir.IntType(1)
    elif dtype == np.float32:
        item = ir.FloatType()
    elif dtype == np.float64:
        item = ir.DoubleType()
    else:
        item = ir.IntType(8 * dtype.itemsize)
    if lanes is None:
        return item
    return ir.VectorType(item, lanes)


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's intrinsics, which is declared at its first use."""
    function = builder.module.globals.get(name)
    if function is None:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


class Value:
    """A vector of ``lanes`` items or, where that is None, one number.

    It stands for something that is known only when the kernel runs: each operation writes an instruction, and gives a
    new value for its result. The right side of an operator is brought to the dtype and the lanes of the left.
    """

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value, dtype: DType, lanes: int | None = None) -> None:
        self.builder = builder
        self.raw = raw  # llvmlite's own value
        self.dtype = dtype  # which also says whether it is signed, as LLVM's types do not
        self.lanes = lanes

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs: use code.when()")

    def __add__(self, other: Operand) -> Value:
        return self._combine(self.builder.add, other)

    def __sub__(self, other: Operand) -> Value:
        if self.dtype.kind == "f":
            return self._combine(self.builder.fsub, other)
        return self._combine(self.builder.sub, other)

    def __mul__(self, other: Operand) -> Value:
        return self._combine(self.builder.mul, other)

    def __and__(self, other: Operand) -> Value:
        return self._combine(self.builder.and_, other)

    def __or__(self, other: Operand) -> Value:
        return self._combine(self.builder.or_, other)

    def __xor__(self, other: Operand) -> Value:
        return self._combine(self.builder.xor, other)

    def __lshift__(self, other: Operand) -> Value:
        return self._combine(self.builder.shl, other)

    def __rshift__(self, other: Operand) -> Value:
        """Zeros are shifted in, whatever the sign."""
        return self._combine(self.builder.lshr, other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self._intrinsic("fabs")

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Operand) -> Value:
        return self._compare("<", other)

    def __le__(self, other: Operand) -> Value:
        return self._compare("<=", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compare(">", other)

    def __ge__(self, other: Operand) -> Value:
        return self._compare(">=", other)

    def coerce(self, other: Operand) -> Value:
        """``other``, brought to this value's dtype and lanes."""
        if not isinstance(other, Value):
            other = constant(self.builder, other, self.dtype)
        other = other.astype(self.dtype)
        if self.lanes is not None and other.lanes is None:
            return other.broadcast(self.lanes)
        return other

    def astype(self, dtype: DType) -> Value:
        """A cast. Unlike in NumPy, True sets every bit. A float that the dtype cannot hold becomes any number."""
        builder = self.builder
        new_type = llvm_type(dtype, self.lanes)
        grows = self.dtype == BOOL or self.dtype.itemsize < dtype.itemsize
        if self.raw.type == new_type:
            raw = self.raw
        elif self.dtype.kind == "f" and dtype.kind == "f":
            if grows:
                raw = builder.fpext(self.raw, new_type)
            else:
                raw = builder.fptrunc(self.raw, new_type)
        elif self.dtype.kind == "f":
            raw = _frozen(builder, builder.fptosi(self.raw, new_type))
        elif dtype.kind == "f" and self.dtype.kind == "u":
            raw = builder.uitofp(self.raw, new_type)
        elif dtype.kind == "f":
            raw = builder.sitofp(self.raw, new_type)
        elif not grows:
            raw = builder.trunc(self.raw, new_type)
        elif self.dtype.kind == "u":
            raw = builder.zext(self.raw, new_type)
        else:
            raw = builder.sext(self.raw, new_type)
        return Value(builder, raw, dtype, self.lanes)

    def view(self, dtype: DType) -> Value:
        """The same bytes as another dtype."""
        lanes = self.lanes
        if lanes is not None:
            lanes = lanes * self.dtype.itemsize // dtype.itemsize
        return Value(self.builder, self.builder.bitcast(self.raw, llvm_type(dtype, lanes)), dtype, lanes)

    def unsigned(self) -> Value:
        """The same bits as unsigned integers, among which a negative number is a great one."""
        return self.view(np.dtype(f"u{self.dtype.itemsize}"))

    def broadcast(self, lanes: int) -> Value:
        """A vector with this number in every lane."""
        vector_type = llvm_type(self.dtype, lanes)
        if isinstance(self.raw, ir.Constant):
            return Value(self.builder, _Splat(vector_type, self.raw), self.dtype, lanes)
        in_first_lane = self.builder.insert_element(vector_type(ir.Undefined), self.raw, I32(0))
        return Value(self.builder, in_first_lane, self.dtype, lanes).take([0] * lanes)

    def take(self, lanes: Iterable[int], then: Value | None = None) -> Value:
        """A vector of the chosen lanes. Those of ``then`` are numbered on from this vector's."""
        chosen = tuple(lanes)
        if then is None:
            second = self.raw.type(ir.Undefined)
        else:
            second = then.raw
        raw = self.builder.shuffle_vector(self.raw, second, _lane_mask(chosen))
        return Value(self.builder, raw, self.dtype, len(chosen))

    def split(self, width: int) -> list[Value]:
        """This vector, cut into vectors of ``width`` lanes each."""
        assert self.lanes is not None
        if self.lanes == width:
            return [self]
        return [self.take(range(start, start + width)) for start in range(0, self.lanes, width)]

    def any(self) -> Value:
        """Whether any bit is set."""
        words = self.view(UINT64)
        name = f"llvm.vector.reduce.or.{_type_suffix(UINT64, words.lanes)}"
        union_of_words = Value(self.builder, call(self.builder, name, llvm_type(UINT64), words.raw), UINT64)
        return union_of_words != 0

    def as_bits(self) -> Value:
        """A vector of booleans as one number, with a bit for each lane."""
        assert self.lanes is not None
        dtype = np.dtype(f"u{self.lanes // 8}")
        return Value(self.builder, self.builder.bitcast(self.raw, llvm_type(dtype)), dtype)

    def count_bits(self) -> Value:
        """How many bits are set."""
        return self._intrinsic("ctpop")

    def lowest_bit(self) -> Value:
        """The position of the lowest bit that is set. There must be one."""
        is_never_zero = ir.IntType(1)(1)
        trailing_zeros = self.builder.cttz(self.raw, is_never_zero)
        return Value(self.builder, trailing_zeros, self.dtype).astype(INT64)

    def without_lowest_bit(self) -> Value:
        """The number, with the lowest of its set bits cleared."""
        return self & (self - 1)

    def rint(self) -> Value:
        """The nearest whole numbers, still as floats."""
        return self._intrinsic("rint")

    def saturating_add(self, other: Operand) -> Value:
        """An unsigned sum that stops at the dtype's highest number, and does not wrap."""
        return self._intrinsic("uadd.sat", other)

    def _combine(self, operation: Callable[[ir.Value, ir.Value], ir.Value], other: Operand) -> Value:
        return Value(self.builder, operation(self.raw, self.coerce(other).raw), self.dtype, self.lanes)

    def _compare(self, symbol: str, other: Operand) -> Value:
        """Every comparison with NaN is false. So ``!=``, which is the opposite of ``==``, is true."""
        if self.dtype.kind == "f":
            compare = self.builder.fcmp_ordered
        elif self.dtype.kind == "i":
            compare = self.builder.icmp_signed
        else:
            compare = self.builder.icmp_unsigned
        return Value(self.builder, compare(symbol, self.raw, self.coerce(other).raw), BOOL, self.lanes)

    def _intrinsic(self, name: str, *others: Operand) -> Value:
        arguments = [self.coerce(other).raw for other in others]
        full_name = f"llvm.{name}.{_type_suffix(self.dtype, self.lanes)}"
        raw = call(self.builder, full_name, self.raw.type, self.raw, *arguments)
        return Value(self.builder, raw, self.dtype, self.lanes)


Operand = Value | int | float


def constant(builder: ir.IRBuilder, number: int | float, dtype: DType) -> Value:
    """One number. An integer wraps round to fit the dtype, so -1 sets every bit."""
    if dtype.kind == "f":
        return Value(builder, llvm_type(dtype)(float(number)), dtype)
    item = llvm_type(dtype)
    return Value(builder, item(int(number) % 2**item.width), dtype)


def where(condition: Value, if_true: Operand, if_false: Value) -> Value:
    """A choice without a branch, as in NumPy. The result has the dtype and the lanes of ``if_false``."""
    builder = if_false.builder
    chosen = builder.select(condition.raw, if_false.coerce(if_true).raw, if_false.raw)
    return Value(builder, chosen, if_false.dtype, if_false.lanes)


def minimum(first: Value, second: Operand) -> Value:
    return where(first > second, second, first)


def maximum(first: Value, second: Operand) -> Value:
    return where(first < second, second, first)


def concatenate(parts: Sequence[Value]) -> Value:
    """Join vectors of one length. Their number must be a power of two."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    left = concatenate(parts[:half])
    right = concatenate(parts[half:])
    assert left.lanes is not None
    return left.take(range(2 * left.lanes), then=right)


def _type_suffix(dtype: DType, lanes: int | None) -> str:
    """How the name of an intrinsic spells the type that it works on, such as "v32i8"."""
    item: str = llvm_type(dtype).intrinsic_name
    if lanes is None:
        return item
    return f"v{lanes}{item}"


class _Splat(ir.Value):
    """A vector with one constant in every lane, in LLVM's short form. llvmlite would make and print each lane."""

    def __init__(self, vector_type: ir.VectorType, item: ir.Constant) -> None:
        self.type = vector_type
        self.item = item

    def get_reference(self) -> str:
        return f"splat ({self.item})"


@functools.cache
def _lane_mask(lanes: tuple[int, ...]) -> ir.Constant:
    """The lanes that a shuffle takes. They are cached, as making and printing them is much of a kernel's writing."""
    return ir.VectorType(I32, len(lanes))([I32(lane) for lane in lanes])


def _frozen(builder: ir.IRBuilder, raw: ir.Value) -> ir.Value:
    """The value, with some fixed number wherever it is *poison*.

    That is what LLVM makes of a float that an integer cannot hold. It would spread to the very test that catches it.
    """
    instruction = ir.Instruction(builder.block, raw.type, "freeze", [raw])  # llvmlite's builder has no method for it
    builder.block.instructions.append(instruction)
    builder.position_at_end(builder.block)
    return instruction
