"""MetaImage, through SimpleITK. Its arrays are in z, y, x order."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
import SimpleITK as sitk

from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read(path: str) -> LabelFile:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(path)
    reader.ReadImageInformation()
    dims, samples = reader.GetDimension(), reader.GetNumberOfComponents()
    shape = (*reader.GetSize()[::-1], *[samples] * (samples > 1))
    affine = None
    if dims <= 3:
        affine = np.eye(4)
        affine[:dims, :dims] = (np.reshape(reader.GetDirection(), (dims, dims)) * reader.GetSpacing())[:, ::-1]
        affine[:dims, 3] = reader.GetOrigin()
        affine = LPS @ affine

    def decode() -> list[Piece]:
        return [((0,) * len(shape), sitk.GetArrayFromImage(reader.Execute()))]

    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if not key.startswith("ITK_")}
    header = fields, reader.GetOrigin(), reader.GetSpacing(), reader.GetDirection()
    return LabelFile(path, "MetaImage", shape, dtype, decode, channels=samples > 1, affine=affine, header=header)


def write(file: BinaryIO, output: Output, name: str) -> None:
    dims = len(output.shape) - output.channels
    if dims not in (2, 3, 4):
        raise LabelFileError(f"MetaImage cannot hold shape {output.shape}")
    image = sitk.GetImageFromArray(output.array, isVector=output.channels)
    header = output.header("MetaImage")
    if header is None and output.affine is not None and dims <= 3:
        affine = LPS @ output.affine
        axes = affine[:dims, :dims][:, ::-1]
        spacing = np.linalg.norm(axes, axis=0)
        header = {}, affine[:dims, 3].tolist(), spacing.tolist(), (axes / spacing).ravel().tolist()
    if header is not None:
        fields, origin, spacing, direction = header
        image.SetOrigin(origin)
        image.SetSpacing(spacing)
        image.SetDirection(direction)
        for key, value in fields.items():
            image.SetMetaData(key, value)
    with tempfile.TemporaryDirectory() as folder:  # SimpleITK writes only to a name that ends in .mha
        sitk.WriteImage(image, path := str(Path(folder, "labels.mha")), useCompression=True)
        with open(path, "rb") as written:
            shutil.copyfileobj(written, file)
