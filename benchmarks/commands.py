"""The whole commands, start-up included and with one worker, beside the loops that people write."""

import shutil
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from benchmarks.masks import REAL, REAL_FILES, SHAPES, full_size
from benchmarks.timing import Result, python

LOOP = "import sys, pathlib, numpy as np\n{}\nfor path in sorted(pathlib.Path(sys.argv[1]).iterdir()):\n    {}"
CHECK_NIFTI = LOOP.format("import nibabel", "np.unique(nibabel.load(path).get_fdata())")
CHECK_PNG = LOOP.format("from PIL import Image", "np.unique(np.asarray(Image.open(path)))")
CONVERT = LOOP.format(
    "import nibabel; pathlib.Path(sys.argv[2]).mkdir()",
    "image = nibabel.load(path); x = np.asarray(image.dataobj).copy('K'); x[x == 4] = 3; "
    "nibabel.save(nibabel.Nifti1Image(x, image.affine, image.header), pathlib.Path(sys.argv[2], path.name))",
)


def copies(folder, label, count, real=None):
    """A folder with one label under many names."""
    folder.mkdir()
    first = folder / f"0_seg{'.png' if label.ndim == 2 else '.nii.gz'}"
    if REAL and real:
        shutil.copyfile(REAL / REAL_FILES[real], first)
    elif label.ndim == 2:
        Image.fromarray(label).save(first)
    else:
        nibabel.save(nibabel.Nifti1Image(label, np.eye(4)), first)
    for number in range(1, count):
        shutil.copyfile(first, folder / f"{number}{first.name[1:]}")
    return folder


def seconds(*arguments):
    start = time.perf_counter()
    python(*arguments)
    return time.perf_counter() - start


def run():
    with tempfile.TemporaryDirectory() as temporary:
        root, ours = Path(temporary), ("-m", "remaplabels")
        brats = copies(root / "brats", full_size("brats"), 1251, "brats")
        for name, folder, convention, loop, needs in (
            ("1,251 BraTS volumes", brats, "brats2021", CHECK_NIFTI, 10),
            (
                "2,975 Cityscapes masks",
                copies(root / "a", full_size("street"), 2975, "street"),
                "cityscapes",
                CHECK_PNG,
                2,
            ),
            (
                "2,000 masks of 512x512",
                copies(root / "b", (SHAPES["512x512"]() % 21).astype(np.uint8), 2000),
                "voc",
                CHECK_PNG,
                2,
            ),
            (
                "10,000 masks of 64x64",
                copies(root / "c", SHAPES["64x64"]().astype(np.uint8), 10000),
                "voc",
                CHECK_PNG,
                1,
            ),
            (
                "10 volumes of 512x512x600",
                copies(root / "d", SHAPES["512x512x600"]() % 14, 10),
                "btcv",
                CHECK_NIFTI,
                10,
            ),
        ):
            mine = seconds(*ours, "check", folder, "--convention", convention, "--workers", 1)
            peer = "get_fdata and np.unique" if loop is CHECK_NIFTI else "Pillow and np.unique"
            yield Result(f"check, {name}", "", mine, peer, seconds("-c", loop, folder), needs=needs)
        mine = seconds(
            *ours, "convert", brats, root / "ours", "--from", "brats2021", "--to", "brats2023", "--workers", 1
        )
        theirs = seconds("-c", CONVERT, brats, root / "theirs")
        assert np.array_equal(*(nibabel.load(root / who / "7_seg.nii.gz").dataobj for who in ("ours", "theirs")))
        yield Result("convert, 1,251 BraTS volumes", "", mine, "a nibabel loop", theirs, needs=2.5)
