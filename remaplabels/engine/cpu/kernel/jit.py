"""Turning kernels into machine code in this process's memory. Nothing is read from or written to a disk."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable

import llvmlite.binding as llvm
import numpy as np

from remaplabels.dtypes import INT64, Array
from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.loop import write_kernel
from remaplabels.engine.cpu.kernel.machine import Machine
from remaplabels.engine.cpu.kernel.memory import data_of
from remaplabels.engine.cpu.kinds import KernelKind

Kernel = Callable[[Array, Array, int, int], int]

# Calling it releases the GIL.
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p)
OPTIMISATION = 2


class Jit:
    """It owns its kernels' code, so it must outlive them. One thread at a time may use it."""

    def __init__(self, machine: Machine | None = None) -> None:
        """Raise if this process cannot run code that it compiled."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.check_jit_execution()
        self.machine = machine or Machine.host()
        self.has_shuffle = self.machine.byte_shuffle is not None
        self._numbers = itertools.count()
        self._context = llvm.create_context()  # not the global one, which Numba may be using
        target = llvm.Target.from_triple(self.machine.triple)
        target_machine = target.create_target_machine(self.machine.cpu, self.machine.features, OPTIMISATION, jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", self._context), target_machine)
        self._try_out()

    def compile(self, kind: KernelKind) -> Kernel:
        code = self._new_code()
        write_kernel(code, kind)
        return self._finish(code)

    def _try_out(self) -> None:
        """Show that compiled code runs, and finds an array's items where it looks for them."""
        code = self._new_code()
        code.give(data_of(code.parameters[0], INT64)[0])
        array = np.array([1234], INT64)
        if self._finish(code)(array, array, 0, 0) != array[0]:
            raise RuntimeError("compiled code cannot read NumPy's arrays")

    def _new_code(self) -> Code:
        return Code(f"remaplabels_kernel_{next(self._numbers)}", self.machine)

    def _finish(self, code: Code) -> Kernel:
        module = llvm.parse_assembly(str(code.module), self._context)
        module.verify()  # raises, where LLVM would end the process
        self._engine.add_module(module)
        self._engine.finalize_object()
        return SIGNATURE(self._engine.get_function_address(code.module.name))
