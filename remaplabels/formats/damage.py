"""Saying why a file cannot be read, and the limits past which none is."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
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


def damaged(detail: str) -> LabelFileError:
    return DamagedFileError(f"it is damaged or truncated: {printable(detail)}")


@contextlib.contextmanager
def blaming_the_file() -> Iterator[None]:
    """Each library has its own ways to fail on a damaged file. An exception of our own code passes as it is."""
    try:
        yield
    except (LabelFileError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror and error.errno:
            raise LabelFileError(error.strerror) from error
        if _raised_by_us(error.__traceback__) and not isinstance(error, ABOUT_BYTES):
            raise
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
