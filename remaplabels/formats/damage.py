"""Saying why a file cannot be read, and the limits past which none is."""

from __future__ import annotations

import struct
from types import TracebackType

from zlib_ng import zlib_ng

from remaplabels.errors import LabelFileError
from remaplabels.text import printable

MAX_IN_MEMORY = 8 * 2**30  # bytes
MAX_RATIO = 100_000  # of pixel bytes to file bytes; an empty sparse GeoTIFF reaches about 30,000
ALWAYS_FINE = 2**28  # bytes
MAX_HEADER = 2**28  # bytes
DETAIL_LENGTH = 200

# Raised by compiled code, which leaves no frame of its own to show that the fault was not ours.
ABOUT_BYTES = (OSError, EOFError, struct.error, zlib_ng.error, UnicodeError)


class DamagedFileError(LabelFileError):
    """Another copy of the file may be sound."""


class OtherFormatError(LabelFileError):
    """It does not start as files of this format do."""


def damaged(detail: str) -> LabelFileError:
    return DamagedFileError(f"it is damaged or truncated: {printable(detail)}")


class blaming_the_file:  # a class, as a generator's context costs as much as reading a small header
    """Each library has its own ways to fail on a damaged file. An exception of our own code passes as it is."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not isinstance(error, Exception) or isinstance(error, LabelFileError | MemoryError):
            return
        if isinstance(error, OSError) and error.strerror and error.errno:
            raise LabelFileError(error.strerror) from error
        if isinstance(error, ABOUT_BYTES) or not _raised_by_us(traceback):
            raise damaged(" ".join(str(error).split())[-DETAIL_LENGTH:] or type(error).__name__) from error


def _raised_by_us(traceback: TracebackType | None) -> bool:
    assert traceback is not None
    while traceback.tb_next is not None:
        traceback = traceback.tb_next
    return str(traceback.tb_frame.f_globals.get("__name__")).startswith("remaplabels.")


def refuse_if_huge(nbytes: int) -> None:
    if nbytes > MAX_IN_MEMORY:
        limit = f"{MAX_IN_MEMORY // 2**30} GiB"
        raise LabelFileError(f"it declares {nbytes / 2**30:,.0f} GiB of pixels, and the limit for one read is {limit}")


def numbers_in(text: str, kind: type[int] | type[float], what: str, count: int | None = None) -> list[float]:
    """The numbers in a field of a header."""
    try:
        numbers: list[float] = [kind(word) for word in text.split()]
    except ValueError:
        raise damaged(f"its {what} is {text[:DETAIL_LENGTH]!r}") from None
    if count is not None and len(numbers) != count:
        raise damaged(f"its {what} has {len(numbers)} numbers, not {count}")
    return numbers
