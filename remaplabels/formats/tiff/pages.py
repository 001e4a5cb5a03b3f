"""Accounting for every page of a TIFF."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import math
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import tifffile

from remaplabels.engine.axes import Shape
from remaplabels.errors import LabelFileError
from remaplabels.formats.damage import damaged
from remaplabels.formats.tiff import microscopy

MOST_PAGES = 2**20


class Pages(NamedTuple):
    labels: list[Any]  # in the order of the stack; only the first, if the rest follow it with no directory of their own
    stack: Shape  # the axes before the rows
    axes: str  # their letters, such as TZC
    overviews: list[Any]
    mask: Any | None


class _Complaints(logging.Filter):
    """What tifffile logs in this thread. It reads on past damage, and only says so there."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self._thread = threading.get_ident()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.thread != self._thread:
            return True
        if record.levelno >= logging.ERROR:
            self.errors.append(record.getMessage())
        return False


@contextlib.contextmanager
def opened(path: str) -> Iterator[Any]:
    """A program may have turned logging off, so all that changes a label is also checked directly."""
    logger, complaints = logging.getLogger("tifffile"), _Complaints()
    logger.addFilter(complaints)
    try:
        # These makers' own layouts would hide pages from the count. As plain TIFF, each page is accounted for.
        with tifffile.TiffFile(path, is_lsm=False, is_ndpi=False, is_scanimage=False, is_mmstack=False) as tiff:
            yield tiff
    finally:
        logger.removeFilter(complaints)
    if complaints.errors:
        raise damaged(complaints.errors[0].rpartition("> ")[2])


def pages_of(tiff: Any) -> Pages:
    every = _every_page(tiff)
    full_size = [page for page in every if not page.is_reduced]
    labels = [page for page in full_size if not page.is_mask] or full_size
    masks = [page for page in full_size if page.is_mask and page is not labels[0]]
    if not labels:
        raise LabelFileError("it holds only previews of an image")
    first = labels[0]
    kind = _kind_of(first)
    for page in labels[1:]:
        if _kind_of(page) != kind:
            raise LabelFileError(f"its pages differ, and form no one label: {kind}, and {_kind_of(page)}")
    if masks and (len(masks) > 1 or len(labels) > 1 or masks[0].shaped[2:4] != first.shaped[2:4]):
        raise LabelFileError("it has a mask that is not the size of its label, or one for each of several pages")

    overviews = [page for page in every if page.is_reduced and not page.is_mask]
    for page in labels if first.subifds else ():
        overviews += _overviews_below(page)
    mask = masks[0] if masks else None
    if not (first.is_ome or first.is_imagej or first.is_shaped):
        return Pages(labels, *_plain_stack(labels), overviews, mask)
    return Pages(*_described_stack(tiff, labels), overviews, mask)


def _every_page(tiff: Any) -> list[Any]:
    count = len(tiff.pages)
    if not 0 < count <= MOST_PAGES:
        raise damaged(f"it has {count:,} pages")
    if _number_at(tiff, tiff.pages.next_page_offset, tiff.tiff.offsetformat):
        raise damaged(f"its pages break off after number {count:,}")
    pages = [tiff.pages.get(index, aspage=True) for index in range(count)]
    for page in pages:
        _check(tiff, page)
    return pages


def _check(tiff: Any, page: Any) -> None:
    if len(page.tags) != _number_at(tiff, page.offset, tiff.tiff.tagnoformat):
        raise damaged("one of its tags cannot be read")
    if page.dtype is None or not all(isinstance(length, int) and length > 0 for length in page.shaped):
        raise LabelFileError("a page of it has no pixels of a type that can be read")
    listing = page.tags.get("TileOffsets" if page.is_tiled else "StripOffsets")  # tifffile cuts a long one short
    if listing is None or not listing.count == len(page.databytecounts) == math.prod(page.chunked):
        raise damaged("it does not list the strips or tiles that its size needs")
    end = 0
    for offset, size in sorted(set(zip(page.dataoffsets, page.databytecounts, strict=True))):  # equal tiles may be one
        if offset + size > tiff.filehandle.size or bool(offset) != bool(size):  # a sparse tile has neither
            raise damaged("some of its pixels lie outside it")
        if offset < end:
            raise damaged("its strips or tiles overlap")
        end = offset + size


def _number_at(tiff: Any, offset: int, format: str) -> int:
    tiff.filehandle.seek(offset)
    return int(struct.unpack(format, tiff.filehandle.read(struct.calcsize(format)))[0])


def _kind_of(page: Any) -> str:
    orientation = page.tags.valueof("Orientation", 1)
    kind = f"{page.dtype} of shape {page.shape}"
    if page.photometric != tifffile.PHOTOMETRIC.MINISBLACK:
        kind += f" as {getattr(page.photometric, 'name', page.photometric)}"
    if page.colormap is not None:
        kind += f" with palette {hashlib.blake2b(page.colormap.tobytes(), digest_size=8).hexdigest()}"
    if orientation != 1:
        kind += f" in orientation {orientation}"
    return kind


def _overviews_below(page: Any) -> list[Any]:
    below = list(page.pages or ())
    if any(not other.keyframe.is_reduced for other in below):
        raise LabelFileError("it holds further images below its pages, which would be lost")
    return below


def _plain_stack(labels: list[Any]) -> tuple[Shape, str]:
    lengths = {"Q": len(labels), "Z": labels[0].imagedepth}
    axes = "".join(axis for axis, length in lengths.items() if length > 1)
    return tuple(lengths[axis] for axis in axes), axes


def _described_stack(tiff: Any, labels: list[Any]) -> tuple[list[Any], Shape, str]:
    """Where the first page's description says how the pages stack."""
    first = labels[0]
    declared = microscopy.declared_planes(first)
    if len(labels) == 1 and declared == 1 and not first.is_shaped:
        return labels, *_plain_stack(labels)
    every_series = [series for series in tiff.series if not series.keyframe.is_reduced and not series.keyframe.is_mask]
    if len(every_series) > 1:
        if first.is_ome or any(series.size != first.size for series in every_series):
            raise LabelFileError(f"it holds {len(every_series)} separate images: save each in a file of its own")
        return labels, *_plain_stack(labels)  # a stack that was written a page at a time

    (series,) = every_series
    planes = series.size // first.size
    listed = [page for page in series.pages if page is not None]
    is_one_block = len(labels) == 1 and series.dataoffset is not None
    if declared > planes or (len(listed) < planes and not is_one_block):
        raise damaged(f"it declares {max(declared, planes):,} pages, and holds {len(labels):,}")
    if is_one_block and series.dataoffset + series.nbytes > tiff.filehandle.size:
        raise damaged("some of its pixels lie outside it")
    if len(labels) > planes:
        raise LabelFileError(f"it has {len(labels):,} pages, and its description accounts for {planes:,}")

    by_offset = {page.offset: page for page in labels}
    in_order = labels if is_one_block else [by_offset.get(page.offset) for page in listed]
    if len({id(page) for page in in_order if page is not None}) != len(labels):
        raise damaged("its description does not list its own pages")
    rows_axis = series.axes.index("Y") if "Y" in series.axes else 0
    before = [
        (axis, length) for axis, length in zip(series.axes[:rows_axis], series.shape, strict=False) if axis != "S"
    ]
    stack = tuple(length for _, length in before)
    if math.prod(stack) != planes * first.imagedepth:
        return in_order, (planes * first.imagedepth,) if planes * first.imagedepth > 1 else (), "Q"
    return in_order, stack, "".join(axis for axis, _ in before)
