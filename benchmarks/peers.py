"""The lines that people write in place of our transforms. None of them checks its input.

Each public function returns such lines as a dict, from the name in the tables to a function of the label.
Where it helps, a line tests ``x.flags.fnc``, which says that the array is in Fortran order and not in C order.
"""

import cv2
import fastremap
import numpy as np
from skimage.util import map_array

cv2.setNumThreads(1)

LARGEST_TABLE = 2**16  # For keys beyond this, no dense lookup table is tried.


def remapping(mapping, source_dtype, target_dtype):
    """The usual ways to apply a mapping, as far as they suit its keys."""
    keys = np.array(list(mapping), source_dtype)
    values = np.array(list(mapping.values()), target_dtype)
    peers = {}
    if keys.dtype.kind != "f":
        peers["map_array"] = lambda x: map_array(x, keys, values)
        peers["fastremap"] = lambda x: fastremap.remap(x, mapping).astype(target_dtype, copy=False)
    if keys.max() < LARGEST_TABLE:
        peers.update(_table_lookups(keys, values))
    changes = [(key, value) for key, value in mapping.items() if key != value]
    if len(changes) == 1:
        old, new = changes[0]
        peers["y[x == a] = b"] = _assignment(old, new, target_dtype)
    return peers


def _table_lookups(keys, values):
    table = np.zeros(max(256, int(keys.max()) + 1), values.dtype)
    table[keys.astype(int)] = values
    is_float = keys.dtype.kind == "f"

    def as_index(x):
        if is_float:
            return x.astype(np.uint8)
        return x

    def take(x):
        if x.flags.fnc:
            return table.take(as_index(x).T).T
        return table.take(as_index(x))

    peers = {"lut[x]": lambda x: table[as_index(x)], "take": take}
    index_is_a_byte = is_float or keys.itemsize == 1
    if index_is_a_byte and len(table) == 256:
        byte_table = table.astype(np.uint8)
        peers["cv2.LUT"] = lambda x: _cv2_lut(as_index(x), byte_table).astype(values.dtype, copy=False)
    return peers


def _cv2_lut(x, table):
    """OpenCV wants a 2D array in C order."""
    if x.flags.fnc:
        return _cv2_lut(x.T, table).T
    if x.flags.c_contiguous:
        rows = x.reshape(-1, x.shape[-1])
    else:
        rows = x.reshape(len(x), -1)
    return cv2.LUT(rows, table).reshape(x.shape)


def _assignment(old, new, target_dtype):
    def assign(x):
        y = x.astype(np.uint8)
        y[y == old] = new
        return y.astype(target_dtype, copy=False)

    return assign


def decoding_colors(index_by_color, prepare):
    """Pack each pixel into one number, and look that up in a table of all colours. ``prepare`` runs first."""
    table = np.zeros(2**24, np.uint8)
    for color, index in index_by_color.items():
        table[int.from_bytes(bytes(color), "little")] = index

    def with_cv2(x):
        packed = cv2.cvtColor(prepare(x).reshape(-1, x.shape[-2], 3), cv2.COLOR_RGB2RGBA).view(np.uint32)
        return table.take(packed & 0xFFFFFF).reshape(x.shape[:-1])

    def with_numpy(x):
        x = prepare(x)
        return table[x[..., 0] | x[..., 1].astype(np.uint32) << 8 | x[..., 2].astype(np.uint32) << 16]

    return {"cv2 and a table": with_cv2, "a table": with_numpy}


def coloring(palette):
    """From class indices to RGB."""
    color_map = np.resize(palette, (256, 1, 3))
    return {
        "take": lambda x: palette.take(x, axis=0),
        "cv2.applyColorMap": lambda x: cv2.applyColorMap(x.reshape(len(x), -1), color_map).reshape(*x.shape, 3),
    }


def one_hot(classes):
    indices = np.arange(classes, dtype=np.uint8)
    return {
        "x == arange": lambda x: (x == indices.reshape(-1, *[1] * x.ndim)).view(np.uint8),
        "stack": _stacking([lambda x, index=index: x == index for index in range(classes)]),
    }


def to_brats_regions():
    """Tumour core, whole tumour and enhancing tumour, from BraTS 2021's values."""
    return {"stack": _stacking([lambda x: (x == 1) | (x == 4), lambda x: x > 0, lambda x: x == 4])}


def _stacking(tests):
    """A channel for each test. A volume in Fortran order is transposed there and back, so that it is read in order."""

    def stack(x):
        if x.flags.fnc:
            return np.stack([test(x.T) for test in tests]).view(np.uint8).transpose(0, *range(x.ndim, 0, -1))
        return np.stack([test(x) for test in tests]).view(np.uint8)

    return stack


def from_brats_regions():
    def paint(x):
        y = np.zeros_like(x[0])
        for channel, value in ((1, 2), (0, 1), (2, 4)):
            y[x[channel].view(bool)] = value
        return y

    return {"y[mask] = v": paint}
