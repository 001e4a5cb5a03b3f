"""Every transform and a convention of each kind, beside what people would use in its place."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import fastremap
import numpy as np
from skimage.util import map_array

import remaplabels as rl

cv2.setNumThreads(1)


@dataclass
class Work:
    chain: Callable
    stored: np.ndarray  # the value, or row of channels, for each region of a mask
    peers: dict[str, Callable]
    planar: bool = False  # the channels go first

    def label(self, regions):
        """The label, laid out as a loader would give it."""
        if regions.flags.fnc and (self.stored.ndim == 1 or self.planar):
            return self._paint(regions.T).transpose(*[0] * self.planar, *range(-1, -regions.ndim - 1, -1))
        return self._paint(regions)

    def _paint(self, regions):
        table = self.stored[np.arange(int(regions.max()) + 1) % len(self.stored)]
        return np.stack([column[regions] for column in table.T]) if self.planar else table[regions]


def cv2_lut(x, table):
    if x.flags.fnc:
        return cv2_lut(x.T, table).T
    return cv2.LUT(x.reshape(-1, x.shape[-1]) if x.flags.c_contiguous else x.reshape(len(x), -1), table).reshape(
        x.shape
    )


def remaps(mapping, source, target):
    """The usual unchecked ways to apply a mapping."""
    keys, values = np.array(list(mapping), source), np.array(list(mapping.values()), target)
    peers = {}
    if keys.dtype.kind != "f":
        peers["map_array"] = lambda x: map_array(x, keys, values)
        peers["fastremap"] = lambda x: fastremap.remap(x, mapping).astype(target, copy=False)
    if keys.max() < 2**16:
        table = np.zeros(max(256, int(keys.max()) + 1), target)
        table[keys.astype(int)] = values
        index = (lambda x: x.astype(np.uint8)) if keys.dtype.kind == "f" else (lambda x: x)
        peers["lut[x]"] = lambda x: table[index(x)]
        peers["take"] = lambda x: table.take(index(x).T).T if x.flags.fnc else table.take(index(x))
        if len(table) == 256 and (keys.itemsize == 1 or keys.dtype.kind == "f"):
            narrow = table.astype(np.uint8)
            peers["cv2.LUT"] = lambda x: cv2_lut(index(x), narrow).astype(target, copy=False)
    if len(changed := {key: value for key, value in mapping.items() if key != value}) == 1:

        def assign(x):
            y = x.astype(np.uint8)
            y[y == next(iter(changed))] = next(iter(changed.values()))
            return y.astype(target, copy=False)

        peers["y[x == a] = b"] = assign
    return peers


def train_ids(name):
    labels = rl.get_convention(name).by_value
    return {value: 255 if label.train_id is None else label.train_id for value, label in labels.items()}


def convention(name, source, target):
    chain, mapping = rl.get_convention(name).to_train(target), train_ids(name)
    stored = np.array([label.value for label in rl.get_convention(name).labels], source)
    return Work(chain, stored, remaps(mapping, source, target))


def colors(name, prepare=lambda x: x):
    labels = rl.get_convention(name).labels
    table = np.zeros(2**24, np.uint8)
    for label in labels:
        table[int.from_bytes(bytes(label.color), "little")] = 255 if label.train_id is None else label.train_id

    def with_cv2(x):
        packed = cv2.cvtColor(prepare(x).reshape(-1, x.shape[-2], 3), cv2.COLOR_RGB2RGBA).view(np.uint32)
        return table.take(packed & 0xFFFFFF).reshape(x.shape[:-1])

    def with_numpy(x):
        x = prepare(x)
        return table[x[..., 0] | x[..., 1].astype(np.uint32) << 8 | x[..., 2].astype(np.uint32) << 16]

    stored = np.array([label.color for label in labels], np.uint8)
    return Work(rl.get_convention(name).to_train("uint8"), stored, {"cv2 and a table": with_cv2, "a table": with_numpy})


def sparse(count):
    ids = np.unique(np.random.default_rng(0).integers(0, 2**62, count))
    mapping = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    peers = {**remaps(mapping, "int64", "int64"), "searchsorted": lambda x: np.searchsorted(ids, x)}
    return Work(rl.RemapLabels(mapping), np.random.default_rng(0).permutation(ids), peers)


def all_works():
    u8 = np.uint8
    brats, four, grey = np.array([0, 1, 2, 4], u8), np.arange(4, dtype=u8), np.array([[0] * 3, [255] * 3], u8)
    palette = np.array([label.color for label in rl.get_convention("bdd100k").labels[:19]], u8)
    padded = np.resize(palette, (256, 1, 3))
    in_region = np.array([[0, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0], [1, 1, 1]], u8)
    kitti, synthia = convention("semantic_kitti", "uint32", "uint8"), convention("synthia", "uint16", "uint8")

    def paint(x):
        y = np.zeros_like(x[0])
        for channel, value in ((1, 2), (0, 1), (2, 4)):
            y[x[channel].view(bool)] = value
        return y

    def planes(x, *tests):
        return np.stack([test(x.T) for test in tests], 0).view(u8).transpose(0, *range(x.ndim, 0, -1))

    def stacked(*tests):
        return lambda x: planes(x, *tests) if x.flags.fnc else np.stack([test(x) for test in tests]).view(u8)

    return {
        "RemapLabels({4: 3})": Work(rl.RemapLabels({4: 3}), brats, remaps(train_ids("brats2021"), u8, u8)),
        "RemapLabels, 1,000 sparse int64 ids": sparse(1000),
        "RemapLabels, a million sparse int64 ids": sparse(10**6),
        "AssertLabelRange": Work(rl.AssertLabelRange(4), four, {"x.max()": lambda x: x if x.max() < 4 else None}),
        "CastLabelDtype, uint8 to int64": Work(rl.CastLabelDtype(), four, {"astype": lambda x: x.astype(np.int64)}),
        "CastLabelDtype, float32 to uint8": Work(
            rl.CastLabelDtype(u8), four.astype(np.float32), {"astype": lambda x: x.astype(u8)}
        ),
        "BinarizeLabels": Work(rl.BinarizeLabels(2), four, {"x >= t": lambda x: (x >= 2).view(u8)}),
        "SqueezeLabelChannel, RGB": Work(
            rl.SqueezeLabelChannel(), grey, {"x[..., 0].copy()": lambda x: x[..., 0].copy()}
        ),
        "OneHotLabels, 4 classes": Work(
            rl.OneHotLabels(4),
            four,
            {
                "x == arange": lambda x: (x == four.reshape(-1, *[1] * x.ndim)).view(u8),
                "stack": stacked(*[lambda x, k=k: x == k for k in range(4)]),
            },
        ),
        "ClassIndexToRGB": Work(
            rl.ClassIndexToRGB(palette),
            np.arange(19, dtype=u8),
            {
                "take": lambda x: palette.take(x, axis=0),
                "cv2.applyColorMap": lambda x: cv2.applyColorMap(x.reshape(len(x), -1), padded).reshape(*x.shape, 3),
            },
        ),
        "brats2021 to_regions": Work(
            rl.get_convention("brats2021").to_regions(),
            brats,
            {"stack": stacked(lambda x: (x == 1) | (x == 4), lambda x: x > 0, lambda x: x == 4)},
        ),
        "brats2021 from_regions": Work(
            rl.get_convention("brats2021").from_regions(), in_region[brats], {"y[mask] = v": paint}, planar=True
        ),
        "brats2021, uint8 to int64": convention("brats2021", "uint8", "int64"),
        "brats2021, float32 to uint8": convention("brats2021", "float32", "uint8"),
        "brats2021, float32 to int64": convention("brats2021", "float32", "int64"),
        "cityscapes, uint8 to uint8": convention("cityscapes", "uint8", "uint8"),
        "cityscapes, uint8 to int64": convention("cityscapes", "uint8", "int64"),
        "chaos_mr (ranges)": convention("chaos_mr", "uint8", "uint8"),
        "mmwhs (16 bits)": convention("mmwhs", "int16", "uint8"),
        "semantic_kitti (bit mask)": Work(
            kitti.chain, kitti.stored | 7 << 16, {k: lambda x, f=f: f(x & 0xFFFF) for k, f in kitti.peers.items()}
        ),
        "synthia (one channel)": Work(
            synthia.chain,
            np.stack([synthia.stored] * 3, 1),
            {name: lambda x, f=synthia.peers[name]: f(x[..., 0]) for name in ("lut[x]", "take")},
        ),
        "cityscapes_color (colours)": colors("cityscapes_color"),
        "deepglobe (inexact colours)": colors("deepglobe", lambda x: (x >= 128).view(u8) * u8(255)),
        "binary255, RGB to int64": Work(
            rl.get_convention("binary255").to_train(),
            grey,
            {"x[..., 0] > 0": lambda x: (x[..., 0] > 0).astype(np.int64)},
        ),
    }
