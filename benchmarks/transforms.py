"""Each work on each shape of mask, as NumPy arrays, with the peers' outputs compared to ours."""

import numpy as np

from benchmarks.masks import CROP, SHAPES
from benchmarks.timing import Result, race
from benchmarks.works import all_works

TABLE = np.arange(256, dtype=np.uint8)


def floor_of(label, out):
    """A cast of the input; a copy of it where channels are read; that cast for each channel that is written."""
    if out.size < label.size:
        return lambda: label.copy("K") if label.nbytes > out.nbytes else out.copy("K")
    if out.size > label.size:
        return lambda: out.copy("K")
    return lambda: label.astype(out.dtype)


def target_for(work, column):
    if column == "64x64":
        return 1
    if work == "AssertLabelRange":
        return 0.95
    if column == "noise":
        return 0.8
    if column in ("street", "BraTS"):
        return 3
    return 2


def run(only=""):
    works = all_works()
    for column, make in SHAPES.items():
        regions = make()
        for name, work in works.items():
            if not all(word in f"{name} {column}|" for word in only.split("+")):
                continue
            label = work.label(regions)
            if column == "crop":
                label = label[(*[slice(None)] * work.planar, *CROP)]
            out = work.chain(label)  # which also compiles
            peers = {peer: lambda f=function, x=label: f(x) for peer, function in work.peers.items()}
            for peer, function in peers.items():
                assert np.array_equal(function(), out), f"{peer} disagrees on {name}, {column}"
            needs = target_for(name, column)
            if column == "64x64":
                indices = (regions % 4).astype(np.uint8)
                peers = {"lut[x] and max": lambda x=indices: TABLE[x].max()}
            times = race({"ours": lambda f=work.chain, x=label: f(x), "floor": floor_of(label, out), **peers})
            ours, floor = times.pop("ours"), times.pop("floor")
            fastest = min(times, key=times.get)
            yield Result(name, column, ours, fastest, times[fastest], floor, needs)
