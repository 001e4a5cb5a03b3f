"""What the three stages of a kernel share: its arguments, and its note of faults."""

from __future__ import annotations

from remaplabels.dtypes import UINT64
from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.memory import data_of
from remaplabels.engine.cpu.kernel.vectors import Value
from remaplabels.engine.cpu.kinds import WALK_FIELDS, KernelKind

ACCEPTED, REJECTED = 1, 0
REGISTER_WORDS = 4


class Frame:
    """A kernel is called with two NumPy arrays, the address of a walk, and the address of a list of addresses."""

    def __init__(self, code: Code, kind: KernelKind) -> None:
        source, target, walk, addresses = code.parameters
        self.code = code
        self.kind = kind
        self.source = data_of(source, kind.source)
        self.target = data_of(target, kind.target)
        self.walk = {name: walk[index] for index, name in enumerate(WALK_FIELDS)}
        self.arguments = {name: addresses.at(index).follow(dtype) for index, (name, dtype) in enumerate(kind.arguments)}
        self._faults = code.variable(code.constant(0, UINT64, REGISTER_WORDS))

    def vector(self, name: str, index: Value | int = 0) -> Value:
        """One item of an argument, in every lane."""
        return self.arguments[name][index].broadcast(self.kind.lanes)

    def note_faults(self, bits: Value) -> None:
        """Any bit that is set rejects the label. Gathering them costs far less than a branch on each vector."""
        first, *others = bits.view(UINT64).split(REGISTER_WORDS)
        for other in others:
            first |= other
        self._faults.value |= first

    def stop_at_faults(self) -> None:
        with self.code.when(self._faults.value.any(), likely=False):
            self.code.give(REJECTED)
