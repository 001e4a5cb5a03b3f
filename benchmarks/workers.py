"""What a new process pays: an epoch in a fresh DataLoader worker, and the first calls of a script."""

import json
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.epoch import work_of
from benchmarks.masks import full_size, ranks
from benchmarks.timing import Result, python, race

EPOCHS = [  # what it is, the mask, how many, the work, and the target
    ("372 Cityscapes masks to uint8", "street", 372, "cityscapes:uint8:uint8", 2),
    ("372 Cityscapes masks to int64", "street", 372, "cityscapes:uint8:int64", 2),
    ("100 Cityscapes masks in colour to uint8", "street", 100, "cityscapes_color:colors:uint8", 2),
    ("156 float32 BraTS volumes to uint8", "brats", 156, "brats2021:float32:uint8", 2),
    ("156 float32 BraTS volumes to int64", "brats", 156, "brats2021:float32:int64", 2),
    ("20 float32 BraTS volumes to uint8", "brats", 20, "brats2021:float32:uint8", 1),
    ("20 float32 BraTS volumes to int64", "brats", 20, "brats2021:float32:int64", 1),
]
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
colors, ids, floats = np.stack([mask * 0] * 3, -1), mask.astype(np.int64), mask.astype(np.float32)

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
PROCESSES = 9


def run():
    """Against the peer that is fastest on that label in a warm process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "label.npy")
        for title, mask, count, name, needs in EPOCHS:
            work = work_of(name)
            regions = ranks(full_size(mask))
            label = work.label(np.asfortranarray(regions) if mask == "brats" else regions)
            np.save(path, label)
            warm = race({peer: lambda f=function, x=label: f(x) for peer, function in work.peers.items()})
            peer = min(warm, key=warm.get)
            for context in "fork", "spawn":
                ours, theirs = (
                    float(python("-m", "benchmarks.epoch", context, path, count, name, who)) for who in ("ours", peer)
                )
                yield Result(f"{title}, {context}", "", ours, peer, theirs, needs=needs)


def start():
    runs = [json.loads(python("-c", FIRST_CALLS)) for _ in range(PROCESSES)]
    times = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    numpy = times.pop("import numpy")
    for name, seconds in times.items():
        most = 0.4 if name.startswith("then") else 1.5
        yield Result(name, "", seconds, "import numpy", numpy, needs=1 / most)
