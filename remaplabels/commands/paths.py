"""Small questions about paths."""

from __future__ import annotations

import os
from collections.abc import Iterable


def as_list(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None) -> list[str]:
    """Turn an argument that takes one path or pattern, or several, or none, into a list."""
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    if not given:
        return []
    return [os.fspath(item) for item in given]


def extension_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_within(path: str, folder: str) -> bool:
    """Whether the path is the folder or lies inside it, once links are followed."""
    real_path = os.path.realpath(path)
    real_folder = os.path.realpath(folder)
    return real_path == real_folder or real_path.startswith(os.path.join(real_folder, ""))


def is_strictly_within(path: str, folder: str) -> bool:
    """Whether the path lies inside the folder, and is not the folder itself."""
    return is_within(path, folder) and not is_within(folder, path)
