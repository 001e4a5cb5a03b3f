"""NIfTI-1 and -2, in one file or as a pair, and Analyze 7.5. nibabel handles the header."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import nibabel
import numpy as np
from nibabel.analyze import AnalyzeHeader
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
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output

PAIR = (".hdr", ".img")
PAIR_HEADERS = (Nifti1PairHeader, Nifti2PairHeader, Spm2AnalyzeHeader)
SINGLE_HEADERS = (Nifti1Header, Nifti2Header)
NIFTI1_LONGEST = 2**15 - 1  # voxels on one axis
SPACE_UNIT_BITS = 0b111  # of xyzt_units, whose other bits give the unit of time
MILLIMETRES_A_UNIT = {1: 1000.0, 3: 0.001}  # by the code of the unit: metres and microns
FLOAT32_PRECISION = 1e-6  # the relative error of the slope and the intercept, which the header holds as float32
TEXT_FIELDS = ("descrip", "aux_file", "intent_name", "db_name")
GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


@dataclass(frozen=True)
class _Scaled:
    """A LabelFile's ``decode`` that applies the scaling, and rounds what lies within half a step of a whole number."""

    pixels: raw.RawPixels
    slope: float
    intercept: float

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        for start, stored in self.pixels(at_once=False):
            yield start, self._values_of(stored)

    def _values_of(self, stored: Array) -> Array:
        values = stored.astype(FLOAT64) * self.slope + self.intercept
        step = 0.0
        if stored.dtype.kind != "f" and abs(self.slope) < 1:  # A longer step cannot tell labels apart.
            step = abs(self.slope)
        nearest = np.rint(values)
        slack = step / 2 + FLOAT32_PRECISION * (np.abs(values) + abs(self.intercept))
        # As in a cast, the usual tolerance is not given to what lies near 0, which may be a label divided by 65535.
        slack = np.where(nearest != 0, np.maximum(slack, TOLERANCE), slack)
        return np.asarray(np.where(np.abs(values - nearest) <= slack, nearest, values))


def read(path: str, key: str | None) -> LabelFile:
    header_path = data_path = path
    data_file = None
    is_pair = split_name(path)[1] in PAIR
    if is_pair:
        header_path = _partner(path, ".hdr")
        data_file = data_path = _partner(path, ".img", ".img.gz")
    header = _read_header(header_path, is_pair)
    pixels = _pixels(header, data_path, is_pair)
    shape = tuple(pixels.shape[axis] for axis in pixels.axes)

    dtype = pixels.dtype
    decode: raw.RawPixels | _Scaled = pixels
    slope, intercept = _scaling(header)
    scaled = (slope, intercept) != (1, 0) and not pixels.channels
    if scaled:
        dtype = FLOAT64
        decode = _Scaled(pixels, slope, intercept)

    file = LabelFile(
        filename=path,
        format="NIfTI",
        shape=shape,
        dtype=dtype,
        decode=decode,
        streams=True,
        memory_order="F",
        channels=pixels.channels,
        scaled=scaled,
        data_file=data_file,
        header=header,
    )
    if isinstance(header, Nifti1Header):
        unit = MILLIMETRES_A_UNIT.get(int(header["xyzt_units"]) & SPACE_UNIT_BITS, 1.0)
        file.located = placement.scaled(header.get_best_affine(), unit)
        file.names = nifti_extensions.names_in(header.extensions)
    else:
        file.located = _place_of_analyze(header, header_path)
    return file


def _pixels(header: AnalyzeHeader, data_path: str, is_pair: bool) -> raw.RawPixels:
    stored_shape = header.get_data_shape()[::-1]
    dims = len(stored_shape)
    axes = tuple(reversed(range(dims)))
    dtype = header.get_data_dtype()
    has_colors = bool(dtype.names)
    if has_colors:  # nibabel gives RGB as a record, whose fields become a last axis.
        stored_shape = (*stored_shape, len(dtype.names))
        axes = (*axes, dims)
        dtype = dtype[0]
    skip = header.get_data_offset()
    if not is_pair:
        skip = max(skip, header.single_vox_offset)
    compression = raw.gzip_if_it_is(data_path)
    return raw.RawPixels(data_path, stored_shape, dtype, axes, compression, skip=skip, channels=has_colors)


def _partner(path: str, *extensions: str) -> str:
    """The file of a pair that has one of these extensions."""
    stem = split_name(path)[0]
    for extension in extensions:
        for name in stem + extension, stem + extension.upper():
            if os.path.isfile(name):
                return name
    raise LabelFileError(f"it is half of a pair, and has no {extensions[0]} beside it. ERDAS and ENVI are not read")


def _read_header(path: str, is_pair: bool) -> AnalyzeHeader:
    with raw.opened(path, raw.gzip_if_it_is(path)) as stream:
        start = stream.read(Nifti2Header.sizeof_hdr)
        kind = _kind_of_header(start, is_pair)
        offset = float(kind(start[: kind.sizeof_hdr], check=False)["vox_offset"])
        if not 0 <= offset <= MAX_HEADER:
            raise LabelFileError(f"its header declares {offset:g} bytes, and the limit is {MAX_HEADER // 2**20} MB")
        stream.seek(0)
        header = kind.from_fileobj(stream, check=False)
    bits_of_dtype = 8 * header.get_data_dtype().itemsize
    if int(header["bitpix"]) not in (0, bits_of_dtype):
        raise damaged("its header gives two sizes for a voxel")
    header.check_fix()
    return header


def _kind_of_header(start: bytes, is_pair: bool) -> type[AnalyzeHeader]:
    kinds: tuple[type[AnalyzeHeader], ...] = SINGLE_HEADERS
    if is_pair:
        kinds = PAIR_HEADERS
    for kind in kinds:
        if kind.may_contain_header(start):
            return kind
    raise LabelFileError("its header is neither NIfTI's nor Analyze's")


def _scaling(header: AnalyzeHeader) -> tuple[float, float]:
    """The slope and the intercept. As in the standard's own library, a slope of 0 or a number not finite means none."""
    slope = float(header["scl_slope"])
    intercept = float(header["scl_inter"])
    if slope == 0 or not math.isfinite(slope):
        return 1, 0
    if not math.isfinite(intercept):
        return slope, 0
    return slope, intercept


def _place_of_analyze(header: AnalyzeHeader, header_path: str) -> placement.Place:
    """SPM keeps the affine in a MATLAB file beside the pair, which nibabel reads along with the image."""
    matlab_file = Path(split_name(header_path)[0] + ".mat")
    if matlab_file.is_file():
        return placement.Place(nibabel.load(header_path).affine)  # type: ignore[attr-defined, unused-ignore]
    return placement.Place(header.get_best_affine())


def contents(file: LabelFile) -> Contents:
    header = file.header
    found = {}
    for name in TEXT_FIELDS:
        if name in header and header[name].item():
            found[f"its {name} field"] = Weight.OTHER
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
    found.update(nifti_extensions.contents(header.extensions))
    return found


def write(path: Path, output: Output) -> None:
    if output.channels and not output.class_channels:
        raise LabelFileError("NIfTI labels are written as indices, not colours")
    extension = split_name(path.name)[1]
    header = _header_for(output, is_pair=extension in PAIR)
    if extension in PAIR:
        with _half_of_pair(path, ".hdr").open("wb") as file:
            header.write_to(file)
        with _half_of_pair(path, ".img").open("wb") as file:
            _write_voxels(file, output)
        return
    with path.open("wb") as file, raw.gzipping(file, wanted=extension == ".nii.gz") as stream:
        header.write_to(stream)
        stream.write(bytes(header.get_data_offset() - stream.tell()))
        _write_voxels(stream, output)


def _half_of_pair(path: Path, extension: str) -> Path:
    """The path with this extension, in the letter case of its own."""
    if path.suffix.isupper():
        extension = extension.upper()
    return path.with_name(split_name(path.name)[0] + extension)


def _write_voxels(stream: IO[bytes], output: Output) -> None:
    for part in output.raveled("F"):
        stream.write(part.view(UINT8).data)


def _header_for(output: Output, is_pair: bool) -> Nifti1Header:
    old: AnalyzeHeader | None = output.header("NIfTI")
    is_nifti2 = isinstance(old, Nifti2Header) or max(output.shape) > NIFTI1_LONGEST
    kind = _kind_to_write(is_nifti2=is_nifti2, is_pair=is_pair)
    if old is not None and output.is_remap:
        header = kind.from_header(old.as_byteswapped("="), check=False)
        header["sizeof_hdr"] = kind.sizeof_hdr
        if is_pair:
            header["magic"] = kind.pair_magic
        else:
            header["magic"] = kind.single_magic
        header.extensions[:] = nifti_extensions.still_true(getattr(old, "extensions", []), output)
    else:
        header = kind()
    header.set_data_shape(output.shape)
    _set_geometry(header, old, output)
    header.set_data_dtype(output.dtype)
    header.set_slope_inter(1, 0)
    header.set_data_offset(0)  # nibabel then works it out.
    was_scaled = output.like is not None and output.like.scaled
    if output.remapped or was_scaled:  # The range to display and the name of a colour table are false now.
        header["cal_min"] = header["cal_max"] = 0
        header["aux_file"] = b""
    if output.remapped and may_describe_values("", header["descrip"].item().decode("latin-1")):
        header["descrip"] = b""
    return header


def _kind_to_write(*, is_nifti2: bool, is_pair: bool) -> type[Nifti1Header]:
    kind: type[Nifti1Header]
    if is_nifti2 and is_pair:
        kind = Nifti2PairHeader
    elif is_nifti2:
        kind = Nifti2Header
    elif is_pair:
        kind = Nifti1PairHeader
    else:
        kind = Nifti1Header
    return kind


def _set_geometry(header: Nifti1Header, old: AnalyzeHeader | None, output: Output) -> None:
    if isinstance(old, Nifti1Header):
        for name in GEOMETRY_FIELDS:
            header[name] = old[name]
        return
    affine = output.affine
    if affine is None:
        affine = np.eye(4)
    header.set_qform(affine, code="unknown")  # This is what sets the spacing.
    header.set_sform(affine, code="aligned")
    header.set_xyzt_units("mm")
