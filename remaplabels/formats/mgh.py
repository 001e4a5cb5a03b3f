"""FreeSurfer's MGZ, through nibabel."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np
from isal import igzip
from nibabel.freesurfer.mghformat import MGHHeader, MGHImage, header_dtype

from remaplabels.dtypes import holds
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output

DTYPES = [np.dtype(name) for name in ("uint8", "int16", "int32")]


def read(path: str) -> LabelFile:
    with igzip.open(path) as stream:
        header = MGHHeader(stream.read(header_dtype.itemsize))  # the rest of it comes after the voxels

    def decode() -> list[Piece]:
        with igzip.open(path) as stream:
            image = MGHImage.from_stream(stream)
            file.header = image.header
            return [((0,) * len(image.shape), np.asarray(image.dataobj))]

    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    file = LabelFile(path, "MGZ", shape, dtype, decode, order="F", affine=header.get_affine(), header=header)
    return file


def write(file: BinaryIO, output: Output, name: str) -> None:
    dtype = next((d for d in DTYPES if d == output.dtype), None) or next(
        (d for d in DTYPES if holds(d, *output.span)), None
    )
    if dtype is None or output.channels or len(output.shape) not in (3, 4):
        raise LabelFileError("MGZ holds a volume of integers of at most 32 bits")
    affine = np.eye(4) if output.affine is None else output.affine
    image = MGHImage(output.array.astype(dtype), affine, output.header("MGZ"))
    image.set_data_dtype(dtype)
    file.write(igzip.compress(image.to_bytes(), 1, mtime=0))
