"""From the path of a table, or a name, to a legend."""

from __future__ import annotations

import os
from pathlib import Path

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import find_legend
from remaplabels.errors import ConventionError
from remaplabels.text import printable

MEGABYTE = 2**20
MAX_BYTES = 32 * MEGABYTE
MAX_JSON_BYTES = 512 * MEGABYTE  # COCO keeps its categories in one file with all its annotations.
TABLE_SUFFIXES = {".json", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".clr", ".qml", ".ctbl"}


def resolve_legend(given: str | os.PathLike[str]) -> Legend:
    """Look up a name, unless it is a file or is plainly meant as one."""
    if not isinstance(given, str):
        return read_legend(given)
    path = Path(given)
    looks_like_path = path.suffix.lower() in TABLE_SUFFIXES or len(path.parts) > 1
    if looks_like_path or path.is_file():
        return read_legend(path)
    return find_legend(given)


def read_legend(path: str | os.PathLike[str], name: str | None = None) -> Legend:
    """Read a table, whichever tool wrote it. ``name`` replaces the one that the file gives it."""
    # Most programs name a built-in convention, and need none of the readers.
    from remaplabels.catalog.rows import plain
    from remaplabels.catalog.tables import Source, read_table

    path = Path(path)
    try:
        return read_table(Source(path, text=plain(_text_of(path)), given_name=name))
    except UnicodeError:
        problem = "it is not UTF-8 text. Save it with that encoding ('CSV UTF-8' in a spreadsheet)"
    except OSError as error:
        problem = str(error.strerror)
    except RecursionError:
        problem = "it is nested too deeply to be a label table"
    except ValueError as error:
        problem = str(error)
    raise ConventionError(printable(f"{path}: {problem}"))


def _text_of(path: Path) -> str:
    limit = MAX_BYTES
    if path.suffix.lower() == ".json":
        limit = MAX_JSON_BYTES
    too_large = f"it is over {limit // MEGABYTE} MB, the limit for a label table"
    with path.open(encoding="utf-8-sig") as file:
        if path.stat().st_size > limit:
            raise ConventionError(too_large)
        text = file.read(limit + 1)
    if len(text) > limit:  # A pipe does not tell its size beforehand.
        raise ConventionError(too_large)
    if "\0" in text:
        raise UnicodeError  # UTF-16 without a byte order mark decodes as UTF-8, with a zero in each character.
    return text
