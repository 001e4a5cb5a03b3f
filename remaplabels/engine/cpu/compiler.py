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

_lock = threading.Lock()  # held while the compiler loads or compiles, and while the process forks
_jit: Jit | None = None  # None until it is loaded, and for good if it cannot be
_load_was_tried = False
_kernels: dict[KernelKind, Kernel] = {}


def load_kernels() -> None:
    """Load the compiler now, so that the first label does not wait for it.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.load_kernels()
    >>> int(rl.RemapLabels({4: 3})(np.full((64, 64), 4)).max())
    3

    You never have to call this. The compiler, LLVM, loads by itself for the first label of 64 pixels or more, and
    before the process forks. Call it to keep that wait, of tens of milliseconds, out of something that you time. Each
    kind of chain is still compiled when it first runs. A second call does nothing.

    Warns:
        RuntimeWarning: Once, if no code can be compiled on this machine. NumPy then gives the same results more slowly.
    """
    loaded_jit()


def loaded_jit() -> Jit | None:
    """The compiler, which is loaded if need be, or None on a machine where no kernel can be built."""
    if not _load_was_tried:
        with _lock:
            _load()
    return _jit


def kernel_for(kind: KernelKind) -> Kernel:
    """The kernel of this kind, which is compiled the first time. The compiler must be loaded."""
    if kind not in _kernels:
        with _lock:
            assert _jit is not None
            if kind not in _kernels:  # another thread may have compiled it while this one waited
                _kernels[kind] = _jit.compile(kind)
    return _kernels[kind]


def _load() -> None:
    """Try to load the compiler, unless that has been tried. The caller holds the lock."""
    global _jit, _load_was_tried
    if _load_was_tried:
        return
    try:
        from remaplabels.engine.cpu.kernel.jit import Jit

        _jit = Jit()
        keep_freed_memory()
    except Exception as error:  # a missing or broken LLVM, or a policy against executable memory
        _load_was_tried = True  # before the warning, which a filter may turn into an exception
        message = f"remaplabels cannot compile here, so it uses NumPy, with the same results, more slowly: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    _load_was_tried = True


def _before_fork() -> None:
    """Wait for any compilation, as a child could never finish it.

    Then load the compiler, as the new workers of every epoch would otherwise each have to.
    """
    _lock.acquire()
    _load()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)
