"""Run as a script: the seconds spent in one step over an epoch of a DataLoader, whose worker is new each time."""

import statistics
import sys
import time

import numpy as np
import torch

from benchmarks import works

EPOCHS = 3


class TimedLabels(torch.utils.data.Dataset):
    """Yields the time that the step took. The label is a new array each time, as a loader's would be."""

    def __init__(self, path, count, work, who):
        self.label, self.count = np.load(path), count
        self.work, self.who = work, who
        self.step = None

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        label = self.label.copy("K")
        if self.step is None:  # in the worker, as a peer is a closure that spawn cannot pickle
            self.step = step_of(self.work, self.who)
        start = time.perf_counter()
        self.step(label)
        return time.perf_counter() - start


def work_of(name):
    convention, source, target = name.split(":")
    if source == "colors":
        return works.colors(convention)
    return works.convention(convention, source, target)


def step_of(work, who):
    work = work_of(work)
    return work.chain if who == "ours" else work.peers[who]


if __name__ == "__main__":
    context, path, count, work, who = sys.argv[1:]
    step_of(work, who)  # a training script builds its steps before it starts workers, and calls none of them
    loader = torch.utils.data.DataLoader(
        TimedLabels(path, int(count), work, who), num_workers=1, multiprocessing_context=context
    )
    print(statistics.median(sum(float(seconds) for seconds in loader) for _ in range(EPOCHS)))
