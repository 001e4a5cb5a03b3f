"""A label space's chains and targets, beside the lines that people write by hand."""

import numpy as np
import torch

import remaplabels as rl
from benchmarks.masks import REAL, body, cells, full_size
from benchmarks.timing import Result, race
from benchmarks.works import remaps

BATCHES = {  # the datasets of a space, and the shape of a batch of its ids
    "4 classes, 16x256x256": (["lits", "msd_task09_spleen"], (16, 256, 256)),
    "17 classes, 2x96x96x96": (["btcv", "lits", "kits23"], (2, 96, 96, 96)),
    "65 classes, 2x512x512": (["cityscapes", "mapillary_vistas_v1_2"], (2, 512, 512)),
    "118 classes, 2x64x64x64": (["totalsegmentator_v2", "btcv"], (2, 64, 64, 64)),
}


def abdomen(path, classes):
    """A real label where there is one, and else a generated one."""
    if REAL:
        return np.asarray(rl.read_labels(REAL / path))
    return np.asfortranarray(body()[..., :100] % classes)


def encoding():
    organs = rl.LabelSpace(["amos", "kits19", "lits"])
    streets = rl.LabelSpace(["cityscapes", "mapillary_vistas_v1_2"])
    labels = [
        (organs, "amos", abdomen("amos/amos_0013.nii.gz", 16)),
        (organs, "kits19", abdomen("kits/kits19_case_00061_segmentation.nii.gz", 3)),
        (streets, "cityscapes", full_size("street")),
    ]
    for space, dataset, label in labels:
        for dtype in "uint8", "int64":
            chain = space.encode(dataset, dtype)
            mapping = {value: int(chain(value)) for value in space.datasets[dataset].by_value}
            peers = {name: lambda f=f, x=label: f(x) for name, f in remaps(mapping, label.dtype, dtype).items()}
            out = chain(label)
            for name, peer in peers.items():
                assert np.array_equal(peer(), out), f"{name} disagrees on {dataset}"
            times = race(
                {"ours": lambda f=chain, x=label: f(x), "floor": lambda x=label, d=dtype: x.astype(d), **peers}
            )
            ours, floor = times.pop("ours"), times.pop("floor")
            fastest = min(times, key=times.get)
            yield Result(f"encode {dataset}", f"to {dtype}", ours, fastest, times[fastest], floor, needs=3)


def soft_lines(space, ids, logits):
    sets = torch.from_numpy(space.sets)
    bias = sets.float().log()
    return {
        "ours": lambda: [space.soft_targets(ids, logits)],
        "masked_fill": lambda: [logits.masked_fill(~sets[ids].movedim(-1, 1), -torch.inf).softmax(1)],
        "where": lambda: [torch.where(sets[ids].movedim(-1, 1), logits, -torch.inf).softmax(1)],
        "a bias": lambda: [(logits + bias[ids].movedim(-1, 1)).softmax(1)],
    }


def binary_lines(space, ids):
    sets = torch.from_numpy(space.sets)
    alone = sets & (sets.sum(1, keepdim=True) == 1)
    tables = alone, alone | ~sets
    floats = [table.float() for table in tables]
    return {
        "ours": lambda: space.binary_targets(ids),
        "float tables": lambda: [table[ids].movedim(-1, 1) for table in floats],
        "bool tables, then float()": lambda: [table[ids].movedim(-1, 1).float() for table in tables],
    }


def targets():
    torch.set_num_threads(1)
    for work, (datasets, shape) in BATCHES.items():
        space = rl.LabelSpace(datasets)
        ids = torch.from_numpy(cells(shape, 300).astype(np.int64) % len(space.sets))
        logits = torch.randn(shape[0], space.num_classes, *shape[1:])
        for column, lines in ("soft", soft_lines(space, ids, logits)), ("binary", binary_lines(space, ids)):
            expected = lines["ours"]()
            for line in lines.values():
                torch.testing.assert_close(list(line()), list(expected))
            del expected
            times = race(lines, patience=2)
            ours = times.pop("ours")
            fastest = min(times, key=times.get)
            yield Result(work, column, ours, fastest, times[fastest], needs=1)
