"""Running a function on many files: here, in local processes, or on any executor, by one code."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from remaplabels.engine.cpu.layouts import keep_freed_memory

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
R = TypeVar("R")
OfBatch = Callable[[Sequence[T]], list[R]]

MAX_BATCH = 64
FEWEST_BATCHES = 64  # so that the workers end together
SUSPECT_BATCHES = 4  # of those that a dead worker fails, the first few hold the culprit
QUICK = 0.05  # seconds, within which a batch that is run here may be followed by a larger one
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


class Pool(contextlib.AbstractContextManager["Pool"]):
    """Local processes, which are its own and start only if they pay, or else the executor that it is given."""

    def __init__(self, workers: int | None, executor: Any = None) -> None:
        if workers is not None and workers < 0:
            raise ValueError(f"workers must be at least 1, not {workers}")
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        self._given: Executor | None = executor
        self._workers = 1 if _is_daemon() else workers
        self._own: Any = None

    def __exit__(self, *_: object) -> None:
        self._stop_own()

    def run(self, what: str, function: Callable[[T], R], items: Sequence[T], lost: Callable[[T, str], R]) -> list[R]:
        """``function`` of each item, in order. One that kills its worker gives ``lost`` of it, and the rest go on."""
        return self.run_in_batches(what, functools.partial(_each, function), items, lost)

    def run_in_batches(
        self, what: str, function: OfBatch[T, R], items: Sequence[T], lost: Callable[[T, str], R]
    ) -> list[R]:
        """The same, for a function that takes several items at once."""
        with progress(what, len(items)) as advance:
            results: list[Any] = self._start_here(function, items, advance)
            done = len(results)
            results += [None] * (len(items) - done)
            size = max(1, min(MAX_BATCH, (len(items) - done) // FEWEST_BATCHES))
            pending = [slice(start, min(start + size, len(items))) for start in range(done, len(items), size)]
            while pending:
                failed = [batch for batch, _ in self._attempt(function, items, pending, results, advance)]
                for batch in failed[:SUSPECT_BATCHES]:
                    for index in range(batch.start, batch.stop):
                        for _, error in self._attempt(function, items, [slice(index, index + 1)], results, advance):
                            results[index] = lost(items[index], f"its worker died or failed ({type(error).__name__})")
                            advance(1)
                pending = failed[SUSPECT_BATCHES:]
        return results

    def _start_here(self, function: OfBatch[T, R], items: Sequence[T], advance: Callable[[int], None]) -> list[R]:
        """The results of the first items, or of all."""
        results: list[R] = []
        size, deadline = 1, time.monotonic() + HEAD_START
        while len(results) < len(items) and self._stays_here(len(results), len(items), deadline):
            start, batch = time.monotonic(), items[len(results) : len(results) + size]
            results += _run_batch(function, batch)
            advance(len(batch))
            size = min(2 * size, MAX_BATCH) if time.monotonic() - start < QUICK else 1
        return results

    def _stays_here(self, done: int, total: int, deadline: float) -> bool:
        if self._given is not None or self._own is not None:
            return False
        if self._workers is not None:
            return self._workers <= 1
        return done >= total / 2 or time.monotonic() < deadline

    def _attempt(
        self,
        function: OfBatch[T, R],
        items: Sequence[T],
        batches: Sequence[slice],
        results: list[Any],
        advance: Callable[[int], None],
    ) -> list[tuple[slice, BaseException]]:
        """Fill in ``results``, and return the batches that failed, in order."""
        from concurrent.futures import BrokenExecutor, as_completed

        executor, futures = self._given or self._own_executor(), {}
        failed: list[tuple[slice, BaseException]] = []
        for batch in batches:
            try:
                futures[executor.submit(_run_batch, function, items[batch])] = batch
            except BrokenExecutor as error:
                failed.append((batch, error))
        for future in as_completed(futures):
            batch = futures[future]
            try:
                results[batch] = future.result()
                advance(batch.stop - batch.start)
            except Exception as error:
                failed.append((batch, error))
        if any(isinstance(error, BrokenExecutor) for _, error in failed):
            self._stop_own()
        return sorted(failed, key=lambda pair: pair[0].start)

    def _own_executor(self) -> Any:
        if self._own is None:
            import loky  # which needs no __main__ guard in the user's script

            count = self._workers or loky.cpu_count()
            self._own = loky.ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),))
        return self._own

    def _stop_own(self) -> None:
        if self._own is not None:
            self._own.shutdown(kill_workers=True)
            self._own = None


def _is_daemon() -> bool:
    """A DataLoader's worker is one, and may start no process."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and bool(multiprocessing.current_process().daemon)


def _run_batch(function: OfBatch[T, R], items: Sequence[T]) -> list[R]:
    _keep_freed_memory_once()
    return function(items)


_keep_freed_memory_once = functools.cache(keep_freed_memory)


def _each(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [function(item) for item in items]


def _follow(parent: int) -> None:
    """End this worker when its parent is killed, so that it does not go on writing."""

    def watch() -> None:
        while os.getppid() == parent or os.name == "nt":  # on Windows a launcher stands between them
            time.sleep(0.05)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
