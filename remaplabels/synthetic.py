"""Generated samples that look like real data, for the demo, the notebooks and the benchmarks."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

import numpy as np

from remaplabels.dtypes import Array

# Brightness of brain, necrotic core, edema and enhancing tumour in each MRI contrast.
CONTRASTS = {"t1c": (420, 200, 340, 800), "flair": (300, 420, 680, 520)}


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], waves: float) -> Array:
    """A field of about unit variance, with about ``waves`` hills along each axis."""
    axes = np.meshgrid(*(np.linspace(0, 2 * np.pi, n, dtype=np.float32) for n in shape), indexing="ij", sparse=True)
    field = np.zeros(shape, np.float32)
    for _ in range(8):
        field += np.sin(sum(float(rng.normal(0, waves)) * axis for axis in axes) + float(rng.uniform(0, 7))) / 2
    return field


def brain(seed: int, shape: tuple[int, int, int] = (64, 64, 48)) -> tuple[dict[str, Array], Array]:
    """MRI contrasts and a tumour's labels, in BraTS 2023's values."""
    rng = np.random.default_rng(seed)
    axes = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in shape), indexing="ij", sparse=True)
    folds = smooth_noise(rng, shape, 5)
    head = sum((axis / radius) ** 2 for axis, radius in zip(axes, (0.72, 0.88, 0.8), strict=True)) < 1 + folds / 50
    depth = np.sqrt(sum((axis - rng.uniform(-0.22, 0.22)) ** 2 for axis in axes)) / rng.uniform(0.36, 0.46)
    label = np.zeros(shape, np.uint8)
    for value, radius in ((2, 1.0), (3, 0.68), (1, 0.38)):
        label[head & (depth + smooth_noise(rng, shape, 2) * 0.07 < radius)] = value
    scans = {
        name: ((np.array(levels)[label] + 25 * folds + rng.normal(0, 35, shape)) * head).clip(0).astype(np.int16)
        for name, levels in CONTRASTS.items()
    }
    return scans, label


def write_brats_folder(folder: str | os.PathLike[str], cases: int = 8, old: Collection[int] = (2, 5)) -> None:
    """Cases in BraTS 2023's layout, and among them ``old`` ones with BraTS 2020's names and label 4."""
    import nibabel

    for case in range(cases):
        scans, label = brain(case)
        name, joint = (f"BraTS20_{case:03}", "_") if case in old else (f"BraTS-GLI-{case:05}-000", "-")
        volumes = {**scans, "seg": np.where(label == 3, 4, label).astype(np.uint8) if case in old else label}
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for kind, volume in volumes.items():
            nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), Path(folder, name, f"{name}{joint}{kind}.nii.gz"))


def town(seed: int, size: int = 128) -> tuple[Array, Array]:
    """An aerial RGB picture and its buildings as a black and white RGB mask."""
    rng = np.random.default_rng(seed)
    grass = smooth_noise(rng, (size, size), 1.5)[..., None]
    image = np.array([96, 116, 72]) + grass * np.array([14, 8, 8])
    image[smooth_noise(rng, (size, size), 5) > 1.1] = 42, 72, 44  # trees
    angle, (y, x) = rng.uniform(0, np.pi), np.mgrid[:size, :size] - size / 2
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    mask = np.zeros((size, size), bool)
    for street in np.arange(-size, size, 64) + rng.uniform(0, 64):
        image[abs(across - street) < 3.5] = 112, 112, 116
        for plot in np.arange(-size, size, 26):
            for side in (-17, 17):
                if rng.random() < 0.7:
                    u, v = along - plot - rng.uniform(-2, 2), across - street - side
                    roof = (abs(u) < rng.uniform(6, 10)) & (abs(v) < rng.uniform(5, 9))
                    image[np.roll(roof, (2, 2), (0, 1))] *= 0.55  # its shadow
                    color = np.array([(168, 92, 70), (186, 182, 174), (140, 124, 112)][rng.integers(3)])
                    image[roof] = color * np.where(v[roof] > 0, 1.0, 0.84)[:, None]
                    mask |= roof
    image = (image + rng.normal(0, 7, image.shape)).clip(0, 255).astype(np.uint8)
    return image, np.repeat(mask[..., None], 3, axis=2).astype(np.uint8) * 255


def write_town_folder(folder: str | os.PathLike[str], tiles: int = 48) -> None:
    """Pictures in ``images`` and three-channel masks in ``masks``."""
    from PIL import Image

    for tile in range(tiles):
        for kind, array in zip(("images", "masks"), town(tile), strict=True):
            Path(folder, kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(Path(folder, kind, f"tile_{tile:03}.png"))
