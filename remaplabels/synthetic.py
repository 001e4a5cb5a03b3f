"""Generated samples that look like real data, for the demo, the notebooks and the benchmarks.

A seed always gives the same sample, and the manual shows results on them. Drawing the random numbers in another
order would change those results.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array

NOISE_WAVES = 8  # Each has a variance of 1/8, so their sum has a variance of 1.

NECROTIC_CORE, EDEMA, ENHANCING_TUMOUR = 1, 2, 3  # as BraTS 2023 stores them
OLD_ENHANCING_TUMOUR = 4  # as BraTS 2020 stores it
HEAD_RADII = 0.72, 0.88, 0.8  # in a volume whose axes run from -1 to 1
# The layers of a tumour from the outside in, each with its share of the tumour's radius.
TUMOUR_LAYERS = {EDEMA: 1.0, ENHANCING_TUMOUR: 0.68, NECROTIC_CORE: 0.38}
# The brightness of brain, necrotic core, edema and enhancing tumour in each MRI contrast.
CONTRASTS = {"t1c": (420, 200, 340, 800), "flair": (300, 420, 680, 520)}

GRASS_COLOR = 96, 116, 72
GRASS_VARIATION = 14, 8, 8
TREE_COLOR = 42, 72, 44
STREET_COLOR = 112, 112, 116
ROOF_COLORS = (168, 92, 70), (186, 182, 174), (140, 124, 112)
TREE_LINE = 1.1  # Trees grow where a field of smooth noise is above this.
BUILT_SHARE = 0.7  # of the plots
SHADOW_BRIGHTNESS = 0.55
SHADED_SLOPE_BRIGHTNESS = 0.84
# These lengths are in pixels.
STREET_SPACING = 64
STREET_HALF_WIDTH = 3.5
PLOT_SPACING = 26
SETBACK = 17  # from the middle of a street to the middle of a house


class Brain(NamedTuple):
    """One case of a brain tumour dataset."""

    scans: dict[str, Array]  # an int16 volume for each MRI contrast, by its name
    label: Array  # uint8, in BraTS 2023's values


class Town(NamedTuple):
    """One tile of a dataset of buildings. Both arrays are uint8, with three channels last."""

    image: Array
    mask: Array  # white on the buildings, and black elsewhere


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], waves: float) -> Array:
    """A field of about unit variance, with about ``waves`` hills along each axis."""
    axes = _coordinates(shape, 0, 2 * np.pi)
    field = np.zeros(shape, np.float32)
    for _ in range(NOISE_WAVES):
        angle = sum(float(rng.normal(0, waves)) * axis for axis in axes)
        phase = float(rng.uniform(0, 7))
        field += np.sin(angle + phase) / 2
    return field


def _coordinates(shape: tuple[int, ...], start: float, stop: float) -> Sequence[Array]:
    """For each axis, the positions along it, shaped so that they broadcast together."""
    positions = [np.linspace(start, stop, length, dtype=np.float32) for length in shape]
    return np.meshgrid(*positions, indexing="ij", sparse=True)


def brain(seed: int, shape: tuple[int, int, int] = (64, 64, 48)) -> Brain:
    """MRI scans of a head with a tumour, and the tumour's label."""
    rng = np.random.default_rng(seed)
    axes = _coordinates(shape, -1, 1)
    folds = smooth_noise(rng, shape, waves=5)
    ellipsoid = sum((axis / radius) ** 2 for axis, radius in zip(axes, HEAD_RADII, strict=True))
    in_head = ellipsoid < 1 + folds / 50
    label = _tumour(rng, axes, in_head)

    scans = {}
    for contrast, brightness in CONTRASTS.items():
        scan = np.array(brightness)[label] + 25 * folds + rng.normal(0, 35, shape)
        scans[contrast] = (scan * in_head).clip(0).astype(np.int16)
    return Brain(scans, label)


def _tumour(rng: np.random.Generator, axes: Sequence[Array], in_head: Array) -> Array:
    """Rough spheres, one inside another, near the middle of the head."""
    centre = [rng.uniform(-0.22, 0.22) for _ in axes]
    radius = rng.uniform(0.36, 0.46)
    distance = np.sqrt(sum((axis - middle) ** 2 for axis, middle in zip(axes, centre, strict=True))) / radius
    label = np.zeros(in_head.shape, np.uint8)
    for value, share_of_radius in TUMOUR_LAYERS.items():
        roughness = smooth_noise(rng, in_head.shape, waves=2) * 0.07
        label[in_head & (distance + roughness < share_of_radius)] = value
    return label


def write_brats_folder(folder: str | os.PathLike[str], cases: int = 8, old: Collection[int] = (2, 5)) -> None:
    """Write cases in BraTS 2023's layout. Those whose numbers are in ``old`` get BraTS 2020's names and label 4."""
    import nibabel

    for case in range(cases):
        scans, label = brain(case)
        if case in old:
            name = f"BraTS20_{case:03}"
            separator = "_"
            label[label == ENHANCING_TUMOUR] = OLD_ENHANCING_TUMOUR
        else:
            name = f"BraTS-GLI-{case:05}-000"
            separator = "-"
        case_folder = Path(folder, name)
        case_folder.mkdir(parents=True, exist_ok=True)
        for kind, volume in {**scans, "seg": label}.items():
            nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), case_folder / f"{name}{separator}{kind}.nii.gz")


def town(seed: int, size: int = 128) -> Town:
    """An aerial picture of parallel streets with houses on both sides, and the mask of the houses."""
    rng = np.random.default_rng(seed)
    image = _countryside(rng, size)
    is_building = np.zeros((size, size), bool)

    # Each pixel's position along the streets and across them.
    angle = rng.uniform(0, np.pi)
    y, x = np.mgrid[:size, :size] - size / 2
    along = x * np.cos(angle) + y * np.sin(angle)
    across = y * np.cos(angle) - x * np.sin(angle)

    for street in np.arange(-size, size, STREET_SPACING) + rng.uniform(0, STREET_SPACING):
        image[abs(across - street) < STREET_HALF_WIDTH] = STREET_COLOR
        for plot in np.arange(-size, size, PLOT_SPACING):
            for side in -SETBACK, SETBACK:
                if rng.random() < BUILT_SHARE:
                    is_building |= _draw_house(rng, image, along - plot, across - street - side)

    image = (image + rng.normal(0, 7, image.shape)).clip(0, 255).astype(np.uint8)
    mask = np.repeat(is_building[..., None], 3, axis=2).astype(np.uint8) * 255
    return Town(image, mask)


def _countryside(rng: np.random.Generator, size: int) -> Array:
    """Grass and trees, as an RGB picture of floats."""
    grass = smooth_noise(rng, (size, size), waves=1.5)[..., None]
    image: Array = np.array(GRASS_COLOR) + grass * np.array(GRASS_VARIATION)
    image[smooth_noise(rng, (size, size), waves=5) > TREE_LINE] = TREE_COLOR
    return image


def _draw_house(rng: np.random.Generator, image: Array, along: Array, across: Array) -> Array:
    """Draw a roof and its shadow, and return the roof's mask. The positions are measured from the plot's middle."""
    shift = rng.uniform(-2, 2)
    half_length = rng.uniform(6, 10)
    half_width = rng.uniform(5, 9)
    color = np.array(ROOF_COLORS[rng.integers(len(ROOF_COLORS))])

    roof: Array = (abs(along - shift) < half_length) & (abs(across) < half_width)
    shadow = np.roll(roof, shift=(2, 2), axis=(0, 1))
    image[shadow] *= SHADOW_BRIGHTNESS
    brightness = np.where(across[roof] > 0, 1.0, SHADED_SLOPE_BRIGHTNESS)
    image[roof] = color * brightness[:, None]
    return roof


def write_town_folder(folder: str | os.PathLike[str], tiles: int = 48) -> None:
    """Write pictures to the subfolder ``images``, and their three-channel masks to ``masks``."""
    from PIL import Image

    for tile in range(tiles):
        image, mask = town(tile)
        for subfolder, array in {"images": image, "masks": mask}.items():
            Path(folder, subfolder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(Path(folder, subfolder, f"tile_{tile:03}.png"))
