"""A function that is being written: its parameters, variables, branches and loops."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from llvmlite import ir

from remaplabels.dtypes import INT64, DType
from remaplabels.engine.cpu.kernel.machine import Machine
from remaplabels.engine.cpu.kernel.memory import POINTER, Memory
from remaplabels.engine.cpu.kernel.vectors import Value, constant, llvm_type

PARAMETERS = 4


@dataclass(eq=False)
class Variable:
    """A value that may be replaced in a branch or a loop, and is read after it."""

    value: Value


@dataclass(eq=False)
class Loop:
    """Its body sets ``again`` to the condition on which it runs once more."""

    again: Value | None = None


class Code:
    """A function of four pointers that returns an int64.

    Variables are joined here, where branches meet, so LLVM's optimiser need not run.
    """

    def __init__(self, name: str, machine: Machine) -> None:
        self.machine = machine
        self.module = ir.Module(name)
        self.module.triple = machine.triple
        function = ir.Function(self.module, ir.FunctionType(llvm_type(INT64), [POINTER] * PARAMETERS), name)
        function.attributes.add("nounwind")
        self._builder = ir.IRBuilder(function.append_basic_block())
        self._variables: list[Variable] = []
        self.parameters = [Memory(self._builder, pointer, INT64) for pointer in function.args]

    def constant(self, number: int, dtype: DType = INT64, lanes: int | None = None) -> Value:
        value = constant(self._builder, number, dtype)
        if lanes is None:
            return value
        return value.broadcast(lanes)

    def arange(self, lanes: int, dtype: DType) -> Value:
        return Value(self._builder, llvm_type(dtype, lanes)(list(range(lanes))), dtype, lanes)

    def variable(self, value: Value) -> Variable:
        """It lives until the end of the branch or loop in which it is made."""
        self._variables.append(Variable(value))
        return self._variables[-1]

    def scratch(self, dtype: DType, count: int) -> Memory:
        """Items on the stack. Ask for them before any loop."""
        slot = self._builder.alloca(llvm_type(dtype), count)
        slot.align = 64
        slot.type = POINTER  # llvmlite would refuse to store a vector through a pointer to one item
        return Memory(self._builder, slot, dtype)

    def give(self, result: Value | int) -> None:
        """Return from the function."""
        self._builder.ret(self.constant(0).like(result).raw)

    @contextmanager
    def when(self, condition: Value, *, likely: bool | None = None) -> Iterator[None]:
        """Run the body only if ``condition`` holds."""
        builder = self._builder
        entry = builder.block
        before = [variable.value for variable in self._variables]
        with builder.if_then(condition.raw, likely):
            yield
            end = builder.block
            returned = end.is_terminated
        del self._variables[len(before) :]
        for variable, skipped in zip(self._variables, before, strict=True):
            changed = variable.value
            variable.value = skipped
            if changed is not skipped and not returned:
                variable.value = self._joined(skipped, entry)
                variable.value.raw.add_incoming(changed.raw, end)

    @contextmanager
    def repeat(self) -> Iterator[Loop]:
        """Run the body once, and again for as long as it asks."""
        builder = self._builder
        entry = builder.block
        start = builder.append_basic_block()
        builder.branch(start)
        builder.position_at_end(start)
        for variable in self._variables:
            variable.value = self._joined(variable.value, entry)
        at_start = [variable.value for variable in self._variables]

        loop = Loop()
        yield loop
        assert loop.again is not None

        del self._variables[len(at_start) :]
        for variable, joined in zip(self._variables, at_start, strict=True):
            joined.raw.add_incoming(variable.value.raw, builder.block)
        after = builder.append_basic_block()
        builder.cbranch(loop.again.raw, start, after)
        builder.position_at_end(after)

    @contextmanager
    def count(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Run the body for each number in a range, which must not be empty."""
        index = self.variable(self.constant(0).like(start))
        with self.repeat() as loop:
            yield index.value
            index.value += step
            loop.again = index.value < stop
        self._variables.remove(index)

    def _joined(self, value: Value, coming_from: ir.Block) -> Value:
        """A value that depends on the way by which the current block was reached. The caller adds the other way."""
        phi = self._builder.phi(value.raw.type)
        phi.add_incoming(value.raw, coming_from)
        return Value(self._builder, phi, value.dtype, value.lanes)
