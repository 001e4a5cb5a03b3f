"""A batch on CUDA, beside torch's lookup with a range check."""

import numpy as np
import torch

import remaplabels as rl
from benchmarks.masks import full_size
from benchmarks.results import Comparison
from benchmarks.timing import race
from benchmarks.works import train_ids

NEEDED_SPEEDUP = 2.5
MOST_TIME_OVER_FLOOR = 1.35


def run():
    yield from compare("brats2021", full_size("brats"), batch_size=8)
    yield from compare("cityscapes", full_size("street"), batch_size=16)


def compare(convention, label, *, batch_size):
    """Yield the comparison with the peer, and then that with the floor."""
    batch = torch.from_numpy(np.stack([label] * batch_size)).contiguous().cuda()
    chain = rl.get_convention(convention).to_train()
    mapping = train_ids(convention)
    table = torch.full((256,), -1, device="cuda")
    table[list(mapping)] = torch.tensor(list(mapping.values()), device="cuda")

    def lookup():
        out = table[batch.long()]
        assert out.min() >= 0
        return out

    assert torch.equal(chain(batch), lookup())
    calls = {"ours": lambda: chain(batch), "peer": lookup, "floor": batch.long}
    times = race({name: synchronised(call) for name, call in calls.items()}, rounds=30)

    work = f"{convention}, {tuple(batch.shape)} to int64, on {torch.cuda.get_device_name()}"
    yield Comparison(
        work=work,
        our_time=times["ours"],
        peer="a checked lut[x.long()]",
        peer_time=times["peer"],
        needed_speedup=NEEDED_SPEEDUP,
    )
    yield Comparison(
        work=f"{work}, against the floor",
        our_time=times["ours"],
        peer="x.long()",
        peer_time=times["floor"],
        needed_speedup=1 / MOST_TIME_OVER_FLOOR,
    )


def synchronised(function):
    """A call on CUDA returns before its kernel has run, so the timing must wait for the device."""

    def call_and_wait():
        out = function()
        torch.cuda.synchronize()
        return out

    return call_and_wait
