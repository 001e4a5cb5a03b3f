"""Folders of generated masks with known true labels, and the ways in which real ones get damaged."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import remaplabels as rl

SIDE = 48
CELLS_A_SIDE = 5  # each rectangle lies in a cell of its own
CELL = 9
MARGIN = 2


class Truth(NamedTuple):
    num_classes: int
    ignore: int | None
    masks: dict[str, np.ndarray]


def true_masks(rng, num_classes, ignore=None, files=8):
    """Rectangles on a background. The first masks hold every class, and the later ones only some."""
    masks = {}
    for number in range(files):
        classes = list(range(1, num_classes))
        if number > 1:
            classes = rng.permutation(classes)[: rng.integers(1, num_classes)].tolist()
        mask = np.zeros((SIDE, SIDE), np.int16)
        cells = rng.permutation(CELLS_A_SIDE**2)
        values = list(classes)
        if ignore is not None:
            values.append(ignore)
        for value, cell in zip(values, cells, strict=False):
            row, column = divmod(cell, CELLS_A_SIDE)
            top = MARGIN + CELL * row
            left = MARGIN + CELL * column
            height = rng.integers(5, 8)
            width = rng.integers(5, 8)
            mask[top : top + height, left : left + width] = value
        masks[f"case_{number}"] = mask
    return Truth(num_classes, ignore, masks)


def save(folder, name, stored):
    """Bytes as they are, a PIL image as JPEG, and an array as PNG where that holds it, or else as NPY."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    if isinstance(stored, bytes):
        Path(folder, f"{name}.png").write_bytes(stored)
    elif isinstance(stored, Image.Image):
        stored.save(Path(folder, f"{name}.jpg"), quality=90)
    elif stored.dtype.kind == "f" or stored.min() < 0 or stored.max() > 255:
        np.save(Path(folder, f"{name}.npy"), stored)
    else:
        Image.fromarray(stored.astype(np.uint8)).save(Path(folder, f"{name}.png"))


def load(path):
    if path.suffix == ".npy":
        return np.load(path)
    return np.asarray(Image.open(path))


def on_classes(change):
    """The damage that applies ``change(mask, num_classes)`` to all but the ignored pixels."""
    return lambda mask, truth: np.where(mask == truth.ignore, mask, change(mask, truth.num_classes))


def with_strays(mask, truth):
    mask = mask.copy()
    mask[0, :3] = truth.num_classes
    return mask


def with_alpha(mask, truth):
    return np.stack([mask, mask, mask, np.where(mask == 0, 0, 255)], axis=-1)


def stretched(mask, truth):
    return np.rint(mask * (255 / mask.max())).astype(np.uint8)


def resized(mask, truth):
    larger = Image.fromarray(mask.astype(np.float32)).resize((SIDE + 13, SIDE + 13), Image.BILINEAR)
    return np.asarray(larger)


class Damage(NamedTuple):
    apply: Callable  # from a mask and its truth to what is stored
    suits: Callable = lambda truth: True  # whether it can happen to such a dataset
    everywhere: bool = False  # whether it is only ever done to a whole dataset


def holds_bytes(truth):
    return truth.ignore in (None, 255)


def is_binary(truth):
    return truth.num_classes == 2 and truth.ignore is None


MENDABLE = {
    "white": Damage(on_classes(lambda mask, count: mask * 255), is_binary),
    "jpeg": Damage(lambda mask, truth: Image.fromarray((mask * 255).astype(np.uint8)), is_binary),
    "greys": Damage(
        on_classes(lambda mask, count: np.rint(mask * (255 / (count - 1))).astype(int)),
        lambda truth: 2 < truth.num_classes <= 8 and truth.ignore is None,
        everywhere=True,
    ),
    "times 30": Damage(
        on_classes(lambda mask, count: mask * 30), lambda truth: truth.num_classes <= 8, everywhere=True
    ),
    "from one": Damage(on_classes(lambda mask, count: mask + 1), everywhere=True),
    "older edition": Damage(
        on_classes(lambda mask, count: np.where(mask == 3, 4, mask)),
        lambda truth: truth.num_classes == 4,
        everywhere=True,
    ),
    "three channels": Damage(lambda mask, truth: np.stack([mask] * 3, axis=-1), holds_bytes),
    "transparent": Damage(with_alpha, holds_bytes),
    "nearly whole": Damage(lambda mask, truth: np.where(mask > 0, mask - 0.012, mask).astype(np.float32)),
    "wrapped": Damage(lambda mask, truth: (mask % 256).astype(np.float32), lambda truth: truth.ignore == -100),
}
BEYOND_MENDING = {
    "strays": Damage(with_strays),
    "stretched": Damage(stretched, lambda truth: truth.num_classes > 4 and truth.ignore is None, everywhere=True),
    "divided": Damage(lambda mask, truth: (mask / 255).astype(np.float32)),
    "resized": Damage(resized),
    "cut short": Damage(lambda mask, truth: b"\x89PNG\r\n\x1a\n"),
    "noise": Damage(lambda mask, truth: np.random.default_rng(0).integers(0, 256, mask.shape)),
}
DAMAGES = MENDABLE | BEYOND_MENDING


def check(folder, truth):
    return rl.audit(folder, num_classes=truth.num_classes, ignore_index=truth.ignore, workers=1)
