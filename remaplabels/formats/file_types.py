"""The formats, as data."""

from __future__ import annotations

from typing import NamedTuple


class Format(NamedTuple):
    name: str
    module: str  # the module of this package that has its ``read``, ``contents`` and ``write``
    x_first: bool | None  # True if its arrays run x, y, z, False for z, y, x, and None if it does not say
    extra: str = ""  # the extra that installs its library
    rewrite_as: str = ""  # if it is never written, the extension that is written in its place
    why_not: str = ""  # why it is never written, in words that follow its name


_JPEG = Format("JPEG", "pictures", x_first=False, rewrite_as=".png", why_not="is lossy, and would change the labels")
_TIFF = Format("TIFF", "tiff", x_first=False)
_NIFTI = Format("NIfTI", "nifti", x_first=True)
_MGH = Format("MGZ", "mgh", x_first=True)
_NRRD = Format("NRRD", "nrrd", x_first=True, extra="nrrd")
_HDF5 = Format("HDF5", "hdf5", x_first=None, extra="hdf5")

FORMATS = {
    ".png": Format("PNG", "png", x_first=False),
    ".gif": Format("GIF", "pictures", x_first=False),
    ".bmp": Format("BMP", "pictures", x_first=False),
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
    ".mha": Format("MetaImage", "metaimage", x_first=False),
    ".mhd": Format("MetaImage", "metaimage", x_first=False, rewrite_as=".mha", why_not="is written as one file"),
    ".npy": Format("NumPy", "npy", x_first=None),
    ".npz": Format("NumPy archive", "npz", x_first=None),
    ".h5": _HDF5,
    ".hdf5": _HDF5,
}
BY_NAME = {format.name: format for format in FORMATS.values()}
PICTURES = {"PNG", "GIF", "BMP", "JPEG", "TIFF"}


def split_name(name: str) -> tuple[str, str]:
    """The stem, and the extension in lower case. The extension is empty unless it is that of a known format.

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
    split_names = {name: split_name(name) for name in names}
    stems_of_headers = {stem for stem, extension in split_names.values() if extension == ".hdr"}
    labels = []
    for name, (stem, extension) in split_names.items():
        is_part_of_a_pair = extension == ".img" and stem in stems_of_headers
        if extension and not is_part_of_a_pair:
            labels.append(name)
    return labels
