"""How MONAI's reader for each format would present a file: the order of its axes, and its metadata.

A label has to line up with an image that MONAI loads, so MONAI's way counts here even where ours differs.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import nibabel
import numpy as np
from monai.data import NibabelReader, NrrdReader
from monai.data.image_reader import NrrdImage, has_itk
from monai.data.utils import correct_nifti_header_if_necessary, orientation_ras_lps
from monai.utils import MetaKeys, SpaceKeys

from remaplabels.dtypes import Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import UPRIGHT, LabelFile

Meta: TypeAlias = dict[str, Any]  # a MetaTensor's metadata, which MONAI does not type

FLIPPED_AXES = {2: [-1], 3: [-2, -1], 4: [-2]}  # by the orientations that do not transpose
NO_CHANNEL = math.nan  # MONAI's channel axis for a file that has none
SPATIAL_AXES = 3  # at most; MONAI takes a further axis for channels
MILLIMETRES_A_METRE = 1000


class Presentation(NamedTuple):
    """A file as MONAI's reader gives it, but for its pixels."""

    axes: list[int]  # the file's axes, in the reader's order
    meta: Meta

    @property
    def channel_first_axes(self) -> list[int] | None:
        """The same with the channels first, or None if it has none, and so is given an axis of length 1."""
        channel = self.meta[MetaKeys.ORIGINAL_CHANNEL_DIM]
        if math.isnan(channel):
            return None
        others = list(self.axes)
        return [others.pop(channel), *others]


def as_its_reader_sees(file: LabelFile) -> LabelFile:
    """ITK drops a pair's last axes of length 1, puts all of a TIFF's pages on one axis, and applies its orientation."""
    space = file.space
    flipped: list[int] = []
    if file.format == "NIfTI" and file.data_file is not None:
        while len(space) > SPATIAL_AXES and space[-1] == 1:
            space = space[:-1]
    if file.format == "TIFF":
        pages = math.prod(space[:-2])
        space = space[-2:]
        if pages > 1:
            space = (pages, *space)
        flipped = [len(space) + axis for axis in _flipped_axes(file)]
    if space == file.space and not flipped:
        return file
    shape = (*space, *file.shape[len(file.space) :])

    def decode(at_once: bool) -> list[Piece]:
        return [((0,) * len(shape), np.flip(file.array.reshape(shape), tuple(flipped)))]

    return replace(file, shape=shape, decode=decode, streams=False)


def _flipped_axes(tiff: LabelFile) -> list[int]:
    """The axes that its orientation tag reverses, counted from the last axis of space."""
    if tiff.orientation == UPRIGHT:
        return []
    if tiff.orientation not in FLIPPED_AXES or tiff.validity is not None:
        raise LabelFileError("MONAI's readers disagree on its orientation tag: save it and its image upright")
    return FLIPPED_AXES[tiff.orientation]


def presentation_of(file: LabelFile, in_colors: bool) -> Presentation:
    """``in_colors`` says that its palette's colours are read, which adds a last axis."""
    axes, meta = READERS[file.format](file)
    if not in_colors:
        return Presentation(axes, meta)
    return Presentation([*axes, len(axes)], meta | {MetaKeys.ORIGINAL_CHANNEL_DIM: -1})


def _as_nibabel(file: LabelFile) -> Presentation:
    if file.data_file is not None:
        return _detached_header_as_itk(file)
    stand_in = np.broadcast_to(np.uint8(0), file.space)
    if isinstance(file.header, nibabel.Nifti2Header):
        image = nibabel.Nifti2Image(stand_in, None, file.header)
    else:
        image = nibabel.Nifti1Image(stand_in, None, file.header)
    image.set_sform(None, int(file.header["sform_code"]))  # changes nothing, but has the image work out its affine
    reader = NibabelReader()
    reader.filenames = [file.filename]
    meta = reader.get_data(correct_nifti_header_if_necessary(image))[1]
    if file.channels:
        meta[MetaKeys.ORIGINAL_CHANNEL_DIM] = -1
    return Presentation(_unchanged_axes(file), meta)


def _detached_header_as_itk(file: LabelFile) -> Presentation:
    """MONAI gives a .hdr or .nhdr to ITK, which has its own rules for placing them, so ITK is asked."""
    space = file.space
    if file.has_layer_axis:
        space = space[1:]
    affine = file.affine
    if has_itk:
        affine = _affine_from_itk(file.filename)
    meta = _meta(space[:SPATIAL_AXES], affine, has_channels=file.channels or len(space) > SPATIAL_AXES)
    if file.has_layer_axis:
        meta[MetaKeys.ORIGINAL_CHANNEL_DIM] = 0
    return Presentation(_unchanged_axes(file), meta)


def _affine_from_itk(path: str) -> Array:
    """Read only the header, and give its affine in RAS."""
    import itk

    header = itk.ImageIOFactory.CreateImageIO(path, itk.CommonEnums.IOFileMode_ReadMode)
    header.SetFileName(path)
    header.ReadImageInformation()
    dims = min(header.GetNumberOfDimensions(), SPATIAL_AXES)
    in_lps = np.eye(dims + 1)
    for axis in range(dims):
        in_lps[:dims, axis] = np.multiply(header.GetDirection(axis)[:dims], header.GetSpacing(axis))
        in_lps[axis, dims] = header.GetOrigin(axis)
    in_ras: Array = orientation_ras_lps(in_lps)
    return in_ras


def _as_stored(file: LabelFile) -> Presentation:
    """For a volume that none of MONAI's usual readers takes."""
    meta = _meta(file.space[:SPATIAL_AXES], file.affine, has_channels=len(file.shape) > SPATIAL_AXES or file.channels)
    return Presentation(_unchanged_axes(file), meta)


def _as_nrrd(file: LabelFile) -> Presentation:
    if file.data_file is not None:
        return _detached_header_as_itk(file)
    dims = len(file.shape)
    directions = np.shape(file.header.fields.get("space directions"))
    if directions == (dims, dims) and "space origin" in file.header.fields and not file.channels:
        stand_in = NrrdImage(np.zeros([1] * dims), file.header.fields)
        return Presentation(_unchanged_axes(file), NrrdReader().get_data(stand_in)[1])
    if not file.has_layer_axis:
        return _as_stored(file)
    meta = _meta(file.shape[1:], file.affine, has_channels=True)
    meta[MetaKeys.ORIGINAL_CHANNEL_DIM] = 0
    return Presentation(_unchanged_axes(file), meta)


def _as_numpy(file: LabelFile) -> Presentation:
    return Presentation(_unchanged_axes(file), _meta(file.shape, None, has_channels=False))


def _as_pillow(file: LabelFile) -> Presentation:
    meta = _meta(file.space[::-1], None, has_channels=file.channels)
    return Presentation(_space_reversed(file), meta)


def _as_itk(file: LabelFile, affine: Array) -> Presentation:
    """``affine`` is for the reversed axes. A fourth axis of space counts as channels."""
    meta = _meta(file.space[::-1][:SPATIAL_AXES], affine, has_channels=file.channels or len(file.space) > SPATIAL_AXES)
    meta["spacing"] = np.linalg.norm(affine[:-1, :-1], axis=0)
    return Presentation(_space_reversed(file), meta)


def _metaimage_as_itk(file: LabelFile) -> Presentation:
    assert file.place.affine is not None
    kept = [0, 1, 2, 3]  # the affine's rows and columns
    if len(file.space) == 2:
        kept.remove(2)  # that of z
    return _as_itk(file, file.place.affine[np.ix_(kept, kept)])


def _tiff_as_itk_or_pillow(file: LabelFile) -> Presentation:
    """MONAI reads TIFF with ITK. Where that is not installed, an image can only have come through Pillow."""
    if not has_itk:
        return _as_pillow(file)
    affine = np.eye(min(len(file.space), SPATIAL_AXES) + 1)
    if file.resolution is not None:
        affine[[0, 1], [0, 1]] = MILLIMETRES_A_METRE / np.array(file.resolution)
    return _as_itk(file, orientation_ras_lps(affine))


def _unchanged_axes(file: LabelFile) -> list[int]:
    return list(range(len(file.shape)))


def _space_reversed(file: LabelFile) -> list[int]:
    dims = len(file.space)
    return [*reversed(range(dims)), *range(dims, len(file.shape))]


def _meta(spatial_shape: tuple[int, ...], affine: Array | None, *, has_channels: bool) -> Meta:
    meta: Meta = {
        MetaKeys.SPATIAL_SHAPE: np.array(spatial_shape),
        MetaKeys.SPACE: SpaceKeys.RAS,
        MetaKeys.ORIGINAL_CHANNEL_DIM: NO_CHANNEL,
    }
    if has_channels:
        meta[MetaKeys.ORIGINAL_CHANNEL_DIM] = -1
    if affine is not None:
        meta[MetaKeys.ORIGINAL_AFFINE] = affine.copy()
        meta[MetaKeys.AFFINE] = affine.copy()
    return meta


READERS: dict[str, Callable[[LabelFile], Presentation]] = {
    "NIfTI": _as_nibabel,
    "MGZ": _as_stored,
    "NRRD": _as_nrrd,
    "NumPy": _as_numpy,
    "NumPy archive": _as_numpy,
    "HDF5": _as_numpy,
    "MetaImage": _metaimage_as_itk,
    "TIFF": _tiff_as_itk_or_pillow,
    "PNG": _as_pillow,
    "JPEG": _as_pillow,
    "GIF": _as_pillow,
    "BMP": _as_pillow,
}
