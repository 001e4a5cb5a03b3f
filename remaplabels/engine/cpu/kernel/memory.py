"""Loading and storing inside a kernel."""

from __future__ import annotations

from llvmlite import ir

from remaplabels.dtypes import INT64, DType
from remaplabels.engine.cpu.kernel.vectors import I32, Value, call, constant, llvm_type
from remaplabels.engine.cpu.kinds import CACHE_LINE

POINTER = ir.PointerType()
BYTE = ir.IntType(8)
ARRAY_DATA_OFFSET = object.__basicsize__  # an array's data pointer follows Python's header: see PyArray_DATA


class Memory:
    """Items of one dtype from some address on. Nothing is assumed of its alignment, and no index is checked."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value, dtype: DType) -> None:
        self.builder = builder
        self.pointer = pointer
        self.dtype = dtype

    def __getitem__(self, index: Value | int) -> Value:
        """Load one number."""
        return self.load(index, lanes=None)

    def __setitem__(self, index: Value | int, value: Value) -> None:
        """Store a number, or a vector from ``index`` on. It is cast to this memory's dtype."""
        self.builder.store(value.astype(self.dtype).raw, self.at(index).pointer, align=1)

    def load(self, index: Value | int, lanes: int | None) -> Value:
        """Load a vector from ``index`` on or, if ``lanes`` is None, one number."""
        raw = self.builder.load(self.at(index).pointer, typ=llvm_type(self.dtype, lanes), align=1)
        return Value(self.builder, raw, self.dtype, lanes)

    def at(self, index: Value | int) -> Memory:
        """The items from ``index`` on."""
        return self._moved(index, llvm_type(self.dtype))

    def plus_bytes(self, count: Value | int) -> Memory:
        """The items from an address that is ``count`` bytes further on."""
        return self._moved(count, BYTE)

    def follow(self, dtype: DType) -> Memory:
        """The items whose address is stored here."""
        return Memory(self.builder, self.builder.load(self.pointer, typ=POINTER), dtype)

    def prefetch(self, count: int) -> None:
        """Ask for ``count`` items to be brought into the cache. It is harmless at any address."""
        for_reading = I32(0)
        in_every_cache = I32(3)
        as_data = I32(1)
        for offset in range(0, count * self.dtype.itemsize, CACHE_LINE):
            line = self.plus_bytes(offset).pointer
            call(self.builder, "llvm.prefetch.p0", ir.VoidType(), line, for_reading, in_every_cache, as_data)

    def _moved(self, steps: Value | int, step_type: ir.Type) -> Memory:
        if isinstance(steps, int):
            if steps == 0:
                return self
            steps = constant(self.builder, steps, INT64)
        pointer = self.builder.gep(self.pointer, [steps.astype(INT64).raw], source_etype=step_type)
        return Memory(self.builder, pointer, self.dtype)


def data_of(array: Memory, dtype: DType) -> Memory:
    """The items of a NumPy array object. Asking Python for their address would cost more than a small label."""
    return array.plus_bytes(ARRAY_DATA_OFFSET).follow(dtype)
