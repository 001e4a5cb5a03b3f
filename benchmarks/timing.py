"""Timing several functions side by side, and judging the result by the project's targets."""

import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass


def race(functions, rounds=7, patience=0.15):
    """The best time of each, in seconds. They take turns, so that a busy moment hurts all alike."""
    best, repeats = {}, {}
    for name, function in functions.items():
        start = time.perf_counter()
        function()
        best[name] = time.perf_counter() - start
        repeats[name] = math.ceil(0.002 / best[name])
    for turn in range(rounds):
        for name, function in functions.items():
            if best[name] < patience or (turn < 2 and best[name] < 3 * sorted(best.values())[:3][-1]):
                start = time.perf_counter()
                for _ in range(repeats[name]):
                    function()
                best[name] = min(best[name], (time.perf_counter() - start) / repeats[name])
    return best


def python(*arguments, status=0, **environment):
    """Run a fresh interpreter, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@dataclass
class Result:
    """One cell of a table. It holds if it is ``needs`` times the peer's speed, or near the floor."""

    work: str
    column: str
    ours: float
    peer_name: str
    peer: float
    floor: float | None = None
    needs: float | None = 2  # None where there is no target

    @property
    def ratio(self):
        return self.peer / self.ours

    @property
    def holds(self):
        near_floor = self.floor is not None and self.ours <= 1.25 * self.floor
        return self.needs is None or self.ratio >= self.needs or (self.needs > 1 and near_floor)

    def __str__(self):
        floor = f", {self.ours / self.floor:.2f}x the floor" if self.floor else ""
        verdict = "" if self.holds else "  MISSED"
        figures = f"{self.ours * 1e3:.4g} ms, {self.ratio:.2f}x {self.peer_name}{floor}"
        return f"{self.work} | {self.column} | {figures}{verdict}"


@dataclass
class Figure:
    """The time and the peak memory of one job, which may have a limit in bytes."""

    work: str
    seconds: float
    peak: int
    most: float | None = None

    @property
    def holds(self):
        return self.most is None or self.peak < self.most

    def __str__(self):
        return f"{self.work} | {self.seconds:.2f} s, {self.peak / 1e6:.0f} MB{'' if self.holds else '  MISSED'}"
