"""Reading the tables that users already have."""

from __future__ import annotations

import os
from pathlib import Path

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import find_legend
from remaplabels.errors import ConventionError
from remaplabels.text import printable

MAX_BYTES = 2**25
MAX_JSON_BYTES = 2**29  # COCO keeps its categories in one file with all its annotations
TABLE_SUFFIXES = {".json", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".clr", ".qml", ".ctbl"}


def resolve_legend(given: str | os.PathLike[str]) -> Legend:
    """A name, unless it is a file or is plainly meant as one."""
    path = Path(given)
    is_path = (
        not isinstance(given, str) or path.suffix.lower() in TABLE_SUFFIXES or len(path.parts) > 1 or path.is_file()
    )
    return read_legend(path) if is_path else find_legend(str(given))


def read_legend(path: str | os.PathLike[str], name: str | None = None) -> Legend:
    """The table in a file, whichever tool wrote it. ``name`` replaces the one that the file gives it."""
    from remaplabels.catalog.rows import plain  # most programs name a built-in convention
    from remaplabels.catalog.tables import Source, read_table

    path = Path(path)
    try:
        return read_table(Source(path, plain(_text_of(path)), name))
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
    limit = MAX_JSON_BYTES if path.suffix.lower() == ".json" else MAX_BYTES
    with path.open(encoding="utf-8-sig") as file:
        is_too_large = path.stat().st_size > limit
        text = "" if is_too_large else file.read(limit + 1)  # a pipe does not tell its size
    if is_too_large or len(text) > limit:
        raise ConventionError(f"it is over {limit // 2**20} MB, the limit for a label table")
    if "\0" in text:
        raise UnicodeError
    return text
