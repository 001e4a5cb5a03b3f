"""The formats, as data."""

from __future__ import annotations

from typing import NamedTuple


class Format(NamedTuple):
    name: str
    module: str  # in this package, with ``read`` and ``write``; its extra, if it needs one, has the same name
    rewrite_as: str = ""  # the extension that is written in its place
    why_not: str = ""


_JPEG = Format("JPEG", "pictures", ".png", "is lossy, and would change the labels")
_PAIR = "is a pair of files, which cannot be written atomically"

FORMATS = {
    ".png": Format("PNG", "pictures"),
    ".gif": Format("GIF", "pictures"),
    ".bmp": Format("BMP", "pictures"),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": Format("TIFF", "tiff"),
    ".tiff": Format("TIFF", "tiff"),
    ".nii": Format("NIfTI", "nifti"),
    ".nii.gz": Format("NIfTI", "nifti"),
    ".mgz": Format("MGZ", "mgh"),
    ".nrrd": Format("NRRD", "nrrd"),
    ".mha": Format("MetaImage", "metaimage"),
    ".mhd": Format("MetaImage .mhd", "metaimage", ".mha", _PAIR),
    ".npy": Format("NumPy", "npy"),
}


def split_name(name: str) -> tuple[str, str]:
    """
    >>> split_name("case.1.NII.gz"), split_name("notes.txt")
    (('case.1', '.nii.gz'), ('notes.txt', ''))
    """
    lower = name.lower()
    extension = ".nii.gz" if lower.endswith(".nii.gz") else lower[lower.rfind(".") :]
    return (name[: -len(extension)], extension) if extension in FORMATS else (name, "")


def format_of(name: str) -> Format | None:
    return FORMATS.get(split_name(name)[1])
