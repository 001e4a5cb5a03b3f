"""Saying why a file cannot be read, and the limits past which none is."""

from __future__ import annotations

import struct
from types import TracebackType
from typing import TypeVar

from zlib_ng import zlib_ng

from remaplabels.errors import LabelFileError
from remaplabels.text import printable

MAX_IN_MEMORY = 8 * 2**30  # bytes of pixels in one read
MAX_RATIO = 100_000  # of pixel bytes to file bytes; an empty sparse GeoTIFF reaches about 30,000
ALWAYS_FINE = 2**28  # bytes of pixels up to which that ratio is not checked
MAX_HEADER = 2**28  # bytes
DETAIL_LENGTH = 200  # characters that a message quotes from a file, or from a library's error

# Compiled code raises these, and leaves no frame of its own to show that the fault was not ours.
ERRORS_ABOUT_BYTES = (OSError, EOFError, struct.error, zlib_ng.error, UnicodeError)

Number = TypeVar("Number", int, float)


class DamagedFileError(LabelFileError):
    """The file is damaged or truncated, so another copy of it may be sound."""


class OtherFormatError(LabelFileError):
    """The file does not start as files of this format do."""


def damaged(detail: str) -> LabelFileError:
    return DamagedFileError(f"it is damaged or truncated: {printable(detail)}")


class blaming_the_file:
    """A context that reports a library's error as damage to the file, since each library fails in its own ways.

    An exception of our own code passes as it is. This is a class because entering a generator's context takes as long
    as reading a small header.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not isinstance(error, Exception) or isinstance(error, LabelFileError | MemoryError):
            return
        if isinstance(error, OSError) and error.strerror and error.errno:
            raise LabelFileError(error.strerror) from error
        if isinstance(error, ERRORS_ABOUT_BYTES) or not _raised_by_us(traceback):
            detail = " ".join(str(error).split())[-DETAIL_LENGTH:]
            if not detail:
                detail = type(error).__name__
            raise damaged(detail) from error


def _raised_by_us(traceback: TracebackType | None) -> bool:
    assert traceback is not None
    while traceback.tb_next is not None:
        traceback = traceback.tb_next
    return str(traceback.tb_frame.f_globals.get("__name__")).startswith("remaplabels.")


def refuse_if_huge(nbytes: int) -> None:
    if nbytes > MAX_IN_MEMORY:
        limit = f"{MAX_IN_MEMORY // 2**30} GiB"
        raise LabelFileError(f"it declares {nbytes / 2**30:,.0f} GiB of pixels, and the limit for one read is {limit}")


def numbers_in(text: str, kind: type[Number], what: str, count: int) -> list[Number]:
    """The ``count`` numbers in a field of a header. A message calls the field ``what``."""
    try:
        numbers = [kind(word) for word in text.split()]
    except ValueError:
        raise damaged(f"its {what} is {text[:DETAIL_LENGTH]!r}") from None
    if len(numbers) != count:
        raise damaged(f"its {what} has {len(numbers)} numbers, not {count}")
    return numbers


def number_in(text: str, kind: type[Number], what: str) -> Number:
    """The one number in a field of a header."""
    return numbers_in(text, kind, what, count=1)[0]
