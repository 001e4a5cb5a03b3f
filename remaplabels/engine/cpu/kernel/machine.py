"""The processor that a kernel is written for, and the one instruction that LLVM has no portable name for."""

from __future__ import annotations

from typing import NamedTuple

import llvmlite.binding as llvm

from remaplabels.dtypes import UINT8
from remaplabels.engine.cpu.kernel.vectors import Value, call, concatenate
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

    @property
    def byte_shuffle(self) -> ByteShuffle | None:
        features = self.features.split(",")
        if self.triple.startswith(("aarch64", "arm64")):
            return ByteShuffle("llvm.aarch64.neon.tbl1.v16i8", lanes=16, zeroes_large_indices=True)
        if "+avx2" in features:
            return ByteShuffle("llvm.x86.avx2.pshuf.b", lanes=32, zeroes_large_indices=False)
        if "+ssse3" in features:
            return ByteShuffle("llvm.x86.ssse3.pshuf.b.128", lanes=16, zeroes_large_indices=False)
        return None
