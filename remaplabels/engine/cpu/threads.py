"""Sharing a large label among threads."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

import numpy as np

from remaplabels.dtypes import Array

BYTES_PER_THREAD = 2**23  # of input and output together; for fewer, starting a thread does not pay
MOST_THREADS = 8  # more would only wait for memory


def thread_count(work_bytes: int) -> int:
    """How many threads should share this much work. In a worker process it is one, as the workers share the cores."""
    multiprocessing = sys.modules.get("multiprocessing")  # every worker has imported it
    if multiprocessing is not None and multiprocessing.parent_process() is not None:
        return 1
    limits = [MOST_THREADS, work_bytes // BYTES_PER_THREAD, _core_count()]
    users_limit = os.environ.get("OMP_NUM_THREADS", "")
    if users_limit.isdecimal():
        limits.append(int(users_limit))
    return max(1, min(limits))


def _core_count() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    count = os.cpu_count()
    if count is None:
        return 1
    return count


def in_threads(run: Callable[[Array, Array], bool], source: Array, output: Array, thread_count: int) -> bool:
    """Call ``run`` on a slab of the pixels in each thread, and return whether every call accepted its slab.

    The threads are gone when this returns, so that no forked worker inherits a pool.
    """
    from concurrent.futures import ThreadPoolExecutor

    axis = 0  # along which the slabs lie apart in memory
    if len(source) < MOST_THREADS:
        axis = int(np.argmax(source.shape[:-1]))
    slab_count = min(thread_count, source.shape[axis])
    source_slabs = np.array_split(source, slab_count, axis)
    output_slabs = np.array_split(output, slab_count, axis)
    with ThreadPoolExecutor(slab_count) as pool:
        return all(pool.map(run, source_slabs, output_slabs))
