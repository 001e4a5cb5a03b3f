"""The costs around a call: the commands' start-up, constructing, failing, the guard, and threads."""

import contextlib
import os

import fastremap
import numpy as np
import torch
from monai.losses import DiceCELoss
from monai.networks.nets import UNet

import remaplabels as rl
from benchmarks.masks import SHAPES, full_size
from benchmarks.timing import Result, python, race


def result(work, peer, times, needs=None):
    return Result(work, "", times["ours"], peer, times["peer"], needs=needs)


def failing(chain, label):
    with contextlib.suppress(rl.LabelError):
        chain(label)
        raise AssertionError("it did not fail")


def training_step(dims, shape):
    model, loss = (
        UNet(dims, 1, 4, (16, 32, 64, 128), (2, 2, 2), num_res_units=2),
        DiceCELoss(to_onehot_y=True, softmax=True),
    )
    optimizer, image, label = torch.optim.Adam(model.parameters()), torch.rand(shape), torch.randint(4, shape)

    def step():
        optimizer.zero_grad()
        loss(model(image), label).backward()
        optimizer.step()

    def guarded():
        with rl.guard():
            step()

    return race({"ours": guarded, "peer": step}, rounds=40, patience=9)


def run():
    for command in "--help", "list":
        times = race(
            {"ours": lambda c=command: python("-m", "remaplabels", c), "peer": lambda: python("-c", "import numpy")},
            patience=9,
        )
        yield result(f"remaplabels {command}", "import numpy", times, 1 / 3)

    brats, patch = full_size("brats"), SHAPES["64x64"]().astype(np.uint8)
    ids = np.random.default_rng(0).integers(0, 2**62, 10**6)
    mapping, small = dict(zip(ids.tolist(), range(len(ids)), strict=True)), {4: 3}
    for name, table, label in ("{4: 3}", small, patch), ("a million ids", mapping, ids[patch]):
        calls = {"ours": lambda t=table, x=label: rl.RemapLabels(t)(x)}
        calls["peer"] = lambda t=table, x=label: fastremap.remap(x, t, preserve_missing_labels=True)
        yield result(f"constructing and calling once, {name}", "fastremap", race(calls, patience=9))
    check = rl.AssertLabelRange(4)
    times = race(
        {
            "ours": lambda: failing(check, brats),
            "peer": lambda: (np.unique(brats, return_counts=True), np.argwhere(brats > 3)),
        }
    )
    yield result("failing on a BraTS volume", "np.unique and argwhere", times)

    for dims, shape in (2, (8, 1, 256, 256)), (3, (2, 1, 64, 64, 64)):
        yield result(f"a guarded U-Net step on {shape}", "the same unguarded", training_step(dims, shape), 1 / 1.03)

    body, chain = SHAPES["512x512x600"]() % 3, rl.get_convention("brats2021").to_train()

    def on_threads(count):
        os.environ["OMP_NUM_THREADS"] = count
        chain(body)

    yield result(
        "512x512x600 to int64 on two threads",
        "one thread",
        race({"ours": lambda: on_threads("2"), "peer": lambda: on_threads("1")}, patience=9),
    )
    os.environ["OMP_NUM_THREADS"] = "1"
