"""NIfTI-1 and -2, streamed. nibabel handles the header, zlib-ng inflates, and ISA-L deflates."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from zlib_ng import gzip_ng

from remaplabels.dtypes import Array
from remaplabels.engine.blocks import PIECE, Piece, blocks
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import LabelFile, refuse_if_huge
from remaplabels.formats.output import Output

MAX_HEADER = 2**28  # bytes, extensions included
LABEL_TABLES = {4, 8, 30, 32}  # extensions that may name values: AFNI, XCEDE, Caret and CIFTI


def _open(path: str) -> Any:
    with open(path, "rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip_ng.open(path) if zipped else open(path, "rb")


def read(path: str) -> LabelFile:
    with _open(path) as file:
        start = file.read(Nifti2Header.sizeof_hdr)
        kind = next((k for k in (Nifti1Header, Nifti2Header) if k.may_contain_header(start)), None)
        if kind is None:
            raise LabelFileError("it is damaged, or is no NIfTI file")
        if kind(start[: kind.sizeof_hdr], check=False).get_data_offset() > MAX_HEADER:
            raise LabelFileError(f"its header declares over {MAX_HEADER // 2**20} MB, which is the limit")
        file.seek(0)
        header = kind.from_fileobj(file)
    shape, stored = header.get_data_shape(), header.get_data_dtype()
    slope, intercept = header.get_slope_inter()
    scaled = slope is not None and (slope, intercept) != (1, 0)
    colors = len(stored.names or ())

    def decode() -> Iterator[Piece]:
        with _open(path) as file:
            file.seek(max(header.get_data_offset(), kind.single_vox_offset))
            for block in blocks(shape[::-1], PIECE, whole_rows=len(shape) > 1):
                lengths = [part.stop - part.start for part in block]
                refuse_if_huge(size := math.prod(lengths) * stored.itemsize)
                if len(data := file.read(size)) < size:
                    raise LabelFileError("it is truncated")
                piece = np.frombuffer(data, stored).reshape(lengths)
                piece = np.stack([piece[name].T for name in stored.names], -1) if colors else piece.T
                yield tuple(part.start for part in block)[::-1], _unscaled(piece, slope, intercept) if scaled else piece
            file.read(1)  # reaches gzip's checksum

    dtype = stored[0] if colors else np.dtype(float) if scaled else stored
    return LabelFile(
        path,
        "NIfTI",
        (*shape, colors) if colors else shape,
        dtype,
        decode,
        streams=True,
        order="F",
        channels=colors > 0,
        affine=header.get_best_affine(),
        scaled=scaled,
        header=header,
    )


def _unscaled(raw: Array, slope: float, intercept: float) -> Array:
    """Apply the scaling, and round what lies within half a step of a whole number. Other fractions stay."""
    values = raw.astype(np.float64) * slope + intercept
    step = abs(slope) if raw.dtype.kind != "f" and abs(slope) < 1 else 0  # a longer step cannot tell labels apart
    nearest = np.rint(values)
    slack = step / 2 + 1e-6 * (np.abs(values) + abs(intercept))  # the header holds float32
    return np.where(np.abs(values - nearest) <= np.where(nearest, np.maximum(slack, TOLERANCE), slack), nearest, values)


def write(file: BinaryIO, output: Output, name: str) -> None:
    if output.channels:
        raise LabelFileError("NIfTI labels are written as indices, not colours")
    if (original := output.header("NIfTI")) is not None:
        header = original.as_byteswapped("=")
        header.extensions[:] = [
            x for x in original.extensions if not output.remapped or x.get_code() not in LABEL_TABLES
        ]
    else:
        header = (Nifti1Header if max(output.shape) < 2**15 else Nifti2Header)()
        affine = np.eye(4) if output.affine is None else output.affine
        header.set_data_shape(output.shape)
        header.set_qform(affine, code="unknown")  # sets the spacing
        header.set_sform(affine, code="aligned")
    header.set_data_dtype(output.dtype)
    header.set_slope_inter(1, 0)
    header.set_data_offset(0)  # for nibabel to work out
    if output.remapped or (output.like and output.like.scaled):
        header["cal_min"] = header["cal_max"] = 0
        header["aux_file"] = b""  # names a colour table
    zipped = igzip.IGzipFile("", "wb", 1, file, mtime=0) if name.endswith(".gz") else contextlib.nullcontext(file)
    with zipped as stream:
        header.write_to(stream)
        stream.write(bytes(header.get_data_offset() - stream.tell()))
        for piece in (piece for _, piece in output.pieces) if output.order == "F" else [output.array]:
            stream.write(piece.ravel("F").view(np.uint8).data)
