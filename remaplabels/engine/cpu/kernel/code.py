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
from remaplabels.engine.cpu.kinds import CACHE_LINE

PARAMETER_COUNT = 4  # ``Frame`` says what they are


@dataclass(eq=False)
class Variable:
    """A value that may be replaced in a branch or a loop, and is read after it."""

    value: Value


@dataclass(eq=False)
class Loop:
    """A loop that is being written. Its body must set ``again`` to the condition on which it runs once more."""

    again: Value | None = None


class Code:
    """A function of four pointers that returns an int64.

    LLVM's IR assigns each name only once. So where two ways through the code meet, a *phi* instruction picks each
    variable's value by the way that was taken. This class writes those itself, so that LLVM's optimiser need not run.
    """

    def __init__(self, name: str, machine: Machine) -> None:
        self.machine = machine
        self.module = ir.Module(name)
        self.module.triple = machine.triple
        signature = ir.FunctionType(llvm_type(INT64), [POINTER] * PARAMETER_COUNT)
        function = ir.Function(self.module, signature, name)
        function.attributes.add("nounwind")
        self._builder = ir.IRBuilder(function.append_basic_block())
        self._variables: list[Variable] = []
        self.parameters = [Memory(self._builder, pointer, INT64) for pointer in function.args]

    def constant(self, number: int, dtype: DType = INT64, lanes: int | None = None) -> Value:
        """One number or, with ``lanes``, a vector that is filled with it."""
        value = constant(self._builder, number, dtype)
        if lanes is None:
            return value
        return value.broadcast(lanes)

    def arange(self, lanes: int, dtype: DType) -> Value:
        """The vector 0, 1, 2 and so on."""
        return Value(self._builder, llvm_type(dtype, lanes)(list(range(lanes))), dtype, lanes)

    def variable(self, value: Value) -> Variable:
        """A new variable, which lives until the end of the branch or loop in which it is made."""
        variable = Variable(value)
        self._variables.append(variable)
        return variable

    def scratch(self, dtype: DType, count: int) -> Memory:
        """Room for ``count`` items on the stack. Ask for it before any loop, or each round would take more."""
        slot = self._builder.alloca(llvm_type(dtype), count)
        slot.align = CACHE_LINE
        slot.type = POINTER  # llvmlite would refuse to store a vector through a pointer to one item
        return Memory(self._builder, slot, dtype)

    def return_value(self, result: Value | int) -> None:
        """Return from the function."""
        self._builder.ret(self.constant(0).coerce(result).raw)

    @contextmanager
    def when(self, condition: Value, *, likely: bool | None = None) -> Iterator[None]:
        """Run the body only if ``condition`` holds. ``likely`` tells LLVM which way to make the faster."""
        builder = self._builder
        block_before = builder.block
        values_before = [variable.value for variable in self._variables]
        with builder.if_then(condition.raw, likely):
            yield
            end_of_body = builder.block
            body_returns = end_of_body.is_terminated

        del self._variables[len(values_before) :]  # those that the body made
        for variable, value_before in zip(self._variables, values_before, strict=True):
            value_after_body = variable.value
            if body_returns or value_after_body is value_before:
                variable.value = value_before
            else:
                variable.value = self._phi(value_before, block_before)
                variable.value.raw.add_incoming(value_after_body.raw, end_of_body)

    @contextmanager
    def repeat(self) -> Iterator[Loop]:
        """Run the body once, and again for as long as it asks."""
        builder = self._builder
        block_before = builder.block
        start_of_body = builder.append_basic_block()
        builder.branch(start_of_body)
        builder.position_at_end(start_of_body)
        # It is not yet known which variables the body will change, so each gets a phi.
        for variable in self._variables:
            variable.value = self._phi(variable.value, block_before)
        phis = [variable.value for variable in self._variables]

        loop = Loop()
        yield loop
        assert loop.again is not None

        del self._variables[len(phis) :]  # those that the body made
        for variable, phi in zip(self._variables, phis, strict=True):
            phi.raw.add_incoming(variable.value.raw, builder.block)
        block_after = builder.append_basic_block()
        builder.cbranch(loop.again.raw, start_of_body, block_after)
        builder.position_at_end(block_after)

    @contextmanager
    def for_range(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Run the body for each number in a range, which must not be empty."""
        index = self.variable(self.constant(0).coerce(start))
        with self.repeat() as loop:
            yield index.value
            index.value += step
            loop.again = index.value < stop
        self._variables.remove(index)

    def _phi(self, value: Value, coming_from: ir.Block) -> Value:
        """A phi that is ``value`` if this block was reached from ``coming_from``. The caller adds the other way."""
        phi = self._builder.phi(value.raw.type)
        phi.add_incoming(value.raw, coming_from)
        return Value(self._builder, phi, value.dtype, value.lanes)
