"""Each work on each shape of mask, as NumPy arrays in a warm process."""

import numpy as np

from benchmarks.masks import CROP, SHAPES
from benchmarks.results import Comparison
from benchmarks.timing import each_with_argument, race, with_argument
from benchmarks.works import all_works

IDENTITY_TABLE = np.arange(256, dtype=np.uint8)


def run():
    works = all_works()
    for column, make_regions in SHAPES.items():
        regions = make_regions()
        for name, work in works.items():
            yield compare(name, work, column, regions)


def compare(name, work, column, regions):
    label = work.label(regions)
    if column == "crop":
        label = cropped(label, work)
    out = work.chain(label)  # This also compiles the kernel.
    peers = each_with_argument(work.peers, label)
    for peer_name, peer in peers.items():
        assert np.array_equal(peer(), out), f"{peer_name} disagrees on {name}, {column}"

    if column == "64x64":  # So small a mask shows the cost of a call, so every work has the same simple peer.
        indices = (regions % 4).astype(np.uint8)
        peers = {"lut[x] and max": lambda: IDENTITY_TABLE[indices].max()}
    times = race({"ours": with_argument(work.chain, label), "floor": floor_of(label, out), **peers})
    return Comparison.against_fastest(times, work=name, column=column, needed_speedup=needed_speedup(name, column))


def cropped(label, work):
    if work.channels_first:
        return label[(slice(None), *CROP)]
    return label[CROP]


def floor_of(label, out):
    """The least that any way to do the work must do: a cast, or if channels come or go, a copy of the larger side."""
    if out.size == label.size:
        return lambda: label.astype(out.dtype)
    if out.size < label.size and out.nbytes < label.nbytes:
        return lambda: label.copy("K")
    return lambda: out.copy("K")


def needed_speedup(name, column):
    """The targets that docs/benchmarks.md lists."""
    if column == "64x64":
        return 1
    if name == "AssertLabelRange":
        return 0.95
    if column == "noise":
        return 0.8
    if column in ("street", "BraTS"):
        return 3
    return 2
