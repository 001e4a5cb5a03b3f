"""The masks that are timed.

Each of ``SHAPES`` makes an array of region numbers, which a work then paints with its own values. Volumes are in
Fortran order, as a NIfTI reader gives them.
"""

import functools
import os
from pathlib import Path

import numpy as np
from scipy import ndimage

import remaplabels as rl
from remaplabels.synthetic import ENHANCING_TUMOUR, OLD_ENHANCING_TUMOUR, brain, smooth_noise

REAL_DATA = None  # the folder of real label files, if this machine has them
if os.environ.get("REMAPLABELS_REAL_DATA"):
    REAL_DATA = Path(os.environ["REMAPLABELS_REAL_DATA"])
REAL_FILES = {
    "brats": "upenn-gbm/UPENN-GBM-00003_11_segm.nii.gz",
    "street": "cityscapes/aachen_000001_000019_gtFine_labelIds.png",
}
CITYSCAPES_IDS = 34  # Its masks hold 0 to 33.
CROP = slice(56, 184), slice(56, 184), slice(14, 142)  # the 128-cube in the middle of a BraTS volume


def cells(shape, count):
    """Each pixel takes the number of the nearest of ``count`` random points."""
    rng = np.random.default_rng(0)
    points = np.zeros(shape, np.uint16)
    points.flat[rng.integers(0, points.size, count)] = np.arange(1, count + 1)
    nearest = ndimage.distance_transform_edt(points == 0, return_distances=False, return_indices=True)
    return points[tuple(nearest)]


@functools.cache
def full_size(kind):
    """A "brats" volume or a "street" mask in its dataset's own values. It is generated if there is no real one."""
    if REAL_DATA:
        return np.asarray(rl.read_labels(REAL_DATA / REAL_FILES[kind]))
    if kind == "brats":
        label = brain(0, (240, 240, 155)).label
        label[label == ENHANCING_TUMOUR] = OLD_ENHANCING_TUMOUR
        return np.asfortranarray(label)
    return (cells((1024, 2048), 280) % CITYSCAPES_IDS).astype(np.uint8)


def as_regions(mask):
    """Number the distinct values of a uint8 mask from 0, in their own order."""
    rank_of_value = np.searchsorted(np.unique(mask), np.arange(256)).astype(np.uint8)
    return rank_of_value[mask]


def street():
    return as_regions(full_size("street"))


def tumour():
    return np.asfortranarray(as_regions(full_size("brats")))


def body():
    """A 512x512x600 volume of many organs, with background between them."""
    coarse_shape = 64, 64, 75
    is_foreground = smooth_noise(np.random.default_rng(0), coarse_shape, waves=1) > 0.5
    organs = cells(coarse_shape, 120).astype(np.uint8) * is_foreground
    return np.asfortranarray(ndimage.zoom(organs, 8, order=0))


def vessels():
    """Thin winding lines of three classes."""
    rng = np.random.default_rng(0)
    mask = np.zeros((1024, 1024), np.uint8)
    for region in 1, 2, 3:
        mask[np.abs(smooth_noise(rng, mask.shape, waves=4)) < 0.03] = region
    return mask


SHAPES = {
    "64x64": lambda: cells((64, 64), 9),
    "512x512": lambda: cells((512, 512), 40),
    "street": street,
    "BraTS": tumour,
    "512x512x600": body,
    "vessels": vessels,
    "instances": lambda: cells((1024, 1024), 4000),
    "crop": tumour,  # CROP is taken after it has been painted, so that the label is a view.
    "noise": lambda: np.random.default_rng(0).integers(0, 2**16, (1024, 1024), np.uint16),
}
