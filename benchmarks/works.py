"""The works that are timed: every transform, and a convention of each kind."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import remaplabels as rl
from benchmarks import peers

IGNORE = 255
BRATS_VALUES = np.array([0, 1, 2, 4], np.uint8)
# For each of those values, whether it is in the tumour core, the whole tumour and the enhancing tumour.
BRATS_REGIONS = np.array([[0, 0, 0], [1, 1, 0], [0, 1, 0], [1, 1, 1]], np.uint8)
BLACK_AND_WHITE = np.array([[0, 0, 0], [255, 255, 255]], np.uint8)


@dataclass(kw_only=True)
class Work:
    """One of our chains, the labels that it takes, and the lines that people would use in its place."""

    chain: Callable
    stored: np.ndarray  # the value, or the row of channels, that each region of a mask is painted with
    peers: dict[str, Callable]
    channels_first: bool = False

    @property
    def has_channels(self):
        return self.stored.ndim == 2

    def label(self, regions):
        """Paint an array of region numbers with this work's values, in the memory order that a loader would give."""
        has_channels_last = self.has_channels and not self.channels_first
        if has_channels_last or not regions.flags.fnc:
            return self._paint(regions)

        # The regions are in Fortran order. Painting their transpose and turning it back keeps that order.
        transposed = self._paint(regions.T)
        if self.channels_first:
            return transposed.transpose(0, *range(regions.ndim, 0, -1))
        return transposed.T

    def _paint(self, regions):
        """If there are more regions than values, the values are used again."""
        table = self.stored[np.arange(int(regions.max()) + 1) % len(self.stored)]
        if self.channels_first:
            return np.stack([channel[regions] for channel in table.T])
        return table[regions]


def _train_id(label):
    if label.train_id is None:
        return IGNORE
    return label.train_id


def train_ids(convention_name):
    """The mapping that the convention's ``to_train`` applies, as a dict for the peers."""
    labels = rl.get_convention(convention_name).by_value
    return {value: _train_id(label) for value, label in labels.items()}


def to_train(convention_name, source_dtype, target_dtype):
    """The work of decoding a convention that stores one value for each pixel."""
    convention = rl.get_convention(convention_name)
    return Work(
        chain=convention.to_train(target_dtype),
        stored=np.array([label.value for label in convention.labels], source_dtype),
        peers=peers.remapping(train_ids(convention_name), source_dtype, target_dtype),
    )


def colors_to_train(convention_name, prepare=lambda x: x):
    """The work of decoding a convention of colours. The peers call ``prepare`` on the label first."""
    convention = rl.get_convention(convention_name)
    index_by_color = {label.color: _train_id(label) for label in convention.labels}
    return Work(
        chain=convention.to_train("uint8"),
        stored=np.array([label.color for label in convention.labels], np.uint8),
        peers=peers.decoding_colors(index_by_color, prepare),
    )


def _sparse_ids(count):
    ids = np.unique(np.random.default_rng(0).integers(0, 2**62, count))
    mapping = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    return Work(
        chain=rl.RemapLabels(mapping),
        stored=np.random.default_rng(0).permutation(ids),
        peers={**peers.remapping(mapping, "int64", "int64"), "searchsorted": lambda x: np.searchsorted(ids, x)},
    )


def _semantic_kitti():
    """Its classes are in the low 16 bits, and an instance number is in the high 16."""
    work = to_train("semantic_kitti", "uint32", "uint8")
    instance = 7

    def on_low_bits(peer):
        return lambda x: peer(x & 0xFFFF)

    return Work(
        chain=work.chain,
        stored=work.stored | (instance << 16),
        peers={name: on_low_bits(peer) for name, peer in work.peers.items()},
    )


def _synthia():
    """Its classes are in the first of three channels."""
    work = to_train("synthia", "uint16", "uint8")

    def on_first_channel(peer):
        return lambda x: peer(x[..., 0])

    return Work(
        chain=work.chain,
        stored=np.stack([work.stored] * 3, axis=1),
        peers={name: on_first_channel(work.peers[name]) for name in ("lut[x]", "take")},
    )


def all_works():
    """Each work by the name of its row in the tables."""
    return {**_works_of_transforms(), **_works_of_conventions()}


def _works_of_transforms():
    four_classes = np.arange(4, dtype=np.uint8)
    palette = np.array([label.color for label in rl.get_convention("bdd100k").labels[:19]], np.uint8)
    return {
        "RemapLabels({4: 3})": Work(
            chain=rl.RemapLabels({4: 3}),
            stored=BRATS_VALUES,
            peers=peers.remapping(train_ids("brats2021"), np.uint8, np.uint8),
        ),
        "RemapLabels, 1,000 sparse int64 ids": _sparse_ids(1000),
        "RemapLabels, a million sparse int64 ids": _sparse_ids(10**6),
        "AssertLabelRange": Work(
            chain=rl.AssertLabelRange(4), stored=four_classes, peers={"x.max()": lambda x: x if x.max() < 4 else None}
        ),
        "CastLabelDtype, uint8 to int64": Work(
            chain=rl.CastLabelDtype(), stored=four_classes, peers={"astype": lambda x: x.astype(np.int64)}
        ),
        "CastLabelDtype, float32 to uint8": Work(
            chain=rl.CastLabelDtype(np.uint8),
            stored=four_classes.astype(np.float32),
            peers={"astype": lambda x: x.astype(np.uint8)},
        ),
        "BinarizeLabels": Work(
            chain=rl.BinarizeLabels(2), stored=four_classes, peers={"x >= t": lambda x: (x >= 2).view(np.uint8)}
        ),
        "SqueezeLabelChannel, RGB": Work(
            chain=rl.SqueezeLabelChannel(),
            stored=BLACK_AND_WHITE,
            peers={"x[..., 0].copy()": lambda x: x[..., 0].copy()},
        ),
        "OneHotLabels, 4 classes": Work(chain=rl.OneHotLabels(4), stored=four_classes, peers=peers.one_hot(4)),
        "ClassIndexToRGB": Work(
            chain=rl.ClassIndexToRGB(palette),
            stored=np.arange(len(palette), dtype=np.uint8),
            peers=peers.coloring(palette),
        ),
    }


def _works_of_conventions():
    brats = rl.get_convention("brats2021")
    return {
        "brats2021 to_regions": Work(chain=brats.to_regions(), stored=BRATS_VALUES, peers=peers.to_brats_regions()),
        "brats2021 from_regions": Work(
            chain=brats.from_regions(), stored=BRATS_REGIONS, peers=peers.from_brats_regions(), channels_first=True
        ),
        "brats2021, uint8 to int64": to_train("brats2021", "uint8", "int64"),
        "brats2021, float32 to uint8": to_train("brats2021", "float32", "uint8"),
        "brats2021, float32 to int64": to_train("brats2021", "float32", "int64"),
        "cityscapes, uint8 to uint8": to_train("cityscapes", "uint8", "uint8"),
        "cityscapes, uint8 to int64": to_train("cityscapes", "uint8", "int64"),
        "chaos_mr (ranges)": to_train("chaos_mr", "uint8", "uint8"),
        "mmwhs (16 bits)": to_train("mmwhs", "int16", "uint8"),
        "semantic_kitti (bit mask)": _semantic_kitti(),
        "synthia (one channel)": _synthia(),
        "cityscapes_color (colours)": colors_to_train("cityscapes_color"),
        "deepglobe (inexact colours)": colors_to_train(
            "deepglobe", prepare=lambda x: (x >= 128).view(np.uint8) * np.uint8(255)
        ),
        "binary255, RGB to int64": Work(
            chain=rl.get_convention("binary255").to_train(),
            stored=BLACK_AND_WHITE,
            peers={"x[..., 0] > 0": lambda x: (x[..., 0] > 0).astype(np.int64)},
        ),
    }
