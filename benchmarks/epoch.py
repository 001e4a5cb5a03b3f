"""The script that the workers section runs. It prints the seconds that one step takes over an epoch of a DataLoader.

The DataLoader has one worker, which is new in each epoch.
"""

import statistics
import sys
import time

import numpy as np
import torch

from benchmarks import works

EPOCHS = 3


class TimedLabels(torch.utils.data.Dataset):
    """Each item is the time that the step took. The label is a new array each time, as a loader's would be."""

    def __init__(self, path, count, work_name, step_name):
        self.label = np.load(path)
        self.count = count
        self.work_name = work_name
        self.step_name = step_name
        self.step = None  # It is made in the worker, because a peer is a closure, which spawn cannot pickle.

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        label = self.label.copy("K")
        if self.step is None:
            self.step = make_step(self.work_name, self.step_name)
        start = time.perf_counter()
        self.step(label)
        return time.perf_counter() - start


def make_work(name):
    """The name is CONVENTION:SOURCE:TARGET. The last two are dtypes, or the source is "colors"."""
    convention, source, target = name.split(":")
    if source == "colors":
        return works.colors_to_train(convention)
    return works.to_train(convention, source, target)


def make_step(work_name, step_name):
    """The step's name is "ours", or that of one of the work's peers."""
    work = make_work(work_name)
    if step_name == "ours":
        return work.chain
    return work.peers[step_name]


def main():
    start_method, path, count, work_name, step_name = sys.argv[1:]
    make_step(work_name, step_name)  # A training script builds its steps before it starts workers, but calls none.
    dataset = TimedLabels(path, int(count), work_name, step_name)
    loader = torch.utils.data.DataLoader(dataset, num_workers=1, multiprocessing_context=start_method)
    epoch_times = []
    for _ in range(EPOCHS):
        epoch_times.append(sum(float(seconds) for seconds in loader))
    print(statistics.median(epoch_times))


if __name__ == "__main__":
    main()
