"""When to leave NumPy for Numba, and how many threads to use."""

from __future__ import annotations

import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from remaplabels.plan import Plan

# Loading Numba takes about half a second. The main process pays that once, and forked workers inherit it, so
# it loads as soon as work repeats. A worker would pay again each epoch, so it waits until the load is repaid.
PIXELS_BEFORE_LOADING = 2**21
SECONDS_THAT_REPAY = 0.4

compiled: Any = None
_pixels_seen, _seconds_spent = 0, 0.0


def load_kernels() -> None:
    """Load the compiled kernels now, so that every later call and forked worker runs at full speed."""
    global compiled
    from remaplabels.kernels import numba_engine

    tile = np.zeros((1, 1, 64, 1), np.uint8)
    numba_engine.Program(Plan.identity(tile.dtype, (), None), tile.dtype)(tile, None)  # starts the compiler
    compiled = numba_engine


def engine_for(pixels: int) -> Any:
    """The compiled engine, or None while NumPy should serve."""
    global _pixels_seen
    if _seconds_spent >= SECONDS_THAT_REPAY or (_pixels_seen >= PIXELS_BEFORE_LOADING and not in_worker()):
        load_kernels()
    _pixels_seen += pixels
    return compiled


def on_credit(run: Callable[..., bool], *arguments: Any) -> bool:
    """Run NumPy's engine, and count its time towards the load."""
    global _seconds_spent
    start = time.perf_counter()
    result = run(*arguments)
    _seconds_spent += time.perf_counter() - start
    return result


def in_worker() -> bool:
    return multiprocessing.parent_process() is not None


def thread_count() -> int:
    """Up to 8, as memory is the limit past that. Workers already share out the cores."""
    if in_worker():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(8, cores, int(asked) if asked.isdigit() else cores))
