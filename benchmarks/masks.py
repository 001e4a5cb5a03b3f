"""The shapes of the labels that are timed. Each is an array of region numbers, which a work turns into its values."""

import functools
import os
from pathlib import Path

import numpy as np
from scipy import ndimage

import remaplabels as rl
from remaplabels.synthetic import brain, smooth_noise

REAL = Path(os.environ["REMAPLABELS_REAL_DATA"]) if os.environ.get("REMAPLABELS_REAL_DATA") else None
REAL_FILES = {
    "brats": "upenn-gbm/UPENN-GBM-00003_11_segm.nii.gz",
    "street": "cityscapes/aachen_000001_000019_gtFine_labelIds.png",
}


def cells(shape, count, seed=0):
    """Each pixel takes the number of the nearest of ``count`` random points."""
    rng = np.random.default_rng(seed)
    seeds = np.zeros(shape, np.uint16)
    seeds.flat[rng.integers(0, seeds.size, count)] = np.arange(1, count + 1)
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True))]


@functools.cache
def full_size(kind):
    """A BraTS volume or a Cityscapes mask in its own values: the real one where there is one, else generated."""
    if REAL:
        return np.asarray(rl.read_labels(REAL / REAL_FILES[kind]))
    if kind == "brats":
        return np.asfortranarray(np.array([0, 1, 2, 4], np.uint8)[brain(0, (240, 240, 155))[1]])
    return (cells((1024, 2048), 280) % 34).astype(np.uint8)


def ranks(mask):
    return np.searchsorted(np.unique(mask), np.arange(256)).astype(np.uint8)[mask]


def body():
    organs = cells((64, 64, 75), 120).astype(np.uint8) * (smooth_noise(np.random.default_rng(0), (64, 64, 75), 1) > 0.5)
    return np.asfortranarray(ndimage.zoom(organs, 8, order=0))


def vessels():
    rng = np.random.default_rng(0)
    lines = [(np.abs(smooth_noise(rng, (1024, 1024), 4)) < 0.03) * np.uint8(n) for n in (1, 2, 3)]
    return np.maximum.reduce(lines)


SHAPES = {
    "64x64": lambda: cells((64, 64), 9),
    "512x512": lambda: cells((512, 512), 40),
    "street": lambda: ranks(full_size("street")),
    "BraTS": lambda: np.asfortranarray(ranks(full_size("brats"))),
    "512x512x600": body,
    "vessels": vessels,
    "instances": lambda: cells((1024, 1024), 4000),
    "crop": lambda: np.asfortranarray(ranks(full_size("brats"))),
    "noise": lambda: np.random.default_rng(0).integers(0, 2**16, (1024, 1024), np.uint16),
}
CROP = slice(56, 184), slice(56, 184), slice(14, 142)
