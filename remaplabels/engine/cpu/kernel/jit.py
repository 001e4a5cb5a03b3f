"""Turning kernels into machine code in this process's memory. Nothing is read from or written to a disk."""

from __future__ import annotations

import ctypes
import itertools
import weakref
from collections.abc import Callable

import llvmlite.binding as llvm
import numpy as np

from remaplabels.dtypes import INT64, Array
from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.loop import write_kernel
from remaplabels.engine.cpu.kernel.machine import Machine
from remaplabels.engine.cpu.kernel.memory import data_of
from remaplabels.engine.cpu.kinds import KernelKind

# It takes a source, an output and two addresses, which ``Frame`` explains. It returns 1 if it accepted every pixel.
Kernel = Callable[[Array, Array, int, int], int]

# The same for ctypes, which releases the GIL for the time of each call.
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p)
OPTIMISATION_LEVEL = 2  # of the choice of instructions; the IR itself is not optimised


class Jit:
    """A compiler. It owns the code of its kernels, so it must outlive them. One thread at a time may use it."""

    def __init__(self, machine: Machine | None = None) -> None:
        """Compile for ``machine``, by default this one. It raises if this process cannot run code that it compiled."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.check_jit_execution()
        if machine is None:
            machine = Machine.host()
        self.machine = machine
        self.has_shuffle = machine.byte_shuffle is not None
        self._kernel_numbers = itertools.count()
        self._context = llvm.create_context()  # not the global one, which Numba may be using
        target = llvm.Target.from_triple(machine.triple)
        target_machine = target.create_target_machine(machine.cpu, machine.features, OPTIMISATION_LEVEL, jit=True)
        empty_module = llvm.parse_assembly("", self._context)
        self._engine = llvm.create_mcjit_compiler(empty_module, target_machine)
        finalizer = weakref.finalize(self, _close_in_order, self._engine, self._context)
        finalizer.atexit = False  # a daemon thread may still be in a kernel
        self._check_that_code_runs()

    def compile(self, kind: KernelKind) -> Kernel:
        """Write and compile a new kernel of this kind."""
        code = self._new_code()
        write_kernel(code, kind)
        return self._to_function(code)

    def _check_that_code_runs(self) -> None:
        """Compile a function that returns an array's first item, to show that ``data_of`` finds it."""
        code = self._new_code()
        code.return_value(data_of(code.parameters[0], INT64)[0])
        array = np.array([1234], INT64)
        first_item = self._to_function(code)
        if first_item(array, array, 0, 0) != array[0]:
            raise RuntimeError("compiled code cannot read NumPy's arrays")

    def _new_code(self) -> Code:
        return Code(f"remaplabels_kernel_{next(self._kernel_numbers)}", self.machine)

    def _to_function(self, code: Code) -> Kernel:
        module = llvm.parse_assembly(str(code.module), self._context)
        module.verify()  # it raises for bad IR, at which compiling would end the process
        self._engine.add_module(module)
        self._engine.finalize_object()
        return SIGNATURE(self._engine.get_function_address(code.module.name))


def _close_in_order(engine: llvm.ExecutionEngine, context: llvm.context.ContextRef) -> None:
    """The garbage collector might close the context first, and closing the engine would then end the process."""
    engine.close()
    context.close()
