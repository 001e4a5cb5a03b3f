"""The process's one compiler and its kernels, shared safely among threads and with forked workers."""

from __future__ import annotations

import os
import threading
import warnings
from typing import TYPE_CHECKING

from remaplabels.engine.cpu.kinds import KernelKind
from remaplabels.engine.cpu.layouts import keep_freed_memory

if TYPE_CHECKING:
    from remaplabels.engine.cpu.kernel.jit import Jit, Kernel

_lock = threading.Lock()
_jit: Jit | None = None
_tried = False
_kernels: dict[KernelKind, Kernel] = {}


def load_kernels() -> None:
    """Load the compiler now, so that the first label does not wait for it.

    This is never needed: it loads for the first label that is not tiny, and before the process forks.
    """
    loaded_jit()


def loaded_jit() -> Jit | None:
    """The compiler, or None on a machine where no kernel can be built."""
    if not _tried:
        with _lock:
            _load()
    return _jit


def kernel_for(kind: KernelKind) -> Kernel:
    if kind not in _kernels:
        with _lock:
            assert _jit is not None
            if kind not in _kernels:
                _kernels[kind] = _jit.compile(kind)
    return _kernels[kind]


def _load() -> None:
    global _jit, _tried
    if _tried:
        return
    try:
        from remaplabels.engine.cpu.kernel.jit import Jit

        _jit = Jit()
        keep_freed_memory()
    except Exception as error:  # a missing or broken LLVM, or a policy against executable memory
        _tried = True
        message = f"remaplabels cannot compile here, so it uses NumPy, with the same results, more slowly: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    _tried = True


def _before_fork() -> None:
    """Wait for any compilation, which a child could never finish. Load, or each epoch's workers would have to."""
    _lock.acquire()
    _load()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)
