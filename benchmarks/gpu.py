"""A CUDA batch, beside torch's lookup with a range check."""

import numpy as np
import torch

import remaplabels as rl
from benchmarks.masks import full_size
from benchmarks.timing import Result, race
from benchmarks.works import train_ids


def synchronised(function):
    return lambda: (function(), torch.cuda.synchronize())


def run():
    for name, kind, batch in ("brats2021", "brats", 8), ("cityscapes", "street", 16):
        label = torch.from_numpy(np.stack([full_size(kind)] * batch)).contiguous().cuda()
        chain, mapping = rl.get_convention(name).to_train(), train_ids(name)
        table = torch.full((256,), -1, device="cuda")
        table[list(mapping)] = torch.tensor(list(mapping.values()), device="cuda")

        def lookup(table=table, label=label):
            out = table[label.long()]
            assert out.min() >= 0
            return out

        assert torch.equal(chain(label), lookup())
        calls = {"ours": lambda f=chain, x=label: f(x), "peer": lookup, "floor": label.long}
        times = race({who: synchronised(call) for who, call in calls.items()}, rounds=30)
        work = f"{name}, {tuple(label.shape)} to int64, on {torch.cuda.get_device_name()}"
        yield Result(work, "", times["ours"], "a checked lut[x.long()]", times["peer"], needs=2.5)
        yield Result(f"{work}, against the floor", "", times["ours"], "x.long()", times["floor"], needs=1 / 1.35)
