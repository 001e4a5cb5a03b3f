"""The processor that a kernel is written for, and the instructions that LLVM does not find by itself."""

from __future__ import annotations

from typing import NamedTuple

import llvmlite.binding as llvm

from remaplabels.dtypes import INT16, INT32, UINT8, DType, bounds
from remaplabels.engine.cpu.kernel.vectors import Value, call, concatenate, llvm_type
from remaplabels.engine.cpu.kinds import SHUFFLE_GROUP

AVX2_REGISTER_BYTES = 32

# x86's shuffle gives 0 for an index whose top bit is set. Adding this sets that bit in every index of 16 or more, and
# leaves the low four bits, which are all that the shuffle looks at otherwise.
TOP_BIT_FROM_16 = 0x80 - SHUFFLE_GROUP


class ByteShuffle(NamedTuple):
    """An instruction that looks up a vector of bytes in a table of 16."""

    intrinsic: str  # LLVM's name for it
    lanes: int  # how many bytes it looks up at once
    zeroes_large_indices: bool  # whether it gives 0 for every index of 16 or more by itself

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
    """Integers after a cast to a narrower dtype."""

    numbers: Value
    excess: Value  # has a bit set if any number did not fit


class Machine(NamedTuple):
    """A processor, in LLVM's terms."""

    triple: str  # such as "x86_64-unknown-linux-gnu"
    cpu: str  # such as "skylake", or "generic"
    features: str  # such as "+ssse3,-avx2"

    @classmethod
    def host(cls) -> Machine:
        """The processor that this process runs on."""
        triple = llvm.get_process_triple()
        try:
            return cls(triple, cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten())
        except RuntimeError:  # LLVM cannot tell the features on every system, and the name alone may promise too much
            return cls(triple, cpu="generic", features="")

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def narrowed(self, numbers: Value, dtype: DType) -> Narrowed:
        """Cast a vector of integers to a narrower dtype."""
        if numbers.dtype == INT32 and dtype == UINT8 and self.has("avx2"):
            return _packed_into_bytes(numbers)
        lowest, highest = bounds(dtype)
        bits_of_dtype = highest - lowest  # a number that fits has only these, once it is counted from the lowest
        return Narrowed(numbers.astype(dtype), excess=(numbers - lowest) & ~bits_of_dtype)

    @property
    def byte_shuffle(self) -> ByteShuffle | None:
        """The widest byte shuffle that the processor has, if it has any."""
        if self.triple.startswith(("aarch64", "arm64")):
            return ByteShuffle("llvm.aarch64.neon.tbl1.v16i8", lanes=16, zeroes_large_indices=True)
        if self.has("avx2"):
            return ByteShuffle("llvm.x86.avx2.pshuf.b", lanes=32, zeroes_large_indices=False)
        if self.has("ssse3"):
            return ByteShuffle("llvm.x86.ssse3.pshuf.b.128", lanes=16, zeroes_large_indices=False)
        return None


def _packed_into_bytes(numbers: Value) -> Narrowed:
    """Narrow 32 lanes of int32 to bytes, with AVX2's instructions that pack two registers into one.

    Those pack each half of a register by itself, which mixes up the lanes. LLVM would put them back in order after each
    step, but once at the end is enough.
    """

    def pack(instruction: str, first: Value, second: Value, dtype: DType) -> Value:
        lanes = AVX2_REGISTER_BYTES // dtype.itemsize
        raw = call(numbers.builder, f"llvm.x86.avx2.{instruction}", llvm_type(dtype, lanes), first.raw, second.raw)
        return Value(numbers.builder, raw, dtype, lanes)

    first, second, third, fourth = numbers.split(AVX2_REGISTER_BYTES // INT32.itemsize)
    front = pack("packssdw", first, second, INT16)  # it saturates, so what does not fit a byte still does not
    back = pack("packssdw", third, fourth, INT16)
    groups_of_four = pack("packuswb", front, back, UINT8).view(INT32)
    bytes_in_order = groups_of_four.take([0, 4, 1, 5, 2, 6, 3, 7]).view(UINT8)
    return Narrowed(bytes_in_order, excess=(front | back) & ~0xFF)
