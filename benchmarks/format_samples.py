"""The files whose reading is timed: the same labels in each format, written by other libraries."""

from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import SimpleITK as sitk
from PIL import Image

from benchmarks.masks import CITYSCAPES_IDS, SHAPES, full_size
from benchmarks.works import Work, colors_to_train, to_train


class FormatSample(NamedTuple):
    """A file that another library has written, and the work that decodes its label."""

    title: str
    path: Path
    work: Work


def write_pictures(folder):
    street = full_size("street")
    small = (SHAPES["512x512"]()[::2, ::2] % CITYSCAPES_IDS).astype(np.uint8)
    of_bytes = to_train("cityscapes", "uint8", "uint8")
    of_16_bits = to_train("cityscapes", "uint16", "uint8")
    of_colors = colors_to_train("cityscapes_color")
    grey = Image.fromarray(street)
    indexed = Image.fromarray(street)
    palette = of_colors.label(np.arange(CITYSCAPES_IDS))  # There are fewer colours than ids, so some repeat.
    indexed.putpalette(palette.tobytes())

    def save(image, name, **pillow_options):
        image.save(folder / name, **pillow_options)
        return folder / name

    return [
        FormatSample("PNG", save(grey, "a.png"), of_bytes),
        FormatSample("PNG of 256x256", save(Image.fromarray(small), "b.png"), of_bytes),
        FormatSample("PNG with a palette", save(indexed, "c.png"), of_bytes),
        FormatSample("PNG in colour", save(Image.fromarray(palette[street]), "d.png"), of_colors),
        FormatSample("PNG of 16 bits", save(Image.fromarray(street.astype(np.uint16)), "e.png"), of_16_bits),
        FormatSample("BMP", save(grey, "a.bmp"), of_bytes),
        FormatSample("GIF", save(indexed, "a.gif", optimize=False), of_bytes),
        FormatSample("TIFF", save(grey, "a.tif"), of_bytes),
        FormatSample("TIFF, LZW", save(grey, "b.tif", compression="tiff_lzw"), of_bytes),
        FormatSample("TIFF, deflated", save(grey, "c.tif", compression="tiff_adobe_deflate"), of_bytes),
    ]


def write_volumes(folder):
    label = full_size("brats")
    work = to_train("brats2021", "uint8", "uint8")

    def with_nibabel(name, image_class):
        nibabel.save(image_class(label, np.eye(4)), folder / name)
        return folder / name

    def with_simpleitk(name, *, compressed):
        sitk.WriteImage(sitk.GetImageFromArray(label.T), folder / name, compressed)
        return folder / name

    np.save(folder / "a.npy", label)
    return [
        FormatSample("NIfTI", with_nibabel("a.nii", nibabel.Nifti1Image), work),
        FormatSample("NIfTI, gzipped", with_nibabel("a.nii.gz", nibabel.Nifti1Image), work),
        FormatSample("MGZ", with_nibabel("a.mgz", nibabel.MGHImage), work),
        FormatSample("NRRD", with_simpleitk("raw.nrrd", compressed=False), work),
        FormatSample("NRRD, compressed", with_simpleitk("compressed.nrrd", compressed=True), work),
        FormatSample("MetaImage", with_simpleitk("raw.mha", compressed=False), work),
        FormatSample("MetaImage, compressed", with_simpleitk("compressed.mha", compressed=True), work),
        FormatSample(".npy", folder / "a.npy", work),
    ]
