"""A label space's chains and targets, beside the lines that people write by hand."""

from typing import NamedTuple

import numpy as np
import torch

import remaplabels as rl
from benchmarks import peers
from benchmarks.masks import REAL_DATA, body, cells, full_size
from benchmarks.results import Comparison
from benchmarks.timing import each_with_argument, race, with_argument


class Batch(NamedTuple):
    """A batch of ids, in the space of some datasets."""

    datasets: list[str]
    shape: tuple[int, ...]


BATCHES = {
    "4 classes, 16x256x256": Batch(["lits", "msd_task09_spleen"], (16, 256, 256)),
    "17 classes, 2x96x96x96": Batch(["btcv", "lits", "kits23"], (2, 96, 96, 96)),
    "65 classes, 2x512x512": Batch(["cityscapes", "mapillary_vistas_v1_2"], (2, 512, 512)),
    "118 classes, 2x64x64x64": Batch(["totalsegmentator_v2", "btcv"], (2, 64, 64, 64)),
}


def encoding():
    """From a dataset's stored values to the space's ids."""
    organs = rl.LabelSpace(["amos", "kits19", "lits"])
    streets = rl.LabelSpace(["cityscapes", "mapillary_vistas_v1_2"])
    yield from compare_encoding(organs, "amos", abdomen("amos/amos_0013.nii.gz", classes=16))
    yield from compare_encoding(organs, "kits19", abdomen("kits/kits19_case_00061_segmentation.nii.gz", classes=3))
    yield from compare_encoding(streets, "cityscapes", full_size("street"))


def abdomen(real_file, *, classes):
    """The real label if this machine has it, and else a generated one with as many classes."""
    if REAL_DATA:
        return np.asarray(rl.read_labels(REAL_DATA / real_file))
    return np.asfortranarray(body()[..., :100] % classes)


def compare_encoding(space, dataset, label):
    for dtype in "uint8", "int64":
        chain = space.encode(dataset, dtype)
        mapping = {value: int(chain(value)) for value in space.datasets[dataset].by_value}
        lines = each_with_argument(peers.remapping(mapping, label.dtype, dtype), label)
        out = chain(label)
        for name, line in lines.items():
            assert np.array_equal(line(), out), f"{name} disagrees on {dataset}"
        times = race({"ours": with_argument(chain, label), "floor": with_argument(label.astype, dtype), **lines})
        yield Comparison.against_fastest(times, work=f"encode {dataset}", column=f"to {dtype}", needed_speedup=3)


def targets():
    """From a batch of ids to the soft and the binary targets."""
    torch.set_num_threads(1)
    for work, batch in BATCHES.items():
        space = rl.LabelSpace(batch.datasets)
        ids = torch.from_numpy(cells(batch.shape, 300).astype(np.int64) % len(space.sets))
        samples, *spatial_shape = batch.shape
        logits = torch.randn(samples, space.num_classes, *spatial_shape)
        for column, lines in {"soft": soft_lines(space, ids, logits), "binary": binary_lines(space, ids)}.items():
            assert_all_agree(lines)
            yield Comparison.against_fastest(race(lines, patience=2), work=work, column=column, needed_speedup=1)


def soft_lines(space, ids, logits):
    sets = torch.from_numpy(space.sets)
    bias = sets.float().log()
    return {
        "ours": lambda: space.soft_targets(ids, logits),
        "masked_fill": lambda: logits.masked_fill(~sets[ids].movedim(-1, 1), -torch.inf).softmax(1),
        "where": lambda: torch.where(sets[ids].movedim(-1, 1), logits, -torch.inf).softmax(1),
        "a bias": lambda: (logits + bias[ids].movedim(-1, 1)).softmax(1),
    }


def binary_lines(space, ids):
    """Each line gives two tensors: the target, and where it is valid."""
    sets = torch.from_numpy(space.sets)
    is_the_only_class = sets & (sets.sum(1, keepdim=True) == 1)
    is_valid = is_the_only_class | ~sets
    bool_tables = is_the_only_class, is_valid
    float_tables = [table.float() for table in bool_tables]
    return {
        "ours": lambda: space.binary_targets(ids),
        "float tables": lambda: [table[ids].movedim(-1, 1) for table in float_tables],
        "bool tables, then float()": lambda: [table[ids].movedim(-1, 1).float() for table in bool_tables],
    }


def assert_all_agree(lines):
    expected = lines["ours"]()
    for line in lines.values():
        torch.testing.assert_close(line(), expected)
