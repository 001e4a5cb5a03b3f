"""Running a function on many files: in this process, in local processes, or on any executor."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from remaplabels.engine.cpu.layouts import keep_freed_memory

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client
    from loky import ProcessPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")
BatchFunction = Callable[[Sequence[Item]], list[Result]]

LARGEST_BATCH = 64
FEWEST_BATCHES = 64  # With this many, the workers finish at about the same time.
SUSPECT_BATCHES = 4  # A dead worker fails every batch that is waiting, and one of the first few killed it.
QUICK_BATCH_SECONDS = 0.05  # In this process, a batch that ends so soon is followed by a larger one.
HEAD_START_SECONDS = 0.5  # After this much work in this process, starting others is likely to pay.
PARENT_CHECK_SECONDS = 0.05  # A worker looks this often whether its parent is alive.


@contextlib.contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Give a function that advances a progress bar by some items. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda count: bar.advance(task, count)


@dataclass
class _Run(Generic[Item, Result]):
    """One function on one list of items, and the results so far."""

    function: BatchFunction[Item, Result]
    items: Sequence[Item]
    advance: Callable[[int], None]
    results: dict[int, list[Result]] = field(default_factory=dict)  # of each batch, by the index of its first item

    def finish(self, batch: slice, results: list[Result]) -> None:
        self.results[batch.start] = results
        self.advance(len(results))

    def all_results(self) -> list[Result]:
        results = []
        for start in sorted(self.results):
            results += self.results[start]
        return results


class _FailedBatch(NamedTuple):
    batch: slice
    error: BaseException


class Pool(contextlib.AbstractContextManager["Pool"]):
    """Runs work on the executor that it is given, or else on local processes, which it starts only if they pay."""

    def __init__(self, workers: int | None, executor: Executor | Client | None = None) -> None:
        if workers is not None and workers < 0:
            raise ValueError(f"workers must be at least 1, not {workers}")
        if executor is not None and hasattr(executor, "get_executor"):  # It is a Dask client.
            executor = executor.get_executor(pure=False)
        if _is_daemon():
            workers = 1
        self._workers = workers
        self._given_executor: Executor | None = executor
        self._own_executor: ProcessPoolExecutor | None = None

    def __exit__(self, *_: object) -> None:
        self._stop_own_executor()

    def run(
        self, title: str, function: Callable[[Item], Result], items: Sequence[Item], lost: Callable[[Item, str], Result]
    ) -> list[Result]:
        """Call a function on each item, and return the results in the order of the items.

        Args:
            title: What the progress bar says.
            function: It must be possible to pickle this, and the items and results.
            items: What to call it on.
            lost: Makes the result for an item that kills its worker, from the item and a reason. The rest go on.
        """
        return self.run_in_batches(title, functools.partial(_on_each, function), items, lost)

    def run_in_batches(
        self,
        title: str,
        function: BatchFunction[Item, Result],
        items: Sequence[Item],
        lost: Callable[[Item, str], Result],
    ) -> list[Result]:
        """Do as ``run`` does, with a function that takes several items at once."""
        with progress(title, len(items)) as advance:
            run = _Run(function, items, advance)
            finished = self._start_in_this_process(run)
            pending = _batches(finished, len(items))
            while pending:
                failed = [failure.batch for failure in self._attempt(run, pending)]
                for batch in failed[:SUSPECT_BATCHES]:
                    self._attempt_one_by_one(run, batch, lost)
                pending = failed[SUSPECT_BATCHES:]
        return run.all_results()

    def _start_in_this_process(self, run: _Run[Item, Result]) -> int:
        """Work on the first items, or on all of them, and return how many are finished."""
        total = len(run.items)
        deadline = time.monotonic() + HEAD_START_SECONDS
        finished = 0
        size = 1
        while finished < total and self._stays_in_this_process(finished, total, deadline):
            started = time.monotonic()
            batch = slice(finished, min(finished + size, total))
            run.finish(batch, _run_batch(run.function, run.items[batch]))
            finished = batch.stop
            if time.monotonic() - started < QUICK_BATCH_SECONDS:
                size = min(2 * size, LARGEST_BATCH)
            else:
                size = 1
        return finished

    def _stays_in_this_process(self, finished: int, total: int, deadline: float) -> bool:
        if self._given_executor is not None or self._own_executor is not None:
            return False
        if self._workers is not None:
            return self._workers <= 1
        is_past_halfway = finished >= total / 2
        return is_past_halfway or time.monotonic() < deadline

    def _attempt_one_by_one(self, run: _Run[Item, Result], batch: slice, lost: Callable[[Item, str], Result]) -> None:
        """Find which items of a failed batch are to blame."""
        for index in range(batch.start, batch.stop):
            alone = slice(index, index + 1)
            failures = self._attempt(run, [alone])
            if failures:
                reason = f"its worker died or failed ({type(failures[0].error).__name__})"
                run.finish(alone, [lost(run.items[index], reason)])

    def _attempt(self, run: _Run[Item, Result], batches: Sequence[slice]) -> list[_FailedBatch]:
        """Run the batches on the executor, and return those that failed, in order."""
        from concurrent.futures import BrokenExecutor, as_completed

        executor = self._executor()
        batch_of = {}
        failures = []
        for batch in batches:
            try:
                batch_of[executor.submit(_run_batch, run.function, run.items[batch])] = batch
            except BrokenExecutor as error:
                failures.append(_FailedBatch(batch, error))
        for future in as_completed(batch_of):
            try:
                run.finish(batch_of[future], future.result())
            except Exception as error:
                failures.append(_FailedBatch(batch_of[future], error))
        if any(isinstance(failure.error, BrokenExecutor) for failure in failures):
            self._stop_own_executor()  # The next attempt starts a new one.
        return sorted(failures, key=lambda failure: failure.batch.start)

    def _executor(self) -> Executor:
        if self._given_executor is not None:
            return self._given_executor
        if self._own_executor is None:
            import loky  # Unlike multiprocessing, it needs no __main__ guard in the user's script.

            count = self._workers
            if not count:
                count = loky.cpu_count()
            self._own_executor = loky.ProcessPoolExecutor(count, initializer=_exit_with, initargs=(os.getpid(),))
        executor: Executor = self._own_executor
        return executor

    def _stop_own_executor(self) -> None:
        if self._own_executor is not None:
            self._own_executor.shutdown(kill_workers=True)
            self._own_executor = None


def _batches(first: int, total: int) -> list[slice]:
    """Divide the items from ``first`` on."""
    size = max(1, min(LARGEST_BATCH, (total - first) // FEWEST_BATCHES))
    return [slice(start, min(start + size, total)) for start in range(first, total, size)]


def _is_daemon() -> bool:
    """Whether this process is a daemon, which may start no other. A DataLoader's workers are daemons."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and bool(multiprocessing.current_process().daemon)


def _run_batch(function: BatchFunction[Item, Result], items: Sequence[Item]) -> list[Result]:
    _keep_freed_memory_once()
    return function(items)


_keep_freed_memory_once = functools.cache(keep_freed_memory)


def _on_each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def _exit_with(parent: int) -> None:
    """End this worker when its parent process is killed, so that it does not go on writing."""

    def watch() -> None:
        while os.getppid() == parent or os.name == "nt":  # On Windows a launcher stands between the two.
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
