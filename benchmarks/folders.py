"""Folders of label files, for the sections that run whole commands."""

import shutil

import nibabel
import numpy as np
from PIL import Image

from benchmarks.masks import REAL_DATA, REAL_FILES


def folder_of_copies(folder, label, *, count, real_file=None):
    """Make a folder that holds one label under ``count`` names, as PNG or as NIfTI, and return it.

    ``real_file`` is the label's key in ``REAL_FILES``. If this machine has that file, it is copied as it is.
    """
    if label.ndim == 2:
        ending = "_seg.png"
    else:
        ending = "_seg.nii.gz"
    folder.mkdir()
    first = folder / f"0{ending}"

    if REAL_DATA and real_file:
        shutil.copyfile(REAL_DATA / REAL_FILES[real_file], first)
    elif label.ndim == 2:
        Image.fromarray(label).save(first)
    else:
        nibabel.save(nibabel.Nifti1Image(label, np.eye(4)), first)

    for number in range(1, count):
        shutil.copyfile(first, folder / f"{number}{ending}")
    return folder
