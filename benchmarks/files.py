"""From a file to checked class indices, beside other readers with a hand-written line."""

import contextlib
import functools
import tempfile
from pathlib import Path

import cv2
import monai.transforms as mt
import nibabel
import numpy as np
import SimpleITK as sitk
import torch
import torchvision
from PIL import Image

import remaplabels as rl
from benchmarks.masks import REAL, SHAPES, full_size
from benchmarks.timing import Result, race
from benchmarks.works import colors, convention
from remaplabels.monai import LoadLabeld

torch.set_num_threads(1)
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)

REAL_VOLUMES = {
    "UPenn-GBM, uint8": ("upenn-gbm/UPENN-GBM-00003_11_segm.nii.gz", "brats2021"),
    "BraTS 2024, uint16": ("brats2024-posttreatment/BraTS-GLI-02096-102-seg.nii.gz", "brats2024"),
    "BraTS 2024, float32": ("brats2024-posttreatment/BraTS-GLI-00511-101-seg.nii.gz", "brats2024"),
    "BraTS 2024, float64": ("brats2024-posttreatment/BraTS-GLI-02111-103-seg.nii.gz", "brats2024"),
    "AMOS, uint16": ("amos/amos_0013.nii.gz", "amos"),
    "KiTS19, uint8": ("kits/kits19_case_00061_segmentation.nii.gz", "kits19"),
}
READERS = {
    "SimpleITK": lambda path: sitk.GetArrayFromImage(sitk.ReadImage(path)),
    "nibabel": lambda path: np.asarray(nibabel.load(path).dataobj),
    "Pillow": lambda path: np.asarray(Image.open(path)),
    "OpenCV": lambda path: cv2.imread(path, cv2.IMREAD_UNCHANGED),
    "OpenCV in RGB": lambda path: cv2.imread(path, cv2.IMREAD_COLOR_RGB),
    "torchvision": lambda path: torchvision.io.decode_image(path).permute(1, 2, 0).squeeze(2).numpy(),
    "NumPy": np.load,
}


def in_monai():
    """MapLabelValued is given only the 4 to 3 that people write, which is the least that it can do."""
    with tempfile.TemporaryDirectory() as folder:
        if REAL:
            volumes = {title: (REAL / name, dataset) for title, (name, dataset) in REAL_VOLUMES.items()}
        else:
            nibabel.save(nibabel.Nifti1Image(full_size("brats"), np.eye(4)), path := Path(folder, "a.nii.gz"))
            volumes = {"a generated BraTS label": (path, "brats2021")}
        for title, (path, dataset) in volumes.items():
            for dtype in torch.uint8, torch.int64:
                ours = mt.Compose([LoadLabeld("label", rl.get_convention(dataset).to_train(dtype))])
                load = mt.LoadImaged("label", ensure_channel_first=True)
                theirs = mt.Compose([load, mt.MapLabelValued("label", [4], [3], dtype)])
                sample = {"label": path}
                assert torch.equal(ours(sample)["label"].clamp(max=3), theirs(sample)["label"].clamp(max=3))
                times = race({"ours": lambda f=ours, x=sample: f(x), "peer": lambda f=theirs, x=sample: f(x)}, 7, 9)
                column = f"to {str(dtype).removeprefix('torch.')}"
                yield Result(title, column, times["ours"], "LoadImaged and MapLabelValued", times["peer"], needs=8)


def write_files(folder):
    """For each format: its title, a file that is written by another library than ours, and the work on it."""
    street, brats = full_size("street"), full_size("brats")
    ids, volumes = convention("cityscapes", "uint8", "uint8"), convention("brats2021", "uint8", "uint8")
    by_color = colors("cityscapes_color")
    indexed = Image.fromarray(street)
    indexed.putpalette(by_color.stored[:34].tobytes())
    pictures = [
        ("PNG", "a.png", Image.fromarray(street), {}, ids),
        ("PNG of 256x256", "b.png", Image.fromarray((SHAPES["512x512"]()[::2, ::2] % 34).astype(np.uint8)), {}, ids),
        ("PNG with a palette", "c.png", indexed, {}, ids),
        ("PNG in colour", "d.png", Image.fromarray(by_color.stored[street]), {}, by_color),
        (
            "PNG of 16 bits",
            "e.png",
            Image.fromarray(street.astype(np.uint16)),
            {},
            convention("cityscapes", "uint16", "uint8"),
        ),
        ("BMP", "a.bmp", Image.fromarray(street), {}, ids),
        ("GIF", "a.gif", indexed, {"optimize": False}, ids),
        ("TIFF", "a.tif", Image.fromarray(street), {}, ids),
        ("TIFF, LZW", "b.tif", Image.fromarray(street), {"compression": "tiff_lzw"}, ids),
        ("TIFF, deflated", "c.tif", Image.fromarray(street), {"compression": "tiff_adobe_deflate"}, ids),
    ]
    for title, name, image, options, work in pictures:
        image.save(folder / name, **options)
        yield title, folder / name, work
    for title, name, kind in [
        ("NIfTI", "a.nii", nibabel.Nifti1Image),
        ("NIfTI, gzipped", "a.nii.gz", nibabel.Nifti1Image),
        ("MGZ", "a.mgz", nibabel.MGHImage),
    ]:
        nibabel.save(kind(brats, np.eye(4)), folder / name)
        yield title, folder / name, volumes
    for title, suffix in ("NRRD", "nrrd"), ("MetaImage", "mha"):
        for compressed in False, True:
            path = folder / f"{compressed}.{suffix}"
            sitk.WriteImage(sitk.GetImageFromArray(brats.T), path, compressed)
            yield f"{title}, compressed" if compressed else title, path, volumes
    np.save(folder / "a.npy", brats)
    yield ".npy", folder / "a.npy", volumes


def readers_of(path, stored):
    """The other libraries that read the file right, each with what it gives."""
    for name, read in READERS.items():
        try:
            array = read(str(path))
        except Exception:  # it does not know the format
            continue
        if array is not None and (np.array_equal(array, stored) or np.array_equal(array.T, stored)):
            yield name, read, array


def fastest_line(work, array):
    """Of the hand-written lines that take the array: some refuse one that is read-only or big-endian."""
    times = {}
    for line, function in work.peers.items():
        with contextlib.suppress(ValueError):
            times |= race({line: functools.partial(function, array)}, rounds=2)
    return min(times, key=times.get)


def in_every_format():
    with tempfile.TemporaryDirectory() as folder:
        for title, path, work in write_files(Path(folder)):
            calls = {"ours": lambda f=work.chain, p=path: f(rl.read_labels(p))}
            for name, read, array in readers_of(path, np.asarray(rl.read_labels(path))):
                line = fastest_line(work, array)
                calls[f"{name}, {line}"] = lambda f=work.peers[line], r=read, p=str(path): f(r(p))
            calls["ours"]()  # which compiles
            times = race(calls, rounds=15)
            ours = times.pop("ours")
            fastest = min(times, key=times.get)
            yield Result(title, "", ours, fastest, times[fastest], needs=1)
