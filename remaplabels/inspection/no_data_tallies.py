"""Moving no-data into and out of a label's tally, so that a fix can be tried under another rule for no-data."""

from __future__ import annotations

from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.judge import rejudged
from remaplabels.inspection.record import Record, Tally
from remaplabels.no_data import NoDataFound

NO_PIXELS = Tally(stored=(0,), counts=(0,), dtype="q", boundaries=0, singles=0, steps=0)


def with_empty_tally(record: Record, expected: Expectation) -> Record:
    """Give a tally to the record of a file that is all no-data, which has none."""
    if record.labels != () or not record.has_no_data:
        return record
    return rejudged(record._replace(tally=NO_PIXELS), expected)


def with_declared_no_data(record: Record, ignore: int | None) -> Record:
    """The record once ``ignore`` is declared. No-data that this value marks is then counted like any other."""
    file = record.file
    tally = record.tally
    if ignore is None or file is None or tally is None or file.no_data is None:
        return record
    is_marked_by_ignore = file.nodata == ignore and not file.by_mask
    has_channels = isinstance(tally.stored[0], tuple)
    if not is_marked_by_ignore or has_channels:
        return record
    tally = tally._replace(stored=(*tally.stored, ignore), counts=(*tally.counts, file.no_data.pixels))
    return record._replace(tally=tally, file=file._replace(no_data=None))


def without_tagged_pixels(record: Record, expected: Expectation) -> Record:
    """The record as ``convert --ignore-index`` sees it: in a file that tags the ignore value, no mapping moves that."""
    file = record.file
    tally = record.tally
    ignore = expected.given_ignore
    if ignore is None or file is None or tally is None:
        return record
    if file.nodata != ignore or ignore not in tally.stored:
        return record
    counts = dict(zip(tally.stored, tally.counts, strict=True))
    found = NoDataFound(pixels=counts.pop(ignore), first=(), marked_by=f"the value {ignore}")
    rest = NO_PIXELS
    if counts:
        rest = tally._replace(stored=tuple(counts), counts=tuple(counts.values()))
    return rejudged(record._replace(tally=rest, file=file._replace(no_data=found)), expected)
