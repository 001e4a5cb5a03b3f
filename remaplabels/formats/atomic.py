"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import filecmp
import os
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

PART = ".remaplabels-part"


def write_atomically(path: Path, write: Callable[[BinaryIO], object], overwrite: bool, dry_run: bool) -> bool:
    """Write through a hidden file beside ``path``, and return whether that changes it.

    Without ``overwrite``, a file that is there must already be the same.
    """
    folder = Path(tempfile.gettempdir()) if dry_run else path.parent
    folder.mkdir(parents=True, exist_ok=True)
    part = folder / f".{uuid.uuid4().hex}{PART}"
    try:
        with part.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file() and filecmp.cmp(part, path, shallow=False):
            return False
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError(path)
        if not dry_run:
            os.replace(part, path)
        return True
    finally:
        part.unlink(missing_ok=True)


def remove_leftovers(folder: str) -> None:
    """The hidden files of a process that was killed."""
    for part in Path(folder).glob(f".*{PART}"):
        part.unlink(missing_ok=True)
