"""What the three stages of a kernel share: its arguments, and its note of faults."""

from __future__ import annotations

from remaplabels.dtypes import UINT64
from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.memory import data_of
from remaplabels.engine.cpu.kernel.vectors import Value
from remaplabels.engine.cpu.kinds import KernelKind, WalkFields

# What a kernel returns.
ACCEPTED = 1
REJECTED = 0

FAULT_WORDS = 4  # faults are gathered in this many 64-bit words, which fill one AVX2 register


class Frame:
    """The parameters of a kernel, by name.

    It is called with the source and the output as NumPy arrays, the address of its ``WalkFields``, and the address of
    an array that holds the address of each of ``KernelKind.arguments``.
    """

    def __init__(self, code: Code, kind: KernelKind) -> None:
        source, output, walk, argument_addresses = code.parameters
        self.code = code
        self.kind = kind
        self.source = data_of(source, kind.source_dtype)
        self.output = data_of(output, kind.output_dtype)
        self.walk = {name: walk[index] for index, name in enumerate(WalkFields._fields)}
        self.arguments = {
            name: argument_addresses.at(index).follow(dtype) for index, (name, dtype) in enumerate(kind.arguments)
        }
        self._faults = code.variable(code.constant(0, UINT64, FAULT_WORDS))

    def in_every_lane(self, argument: str, index: Value | int = 0) -> Value:
        """A vector that is filled with one item of an argument."""
        return self.arguments[argument][index].broadcast(self.kind.lanes)

    def note_faults(self, bits: Value) -> None:
        """If any of these bits is set, the label is rejected. Gathering them costs far less than a branch each time."""
        gathered, *other_parts = bits.view(UINT64).split(FAULT_WORDS)
        for part in other_parts:
            gathered |= part
        self._faults.value |= gathered

    def stop_at_faults(self) -> None:
        """Return from the kernel if any fault has been noted."""
        with self.code.when(self._faults.value.any(), likely=False):
            self.code.return_value(REJECTED)
