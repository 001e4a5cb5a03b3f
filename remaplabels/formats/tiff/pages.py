"""Accounting for every page of a TIFF."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import math
import struct
import threading
from collections.abc import Iterator
from typing import NamedTuple

import tifffile
from tifffile import TiffFile, TiffPage, TiffPageSeries

from remaplabels.engine.axes import Shape
from remaplabels.errors import LabelFileError
from remaplabels.formats.damage import damaged
from remaplabels.formats.labelfile import UPRIGHT
from remaplabels.formats.tiff import microscopy

MOST_PAGES = 2**20
UNKNOWN_AXIS = "Q"  # tifffile's letter for an axis of which nothing is known
SAMPLE_AXIS = "S"


class Stack(NamedTuple):
    """The pages that hold the label, and how they stack."""

    pages: list[TiffPage]  # as they come in the stack; only the first, if the rest have no directory of their own
    shape: Shape  # of the axes before the rows
    axes: str  # their letters, such as TZC


class Pages(NamedTuple):
    """Every page of a file, by what it is for."""

    stack: Stack
    overviews: list[TiffPage]
    mask: TiffPage | None


class _Complaints(logging.Filter):
    """Collects the errors that tifffile logs in this thread. It reads on past damage, and says so only in its log."""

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
def opened(path: str) -> Iterator[TiffFile]:
    """The open file. If tifffile logs an error meanwhile, leaving the context raises it.

    A program may have turned logging off, so all that would change a label is also checked directly.
    """
    logger = logging.getLogger("tifffile")
    complaints = _Complaints()
    logger.addFilter(complaints)
    try:
        # These makers' own layouts would hide pages from the count. As plain TIFF, each page is accounted for.
        with TiffFile(path, is_lsm=False, is_ndpi=False, is_scanimage=False, is_mmstack=False) as tiff:
            yield tiff
    finally:
        logger.removeFilter(complaints)
    if complaints.errors:
        raise damaged(complaints.errors[0].rpartition("> ")[2])  # What comes before that is an object's repr.


def pages_of(tiff: TiffFile) -> Pages:
    """Sort the pages into label, mask and overviews. A file with any other page is refused."""
    every_page = _every_page(tiff)
    full_size = [page for page in every_page if not page.is_reduced]
    if not full_size:
        raise LabelFileError("it holds only previews of an image")
    labels = [page for page in full_size if not page.is_mask]
    if not labels:  # A mask with no image is itself the label.
        labels = full_size
    first = labels[0]
    kind = _kind_of(first)
    for page in labels[1:]:
        if _kind_of(page) != kind:
            raise LabelFileError(f"its pages differ, and form no one label: {kind}, and {_kind_of(page)}")
    mask = _mask_among(full_size, labels)

    overviews = [page for page in every_page if page.is_reduced and not page.is_mask]
    if first.subifds:
        for page in labels:
            overviews += _overviews_below(page)
    if first.is_ome or first.is_imagej or first.is_shaped:
        stack = _described_stack(tiff, labels)
    else:
        stack = _plain_stack(labels)
    return Pages(stack=stack, overviews=overviews, mask=mask)


def _mask_among(full_size: list[TiffPage], labels: list[TiffPage]) -> TiffPage | None:
    first = labels[0]
    masks = [page for page in full_size if page.is_mask and page is not first]
    if not masks:
        return None
    mask = masks[0]
    has_same_size = (mask.imagelength, mask.imagewidth) == (first.imagelength, first.imagewidth)
    if len(masks) > 1 or len(labels) > 1 or not has_same_size:
        raise LabelFileError("it has a mask that is not the size of its label, or one for each of several pages")
    return mask


def _every_page(tiff: TiffFile) -> list[TiffPage]:
    count = len(tiff.pages)
    if not 0 < count <= MOST_PAGES:
        raise damaged(f"it has {count:,} pages")
    if _number_at(tiff, tiff.pages.next_page_offset, tiff.tiff.offsetformat):
        raise damaged(f"its pages break off after number {count:,}")
    pages = [tiff.pages.get(index, aspage=True) for index in range(count)]
    for page in pages:
        _check_page(tiff, page)
    return pages


def _check_page(tiff: TiffFile, page: TiffPage) -> None:
    if len(page.tags) != _number_at(tiff, page.offset, tiff.tiff.tagnoformat):
        raise damaged("one of its tags cannot be read")
    has_size = all(isinstance(length, int) and length > 0 for length in page.shaped)
    if page.dtype is None or not has_size:
        raise LabelFileError("a page of it has no pixels of a type that can be read")
    # tifffile cuts a list of offsets short if it is too long, so the count is taken from the tag.
    if page.is_tiled:
        offsets_tag = page.tags.get("TileOffsets")
    else:
        offsets_tag = page.tags.get("StripOffsets")
    if offsets_tag is None or not offsets_tag.count == len(page.databytecounts) == math.prod(page.chunked):
        raise damaged("it does not list the strips or tiles that its size needs")
    segments = set(zip(page.dataoffsets, page.databytecounts, strict=True))  # Equal tiles may be stored once.
    end = 0
    for offset, size in sorted(segments):
        is_half_sparse = (offset == 0) != (size == 0)  # A tile that is left out has neither an offset nor a size.
        if offset + size > tiff.filehandle.size or is_half_sparse:
            raise damaged("some of its pixels lie outside it")
        if offset < end:
            raise damaged("its strips or tiles overlap")
        end = offset + size


def _number_at(tiff: TiffFile, offset: int, format: str) -> int:
    tiff.filehandle.seek(offset)
    return int(struct.unpack(format, tiff.filehandle.read(struct.calcsize(format)))[0])


def _kind_of(page: TiffPage) -> str:
    """All in which the pages of one label must be alike, in words for a message."""
    orientation = page.tags.valueof("Orientation", UPRIGHT)
    kind = f"{page.dtype} of shape {page.shape}"
    if page.photometric != tifffile.PHOTOMETRIC.MINISBLACK:
        kind += f" as {getattr(page.photometric, 'name', page.photometric)}"
    if page.colormap is not None:
        kind += f" with palette {hashlib.blake2b(page.colormap.tobytes(), digest_size=8).hexdigest()}"
    if orientation != UPRIGHT:
        kind += f" in orientation {orientation}"
    return kind


def _overviews_below(page: TiffPage) -> list[TiffPage]:
    below = list(page.pages or ())
    if any(not other.keyframe.is_reduced for other in below):
        raise LabelFileError("it holds further images below its pages, which would be lost")
    return below


def _plain_stack(labels: list[TiffPage]) -> Stack:
    """The pages one after another. Each may have a depth of its own."""
    lengths = {UNKNOWN_AXIS: len(labels), "Z": labels[0].imagedepth}
    axes = "".join(axis for axis, length in lengths.items() if length > 1)
    return Stack(labels, shape=tuple(lengths[axis] for axis in axes), axes=axes)


def _described_stack(tiff: TiffFile, labels: list[TiffPage]) -> Stack:
    """The stack of a file whose first page has a description that says how the pages stack."""
    first = labels[0]
    declared = microscopy.declared_planes(first)
    if len(labels) == 1 and declared == 1 and not first.is_shaped:
        return _plain_stack(labels)
    every_series = [series for series in tiff.series if _holds_labels(series)]
    if len(every_series) > 1:
        if first.is_ome or any(series.size != first.size for series in every_series):
            raise LabelFileError(f"it holds {len(every_series)} separate images: save each in a file of its own")
        return _plain_stack(labels)  # It was written a page at a time.

    (series,) = every_series
    pages = _pages_of_series(tiff, series, labels, declared)
    rows_axis = 0
    if "Y" in series.axes:
        rows_axis = series.axes.index("Y")
    axes = ""
    shape = []
    for axis, length in zip(series.axes[:rows_axis], series.shape, strict=False):
        if axis != SAMPLE_AXIS:
            axes += axis
            shape.append(length)

    planes = series.size // first.size * first.imagedepth
    if math.prod(shape) == planes:
        return Stack(pages, shape=tuple(shape), axes=axes)
    # The described shape is not one of whole planes, so they are taken one after another.
    if planes > 1:
        return Stack(pages, shape=(planes,), axes=UNKNOWN_AXIS)
    return Stack(pages, shape=(), axes=UNKNOWN_AXIS)


def _holds_labels(series: TiffPageSeries) -> bool:
    return not series.keyframe.is_reduced and not series.keyframe.is_mask


def _pages_of_series(tiff: TiffFile, series: TiffPageSeries, labels: list[TiffPage], declared: int) -> list[TiffPage]:
    """The label's pages as they come in the series, once it is known that the two have the same ones."""
    page_count = series.size // labels[0].size
    listed = [page for page in series.pages if page is not None]
    is_one_block = len(labels) == 1 and series.dataoffset is not None  # Only its first page has a directory.
    lacks_pages = len(listed) < page_count and not is_one_block
    if declared > page_count or lacks_pages:
        raise damaged(f"it declares {max(declared, page_count):,} pages, and holds {len(labels):,}")
    if is_one_block and series.dataoffset + series.nbytes > tiff.filehandle.size:
        raise damaged("some of its pixels lie outside it")
    if len(labels) > page_count:
        raise LabelFileError(f"it has {len(labels):,} pages, and its description accounts for {page_count:,}")
    if is_one_block:
        return labels

    by_offset = {page.offset: page for page in labels}
    if {page.offset for page in listed} != by_offset.keys():
        raise damaged("its description does not list its own pages")
    return [by_offset[page.offset] for page in listed]
