"""Sharing a large label among threads."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

import numpy as np

from remaplabels.dtypes import Array

BYTES_A_THREAD = 2**23  # of input and output, below which starting a thread does not pay
MOST_THREADS = 8  # memory is the limit past that


def thread_count(work_bytes: int) -> int:
    """One in a worker process, as the workers already share out the cores."""
    multiprocessing = sys.modules.get("multiprocessing")  # every worker has imported it
    if multiprocessing is not None and multiprocessing.parent_process() is not None:
        return 1
    limits = [MOST_THREADS, work_bytes // BYTES_A_THREAD]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    else:
        limits.append(os.cpu_count() or 1)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal():
        limits.append(int(asked))
    return max(1, min(limits))


def in_threads(run: Callable[[Array, Array], bool], source: Array, target: Array, threads: int) -> bool:
    """Give each thread a slab of pixels. The threads are gone on return, so that no forked worker inherits a pool."""
    from concurrent.futures import ThreadPoolExecutor

    axis = 0
    if len(source) < MOST_THREADS:
        axis = int(np.argmax(source.shape[:-1]))
    threads = min(threads, source.shape[axis])
    with ThreadPoolExecutor(threads) as pool:
        return all(pool.map(run, np.array_split(source, threads, axis), np.array_split(target, threads, axis)))
