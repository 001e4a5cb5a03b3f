"""From a file to checked class indices, beside other readers with a hand-written line."""

import contextlib
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import monai.transforms as mt
import nibabel
import numpy as np
import SimpleITK as sitk
import torch
import torchvision
from PIL import Image

import remaplabels as rl
from benchmarks.format_samples import write_pictures, write_volumes
from benchmarks.masks import REAL_DATA, full_size
from benchmarks.results import Comparison
from benchmarks.timing import PATIENT, fastest, race, with_argument
from remaplabels.monai import LoadLabeld

torch.set_num_threads(1)
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)


class Volume(NamedTuple):
    """A NIfTI label for MONAI to load."""

    title: str
    path: str  # within the folder of real files
    convention: str


REAL_VOLUMES = [
    Volume("UPenn-GBM, uint8", "upenn-gbm/UPENN-GBM-00003_11_segm.nii.gz", "brats2021"),
    Volume("BraTS 2024, uint16", "brats2024-posttreatment/BraTS-GLI-02096-102-seg.nii.gz", "brats2024"),
    Volume("BraTS 2024, float32", "brats2024-posttreatment/BraTS-GLI-00511-101-seg.nii.gz", "brats2024"),
    Volume("BraTS 2024, float64", "brats2024-posttreatment/BraTS-GLI-02111-103-seg.nii.gz", "brats2024"),
    Volume("AMOS, uint16", "amos/amos_0013.nii.gz", "amos"),
    Volume("KiTS19, uint8", "kits/kits19_case_00061_segmentation.nii.gz", "kits19"),
]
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
    """Our loader against MONAI's, on the real volumes or else on a generated one."""
    if REAL_DATA:
        for volume in REAL_VOLUMES:
            yield from compare_in_monai(volume, REAL_DATA)
        return
    with tempfile.TemporaryDirectory() as folder:
        volume = Volume("a generated BraTS label", "a.nii.gz", "brats2021")
        nibabel.save(nibabel.Nifti1Image(full_size("brats"), np.eye(4)), Path(folder, volume.path))
        yield from compare_in_monai(volume, folder)


def compare_in_monai(volume, folder):
    """MapLabelValued is given only the 4 to 3 that people write, which is the least that it can do."""
    sample = {"label": Path(folder, volume.path)}
    for column, dtype in {"to uint8": torch.uint8, "to int64": torch.int64}.items():
        ours = mt.Compose([LoadLabeld("label", rl.get_convention(volume.convention).to_train(dtype))])
        theirs = mt.Compose(
            [mt.LoadImaged("label", ensure_channel_first=True), mt.MapLabelValued("label", [4], [3], dtype)]
        )
        # In some of these datasets 4 is a class, so the two agree only up to 3.
        assert torch.equal(ours(sample)["label"].clamp(max=3), theirs(sample)["label"].clamp(max=3))
        calls = {"ours": with_argument(ours, sample), "LoadImaged and MapLabelValued": with_argument(theirs, sample)}
        times = race(calls, patience=PATIENT)
        yield Comparison.against_fastest(times, work=volume.title, column=column, needed_speedup=8)


def in_every_format():
    """Our reader against each library that can read the file, followed by its fastest hand-written line."""
    with tempfile.TemporaryDirectory() as folder:
        for sample in *write_pictures(Path(folder)), *write_volumes(Path(folder)):
            yield compare_readers(sample)


def compare_readers(sample):
    title, path, work = sample
    calls = {"ours": reading_then(rl.read_labels, work.chain, path)}
    stored = np.asarray(rl.read_labels(path))
    for reader_name, read in READERS.items():
        array = read_if_right(read, path, stored)
        if array is not None:
            line = fastest_line(work, array)
            calls[f"{reader_name}, {line}"] = reading_then(read, work.peers[line], str(path))
    calls["ours"]()  # This compiles the kernel.
    return Comparison.against_fastest(race(calls, rounds=15), work=title, needed_speedup=1)


def reading_then(read, step, path):
    return lambda: step(read(path))


def read_if_right(read, path, stored):
    """The array that another library reads, or None unless that is the stored label or its transpose."""
    try:
        array = read(str(path))
    except Exception:  # Each library has its own error for a format that it does not know.
        return None
    if array is None:  # OpenCV raises none.
        return None
    if np.array_equal(array, stored) or np.array_equal(array.T, stored):
        return array
    return None


def fastest_line(work, array):
    """The name of the work's fastest peer on this array. Some peers refuse one that is read-only or big-endian."""
    times = {}
    for name, peer in work.peers.items():
        with contextlib.suppress(ValueError):
            times.update(race({name: with_argument(peer, array)}, rounds=2))
    return fastest(times)
