"""The whole commands, with their start-up and on one worker, beside the loops that people write."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np

from benchmarks.folders import folder_of_copies
from benchmarks.masks import SHAPES, full_size
from benchmarks.processes import time_python
from benchmarks.results import Comparison


class Loop(NamedTuple):
    """A script that goes through the folder in its first argument."""

    name: str
    script: str


CHECK_NIFTI = Loop(
    name="get_fdata and np.unique",
    script="""
import sys, pathlib, numpy as np
import nibabel
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    np.unique(nibabel.load(path).get_fdata())
""",
)
CHECK_PNG = Loop(
    name="Pillow and np.unique",
    script="""
import sys, pathlib, numpy as np
from PIL import Image
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    np.unique(np.asarray(Image.open(path)))
""",
)
CONVERT_NIFTI = Loop(
    name="a nibabel loop",
    script="""
import sys, pathlib, numpy as np
import nibabel
pathlib.Path(sys.argv[2]).mkdir()
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    image = nibabel.load(path)
    x = np.asarray(image.dataobj).copy('K')
    x[x == 4] = 3
    nibabel.save(nibabel.Nifti1Image(x, image.affine, image.header), pathlib.Path(sys.argv[2], path.name))
""",
)


def run():
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        brats = folder_of_copies(root / "brats", full_size("brats"), count=1251, real_file="brats")
        streets = folder_of_copies(root / "streets", full_size("street"), count=2975, real_file="street")
        # The remainders keep the values within those that VOC and BTCV declare.
        tiles = folder_of_copies(root / "tiles", (SHAPES["512x512"]() % 21).astype(np.uint8), count=2000)
        patches = folder_of_copies(root / "patches", SHAPES["64x64"]().astype(np.uint8), count=10000)
        bodies = folder_of_copies(root / "bodies", SHAPES["512x512x600"]() % 14, count=10)

        yield check("1,251 BraTS volumes", brats, "brats2021", CHECK_NIFTI, needed_speedup=10)
        yield check("2,975 Cityscapes masks", streets, "cityscapes", CHECK_PNG, needed_speedup=2)
        yield check("2,000 masks of 512x512", tiles, "voc", CHECK_PNG, needed_speedup=2)
        yield check("10,000 masks of 64x64", patches, "voc", CHECK_PNG, needed_speedup=1)
        yield check("10 volumes of 512x512x600", bodies, "btcv", CHECK_NIFTI, needed_speedup=10)
        yield convert("1,251 BraTS volumes", brats, root, needed_speedup=2.5)


def time_command(*arguments):
    return time_python("-m", "remaplabels", *arguments, "--workers", 1)


def check(title, folder, convention, loop, *, needed_speedup):
    times = {
        "ours": time_command("check", folder, "--convention", convention),
        loop.name: time_python("-c", loop.script, folder),
    }
    return Comparison.against_fastest(times, work=f"check, {title}", needed_speedup=needed_speedup)


def convert(title, folder, root, *, needed_speedup):
    """Both outputs are written under ``root``, and one file of each is compared."""
    times = {
        "ours": time_command("convert", folder, root / "ours", "--from", "brats2021", "--to", "brats2023"),
        CONVERT_NIFTI.name: time_python("-c", CONVERT_NIFTI.script, folder, root / "theirs"),
    }
    ours = nibabel.load(root / "ours" / "7_seg.nii.gz")
    theirs = nibabel.load(root / "theirs" / "7_seg.nii.gz")
    assert np.array_equal(ours.dataobj, theirs.dataobj)
    return Comparison.against_fastest(times, work=f"convert, {title}", needed_speedup=needed_speedup)
