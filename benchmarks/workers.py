"""What a new process pays: an epoch in a fresh DataLoader worker, and the first calls of a script."""

import json
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.epoch import make_work
from benchmarks.masks import SHAPES
from benchmarks.processes import run_python
from benchmarks.results import Comparison
from benchmarks.timing import each_with_argument, fastest, race


class Epoch(NamedTuple):
    """One worker's share of an epoch."""

    count: int  # of labels
    title: str
    shape: str  # a key of SHAPES
    work_name: str  # as make_work takes it
    needed_speedup: float


EPOCHS = [
    Epoch(372, "Cityscapes masks to uint8", "street", "cityscapes:uint8:uint8", needed_speedup=2),
    Epoch(372, "Cityscapes masks to int64", "street", "cityscapes:uint8:int64", needed_speedup=2),
    Epoch(100, "Cityscapes masks in colour to uint8", "street", "cityscapes_color:colors:uint8", needed_speedup=2),
    Epoch(156, "float32 BraTS volumes to uint8", "BraTS", "brats2021:float32:uint8", needed_speedup=2),
    Epoch(156, "float32 BraTS volumes to int64", "BraTS", "brats2021:float32:int64", needed_speedup=2),
    Epoch(20, "float32 BraTS volumes to uint8", "BraTS", "brats2021:float32:uint8", needed_speedup=1),
    Epoch(20, "float32 BraTS volumes to int64", "BraTS", "brats2021:float32:int64", needed_speedup=1),
]

# This script prints the time of each first call as JSON. It imports nothing heavy before it starts timing.
FIRST_CALLS = """
import json, time
times = {}
def timed(name, function):
    start = time.perf_counter()
    result = function()
    times[name] = time.perf_counter() - start
    return result

np = timed("import numpy", lambda: __import__("numpy"))
volume = np.full((240, 240, 155), 0, np.uint8, "F")
volume[90:140, 90:140, 60:99] = 4
mask = np.full((512, 512), 7, np.uint8)
colors = np.stack([mask * 0] * 3, -1)
ids = mask.astype(np.int64)
floats = mask.astype(np.float32)

def first():
    import remaplabels as rl
    rl.get_convention("brats2021").to_train()(volume)
    return rl

rl = timed("import, construction and a first call on a BraTS volume", first)
timed("then a chain for Cityscapes ids", lambda: rl.get_convention("cityscapes").to_train("uint8")(mask))
timed("then one for float32", lambda: rl.get_convention("cityscapes").to_train()(floats))
timed("then one for one-hot channels", lambda: rl.OneHotLabels(8)(mask))
timed("then one for colours", lambda: rl.get_convention("cityscapes_color").to_train()(colors))
timed("then one for 39 sparse int64 ids", lambda: rl.RemapLabels({3**n: n for n in range(39)})(ids))
print(json.dumps(times))
"""
PROCESSES = 9  # The median of this many runs of the script counts.
# How long a first call may take, as a multiple of the time of importing NumPy.
FIRST_CHAIN_LIMIT = 1.5
FURTHER_CHAIN_LIMIT = 0.4


def run():
    """Each epoch is compared with the peer that is fastest on its label in a warm process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "label.npy")
        for epoch in EPOCHS:
            work = make_work(epoch.work_name)
            label = work.label(SHAPES[epoch.shape]())
            np.save(path, label)
            peer = fastest(race(each_with_argument(work.peers, label)))
            for start_method in "fork", "spawn":
                times = {step: time_epoch(epoch, start_method, path, step) for step in ("ours", peer)}
                title = f"{epoch.count} {epoch.title}, {start_method}"
                yield Comparison.against_fastest(times, work=title, needed_speedup=epoch.needed_speedup)


def time_epoch(epoch, start_method, path, step_name):
    return float(run_python("-m", "benchmarks.epoch", start_method, path, epoch.count, epoch.work_name, step_name))


def start():
    """The first call of each kind of chain, against the time of importing NumPy."""
    runs = [json.loads(run_python("-c", FIRST_CALLS)) for _ in range(PROCESSES)]
    medians = {}
    for name in runs[0]:
        medians[name] = statistics.median(times[name] for times in runs)
    numpy_time = medians.pop("import numpy")

    limit = FIRST_CHAIN_LIMIT
    for name, seconds in medians.items():
        yield Comparison(
            work=name, our_time=seconds, peer="import numpy", peer_time=numpy_time, needed_speedup=1 / limit
        )
        limit = FURTHER_CHAIN_LIMIT
