"""Running a function on many files: here, in local processes, or on any executor, by one code."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_BATCH = 64
HEAD_START = 0.5  # seconds of work done here, after which starting processes is likely to pay


@contextlib.contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A function that advances a bar, which shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(what, total=total)
        yield lambda count: bar.advance(task, count)


def run_all(
    what: str,
    function: Callable[[T], R],
    items: Sequence[T],
    lost: Callable[[T, str], R],
    workers: int | None,
    executor: Any,
) -> list[R]:
    """``function`` of each item, in order. An item that kills its worker gives ``lost`` of it, and the rest go on."""
    if workers is not None and workers < 0:
        raise ValueError(f"workers must be at least 1, not {workers}")
    results: list[Any] = [None] * len(items)
    with progress(what, len(items)) as advance, contextlib.ExitStack() as stack:
        done, deadline = 0, time.monotonic() + HEAD_START
        while executor is None and done < len(items):
            if (workers or 0) > 1 or (workers is None and time.monotonic() > deadline and len(items) - done > done):
                break
            results[done] = function(items[done])
            done += 1
            advance(1)
        if done == len(items):
            return results
        current = _executors(executor, workers, stack)

        def attempt(batches: list[range]) -> dict[range, BaseException]:
            pool, futures = current(), {}
            failed: dict[range, BaseException] = {}
            for batch in batches:
                try:
                    futures[pool.submit(_run_batch, function, items[batch.start : batch.stop])] = batch
                except BrokenExecutor as error:
                    failed[batch] = error
            for future in as_completed(futures):
                batch = futures[future]
                try:
                    results[batch.start : batch.stop] = future.result()
                    advance(len(batch))
                except Exception as error:
                    failed[batch] = error
            return failed

        size = max(1, min(MAX_BATCH, (len(items) - done) // 64))
        pending = [range(start, min(start + size, len(items))) for start in range(done, len(items), size)]
        while pending:
            failed = sorted(attempt(pending), key=lambda batch: batch.start)
            # A dead worker fails all that waits. The culprit is among the first, so try those an item at a time.
            for index in (index for batch in failed[:4] for index in batch):
                for error in attempt([range(index, index + 1)]).values():
                    results[index] = lost(items[index], f"its worker died or failed ({type(error).__name__})")
                    advance(1)
            pending = failed[4:]
    return results


def _executors(executor: Any, workers: int | None, stack: contextlib.ExitStack) -> Callable[[], Any]:
    """A function that gives a working executor."""
    if executor is not None:
        given = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor  # a Dask client
        return lambda: given
    import loky

    def local() -> Any:  # loky replaces a broken pool, and needs no __main__ guard in the user's script
        return loky.get_reusable_executor(workers or loky.cpu_count(), initializer=_follow, initargs=(os.getpid(),))

    stack.callback(lambda: local().shutdown(kill_workers=True))
    return local


def _run_batch(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [function(item) for item in items]


def _follow(parent: int) -> None:
    """End this worker when its parent is killed, so that it does not go on writing."""

    def watch() -> None:
        while os.getppid() == parent or os.name == "nt":  # on Windows a launcher stands between them
            time.sleep(0.05)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
