"""The processor that a kernel is written for, and the instructions that LLVM does not find by itself."""

from __future__ import annotations

from typing import NamedTuple

import llvmlite.binding as llvm

from remaplabels.dtypes import INT16, INT32, UINT8, DType, bounds
from remaplabels.engine.cpu.kernel.vectors import Value, call, concatenate, llvm_type
from remaplabels.engine.cpu.kinds import GROUP

TOP_BIT_FROM_16 = 0x80 - GROUP  # x86 gives 0 for an index whose top bit is set


class ByteShuffle(NamedTuple):
    """An instruction that looks up a vector of bytes in a table of 16."""

    intrinsic: str
    lanes: int
    zeroes_large_indices: bool

    def __call__(self, table: Value, indices: Value) -> Value:
        """``table[index]`` where the index is below 16, and 0 elsewhere. The table repeats to fill ``lanes``."""
        if not self.zeroes_large_indices:
            indices = indices.saturating_add(TOP_BIT_FROM_16)
        parts = []
        for part in indices.split(self.lanes):
            raw = call(table.builder, self.intrinsic, table.raw.type, table.raw, part.raw)
            parts.append(Value(table.builder, raw, UINT8, self.lanes))
        return concatenate(parts)


class Narrowed(NamedTuple):
    numbers: Value
    excess: Value  # has a bit set if any number did not fit


class Machine(NamedTuple):
    """In LLVM's terms. ``features`` is a list such as ``+ssse3,-avx2``."""

    triple: str
    cpu: str
    features: str

    @classmethod
    def host(cls) -> Machine:
        try:
            return cls(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
        except RuntimeError:  # LLVM cannot tell the features on every system, and the name alone may promise too much
            return cls(llvm.get_process_triple(), "generic", "")

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def narrowed(self, numbers: Value, dtype: DType) -> Narrowed:
        """Integers as a narrower dtype."""
        if numbers.dtype == INT32 and dtype == UINT8 and self.has("avx2"):
            return _packed_into_bytes(numbers)
        least, most = bounds(dtype)
        return Narrowed(numbers.astype(dtype), (numbers - least) & ~(most - least))

    @property
    def byte_shuffle(self) -> ByteShuffle | None:
        if self.triple.startswith(("aarch64", "arm64")):
            return ByteShuffle("llvm.aarch64.neon.tbl1.v16i8", lanes=16, zeroes_large_indices=True)
        if self.has("avx2"):
            return ByteShuffle("llvm.x86.avx2.pshuf.b", lanes=32, zeroes_large_indices=False)
        if self.has("ssse3"):
            return ByteShuffle("llvm.x86.ssse3.pshuf.b.128", lanes=16, zeroes_large_indices=False)
        return None


def _packed_into_bytes(numbers: Value) -> Narrowed:
    """AVX2 packs each half of a register by itself. LLVM would restore the order after each step, not just once."""

    def pack(name: str, first: Value, second: Value, dtype: DType) -> Value:
        lanes = 32 // dtype.itemsize
        raw = call(numbers.builder, f"llvm.x86.avx2.{name}", llvm_type(dtype, lanes), first.raw, second.raw)
        return Value(numbers.builder, raw, dtype, lanes)

    first, second, third, fourth = numbers.split(8)
    front = pack("packssdw", first, second, INT16)  # it saturates, so what does not fit a byte still does not
    back = pack("packssdw", third, fourth, INT16)
    fours = pack("packuswb", front, back, UINT8).view(INT32)
    in_order = fours.take([0, 4, 1, 5, 2, 6, 3, 7]).view(UINT8)
    return Narrowed(in_order, (front | back) & ~0xFF)
