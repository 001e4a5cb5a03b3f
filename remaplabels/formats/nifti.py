"""NIfTI-1 and -2, in one file or as a pair, and Analyze 7.5. nibabel handles the header."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.nifti1 import Nifti1Header, Nifti1PairHeader
from nibabel.nifti2 import Nifti2Header, Nifti2PairHeader
from nibabel.spm2analyze import Spm2AnalyzeHeader

from remaplabels.dtypes import FLOAT64, UINT8, Array
from remaplabels.engine.blocks import Piece
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelFileError
from remaplabels.formats import nifti_extensions, placement, raw
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import MAX_HEADER, damaged
from remaplabels.formats.file_types import split_name
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output

PAIR = (".hdr", ".img")
NIFTI1_LONGEST = 2**15 - 1
SPACE_UNIT_BITS = 7
MILLIMETRES_A_UNIT = {1: 1000.0, 3: 0.001}  # by the code of the unit: metres and microns
FLOAT32_PRECISION = 1e-6
TEXT_FIELDS = ("descrip", "aux_file", "intent_name", "db_name")
GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


@dataclass(frozen=True)
class _Scaled:
    """Applies the header's scaling, and rounds what lies within half a step of a whole number."""

    pixels: raw.RawPixels
    slope: float
    intercept: float

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        for start, stored in self.pixels(False):
            yield start, self._unscaled(stored)

    def _unscaled(self, stored: Array) -> Array:
        values = stored.astype(FLOAT64) * self.slope + self.intercept
        step = 0.0
        if stored.dtype.kind != "f" and abs(self.slope) < 1:  # a longer step cannot tell labels apart
            step = abs(self.slope)
        nearest = np.rint(values)
        slack = step / 2 + FLOAT32_PRECISION * (np.abs(values) + abs(self.intercept))
        slack = np.where(nearest, np.maximum(slack, TOLERANCE), slack)
        return np.asarray(np.where(np.abs(values - nearest) <= slack, nearest, values))


def read(path: str, key: str | None) -> LabelFile:
    header_path = data_path = path
    is_pair = split_name(path)[1] in PAIR
    if is_pair:
        header_path, data_path = _partner(path, ".hdr"), _partner(path, ".img", ".img.gz")
    header = _read_header(header_path, is_pair)
    shape, stored = header.get_data_shape(), header.get_data_dtype()
    colors = len(stored.names or ())
    item = stored[0] if colors else stored
    channel_shape = (colors,) if colors else ()

    skip = header.get_data_offset()
    if not is_pair:
        skip = max(skip, header.single_vox_offset)
    axes = (*range(len(shape))[::-1], *range(len(shape), len(shape) + len(channel_shape)))
    compression = raw.gzip_if_it_is(data_path)
    pixels = raw.RawPixels(data_path, shape[::-1] + channel_shape, item, axes, compression, 0, skip, bool(colors))
    slope, intercept = _scaling(header)
    scaled = (slope, intercept) != (1, 0) and not colors

    file = LabelFile(
        path,
        "NIfTI",
        shape + channel_shape,
        FLOAT64 if scaled else item,
        _Scaled(pixels, slope, intercept) if scaled else pixels,
        streams=True,
        memory_order="F",
        channels=bool(colors),
        scaled=scaled,
        data_file=data_path if is_pair else None,
        header=header,
    )
    if isinstance(header, Nifti1Header):
        unit = MILLIMETRES_A_UNIT.get(int(header["xyzt_units"]) & SPACE_UNIT_BITS, 1.0)
        file.located = placement.scaled(header.get_best_affine(), unit)
        file.names = nifti_extensions.names_in(header.extensions)
    else:
        _place_analyze(file, header_path)
    return file


def _partner(path: str, *extensions: str) -> str:
    stem = split_name(path)[0]
    for extension in extensions:
        for name in stem + extension, stem + extension.upper():
            if os.path.isfile(name):
                return name
    raise LabelFileError(f"it is half of a pair, and has no {extensions[0]} beside it. ERDAS and ENVI are not read")


def _read_header(path: str, is_pair: bool) -> Any:
    kinds = (Nifti1PairHeader, Nifti2PairHeader, Spm2AnalyzeHeader) if is_pair else (Nifti1Header, Nifti2Header)
    with raw.opened(path, raw.gzip_if_it_is(path)) as stream:
        start = stream.read(Nifti2Header.sizeof_hdr)
        kind = next((kind for kind in kinds if kind.may_contain_header(start)), None)
        if kind is None:
            raise LabelFileError("its header is neither NIfTI's nor Analyze's")
        offset = float(kind(start[: kind.sizeof_hdr], check=False)["vox_offset"])
        if not 0 <= offset <= MAX_HEADER:
            raise LabelFileError(f"its header declares {offset:g} bytes, and the limit is {MAX_HEADER // 2**20} MB")
        stream.seek(0)
        header = kind.from_fileobj(stream, check=False)
    if int(header["bitpix"]) not in (0, 8 * header.get_data_dtype().itemsize):
        raise damaged("its header gives two sizes for a voxel")
    header.check_fix()
    return header


def _scaling(header: Any) -> tuple[float, float]:
    """As the standard's own library reads it: a slope of 0, and any number that is not finite, mean none."""
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if not slope or not math.isfinite(slope):
        return 1, 0
    return slope, intercept if math.isfinite(intercept) else 0


def _place_analyze(file: LabelFile, header_path: str) -> None:
    """SPM keeps the affine in a MATLAB file beside the pair."""
    matrix = Path(split_name(header_path)[0] + ".mat")
    if matrix.is_file():
        file.located = placement.Place(nibabel.load(header_path).affine)  # type: ignore[attr-defined, unused-ignore]
    else:
        file.located = placement.Place(file.header.get_best_affine())


def contents(file: LabelFile) -> Contents:
    header = file.header
    found = {f"its {name} field": Weight.OTHER for name in TEXT_FIELDS if name in header and header[name].item()}
    if not isinstance(header, Nifti1Header):
        return found
    if not header["qform_code"] and not header["sform_code"]:
        found["its lack of an orientation, which each tool fills in differently"] = Weight.PLACE
    elif header["qform_code"] and not placement.agree(header.get_qform(), header.get_best_affine(), len(file.space)):
        found["its qform, which differs from its sform"] = Weight.PLACE
    if header["intent_code"]:
        found["its intent code"] = Weight.OTHER
    if len(file.space) > 3 and header["pixdim"][4] not in (0, 1):
        found["the spacing of its fourth axis"] = Weight.OTHER
    return found | nifti_extensions.contents(header.extensions)


def write(path: Path, output: Output) -> None:
    if output.channels and not output.class_channels:
        raise LabelFileError("NIfTI labels are written as indices, not colours")
    stem, extension = split_name(path.name)
    header = _header_for(output, is_pair=extension in PAIR)
    header_path = data_path = path
    if extension in PAIR:
        spelt = str.upper if path.suffix.isupper() else str.lower
        header_path, data_path = (path.with_name(stem + spelt(suffix)) for suffix in PAIR)
        with header_path.open("wb") as file:
            header.write_to(file)
    with data_path.open("wb") as file, raw.gzipping(file, extension == ".nii.gz") as stream:
        if extension not in PAIR:
            header.write_to(stream)
            stream.write(bytes(header.get_data_offset() - stream.tell()))
        for part in output.raveled("F"):
            stream.write(part.view(UINT8).data)


def _header_for(output: Output, is_pair: bool) -> Any:
    old = output.header("NIfTI")
    if isinstance(old, Nifti2Header) or max(output.shape) > NIFTI1_LONGEST:
        kind = Nifti2PairHeader if is_pair else Nifti2Header
    else:
        kind = Nifti1PairHeader if is_pair else Nifti1Header

    if old is not None and output.is_remap:
        header = kind.from_header(old.as_byteswapped("="), check=False)
        header["sizeof_hdr"] = kind.sizeof_hdr
        header["magic"] = kind.pair_magic if is_pair else kind.single_magic
        header.extensions[:] = nifti_extensions.followed(getattr(old, "extensions", []), output)
    else:
        header = kind()
    header.set_data_shape(output.shape)
    if isinstance(old, Nifti1Header):
        for name in GEOMETRY_FIELDS:
            header[name] = old[name]
    else:
        affine = np.eye(4) if output.affine is None else output.affine
        header.set_qform(affine, code="unknown")  # sets the spacing
        header.set_sform(affine, code="aligned")
        header.set_xyzt_units("mm")

    header.set_data_dtype(output.dtype)
    header.set_slope_inter(1, 0)
    header.set_data_offset(0)  # for nibabel to work out
    if output.remapped or (output.like and output.like.scaled):
        header["cal_min"] = header["cal_max"] = 0
        header["aux_file"] = b""  # names a colour table
    return header
