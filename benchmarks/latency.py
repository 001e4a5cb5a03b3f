"""The costs around a call: the commands' start-up, constructing, failing, the guard, and threads."""

import contextlib
import os

import fastremap
import numpy as np
import torch
from monai.losses import DiceCELoss

import remaplabels as rl
from benchmarks import guard
from benchmarks.masks import SHAPES, full_size
from benchmarks.processes import run_python
from benchmarks.results import Comparison
from benchmarks.timing import PATIENT, race

START_UP_SPEEDUP = 1 / 3  # A command may take three times as long as importing NumPy.


def run():
    yield start_up("--help")
    yield start_up("list")

    patch = SHAPES["64x64"]().astype(np.uint8)
    yield constructing("{4: 3}", {4: 3}, patch)
    ids = np.random.default_rng(0).integers(0, 2**62, 10**6)
    yield constructing("a million ids", dict(zip(ids.tolist(), range(len(ids)), strict=True)), ids[patch])

    yield failing()
    yield guarded_step(guard.TILES)
    yield guarded_step(guard.VOLUMES)
    yield on_two_threads()


def start_up(command):
    calls = {
        "ours": lambda: run_python("-m", "remaplabels", command),
        "import numpy": lambda: run_python("-c", "import numpy"),
    }
    times = race(calls, patience=PATIENT)
    return Comparison.against_fastest(times, work=f"`remaplabels {command}`", needed_speedup=START_UP_SPEEDUP)


def constructing(name, mapping, label):
    calls = {
        "ours": lambda: rl.RemapLabels(mapping)(label),
        "fastremap": lambda: fastremap.remap(label, mapping, preserve_missing_labels=True),
    }
    times = race(calls, patience=PATIENT)
    return Comparison.against_fastest(times, work=f"constructing and calling once, {name}", needed_speedup=None)


def failing():
    """Our error counts the wrong voxels and finds the first, so the peer does that too."""
    label = full_size("brats")
    check = rl.AssertLabelRange(4)

    def fail():
        with contextlib.suppress(rl.LabelError):
            check(label)
            raise AssertionError("it did not fail")

    times = race(
        {"ours": fail, "np.unique and argwhere": lambda: (np.unique(label, return_counts=True), np.argwhere(label > 3))}
    )
    return Comparison.against_fastest(times, work="failing on a BraTS volume", needed_speedup=None)


def guarded_step(batch_shape):
    samples, *space = batch_shape
    shape = (samples, 1, *space)
    case = guard.Case(
        name="DiceCELoss",
        loss=DiceCELoss(to_onehot_y=True, softmax=True),
        batch_shape=batch_shape,
        target=torch.randint(guard.CLASSES, shape),
    )
    return guard.compare(case, work=f"a guarded U-Net step on {shape}", rounds=40)


def on_two_threads():
    label = SHAPES["512x512x600"]() % 3
    chain = rl.get_convention("brats2021").to_train()

    def run_on(threads):
        os.environ["OMP_NUM_THREADS"] = str(threads)  # Our kernels read this at each call.
        chain(label)

    times = race({"ours": lambda: run_on(threads=2), "one thread": lambda: run_on(threads=1)}, patience=PATIENT)
    os.environ["OMP_NUM_THREADS"] = "1"
    return Comparison.against_fastest(times, work="512x512x600 to int64 on two threads", needed_speedup=None)
