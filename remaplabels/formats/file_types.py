"""The formats, as data."""

from __future__ import annotations

from typing import NamedTuple


class Format(NamedTuple):
    name: str
    module: str  # in this package, with ``read``, ``contents`` and ``write``
    x_first: bool | None  # whether its arrays run x, y, z or z, y, x; None if it does not say
    extra: str = ""  # that installs its library
    rewrite_as: str = ""  # the extension that is written in its place
    why_not: str = ""


_JPEG = Format("JPEG", "pictures", False, rewrite_as=".png", why_not="is lossy, and would change the labels")
_TIFF = Format("TIFF", "tiff", False)
_NIFTI = Format("NIfTI", "nifti", True)
_MGH = Format("MGZ", "mgh", True)
_NRRD = Format("NRRD", "nrrd", True, extra="nrrd")
_HDF5 = Format("HDF5", "hdf5", None, extra="hdf5")

FORMATS = {
    ".png": Format("PNG", "png", False),
    ".gif": Format("GIF", "pictures", False),
    ".bmp": Format("BMP", "pictures", False),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".nii": _NIFTI,
    ".nii.gz": _NIFTI,
    ".hdr": _NIFTI,
    ".img": _NIFTI,
    ".mgz": _MGH,
    ".mgh": _MGH,
    ".nrrd": _NRRD,
    ".nhdr": _NRRD,
    ".mha": Format("MetaImage", "metaimage", False),
    ".mhd": Format("MetaImage", "metaimage", False, rewrite_as=".mha", why_not="is written as one file"),
    ".npy": Format("NumPy", "npy", None),
    ".npz": Format("NumPy archive", "npz", None),
    ".h5": _HDF5,
    ".hdf5": _HDF5,
}
BY_NAME = {format.name: format for format in FORMATS.values()}
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PICTURES = {"PNG", "GIF", "BMP", "JPEG", "TIFF"}


def split_name(name: str) -> tuple[str, str]:
    """
    >>> split_name("case.1.NII.gz"), split_name("notes.txt")
    (('case.1', '.nii.gz'), ('notes.txt', ''))
    """
    extension = name[name.rfind(".") :].lower()
    if extension == ".gz":
        extension = name[-len(".nii.gz") :].lower()
    if extension in FORMATS:
        return name[: -len(extension)], extension
    return name, ""


def format_of(name: str) -> Format | None:
    return FORMATS.get(split_name(name)[1])


def labels_among(names: list[str]) -> list[str]:
    """The label files among the names in one folder. An ``.img`` beside its ``.hdr`` is part of that."""
    extensions = {name: split_name(name) for name in names}
    headers = {stem for stem, extension in extensions.values() if extension == ".hdr"}
    return [
        name
        for name, (stem, extension) in extensions.items()
        if extension and not (extension == ".img" and stem in headers)
    ]
