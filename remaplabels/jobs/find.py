"""Choosing the label files under some paths."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from remaplabels.formats.names import labels_among
from remaplabels.jobs.report import ERROR, Finding
from remaplabels.text import counted, printable

LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


@dataclass
class Selection:
    files: dict[str, str] = field(default_factory=dict)  # each with its path below the folder that was given
    left_out: int = 0
    patterns: Sequence[str] = ()  # those that left files out
    unlisted: list[OSError] = field(default_factory=list)  # folders that could not be read

    @property
    def note(self) -> str:
        if not self.left_out:
            return ""
        return f" Left out {counted(self.left_out, 'file')} not named like {' or '.join(self.patterns)}."

    @property
    def findings(self) -> list[Finding]:
        return [Finding(error.filename, ERROR, "unreadable", str(error.strerror)) for error in self.unlisted]


def as_list(given: Any) -> list[str]:
    items: Iterable[Any] = [given] if isinstance(given, str | os.PathLike) else given or ()
    return [os.fspath(item) for item in items]


def select(paths: Sequence[str], patterns: Sequence[str], usual: Sequence[str] = (), avoid: str = "") -> Selection:
    """The user's ``patterns`` always apply; a convention's ``usual`` ones only in a folder where they match."""
    selection, seen = Selection(), {os.path.realpath(avoid)} if avoid else set()
    for path in paths:
        if not os.path.exists(path):
            raise ValueError(f"there is no file or folder {printable(path)}")
        if not os.path.isdir(path):
            selection.files[path] = os.path.basename(path)
            continue
        found = walk(path, seen, selection.unlisted)
        root = os.path.abspath(path)
        chosen = [name for name in found if any(matches(os.path.join(root, name), p) for p in patterns or usual)]
        if not patterns and not chosen:
            chosen = found
        selection.files.update((os.path.join(path, name), name) for name in chosen)
        selection.left_out += len(found) - len(chosen)
    if selection.left_out:
        selection.patterns = patterns or usual
    if not selection.files:
        which = f" that match {' or '.join(patterns)}" if patterns else ""
        raise ValueError(printable(f"found no label files{which} in {', '.join(paths)}"))
    return selection


def walk(root: str, seen: set[str], unlisted: list[OSError]) -> list[str]:
    """The files of known formats below ``root``, sorted. Links are followed, but no folder is entered twice."""
    found: list[str] = []
    seen.add(os.path.realpath(root))
    for folder, folders, names in os.walk(root, onerror=unlisted.append, followlinks=True):
        entered = []
        for name in sorted(folders):
            real = os.path.realpath(os.path.join(folder, name))
            if not name.startswith(".") and name not in LITTER and real not in seen:
                seen.add(real)
                entered.append(name)
        folders[:] = entered
        below = folder[len(root) :].lstrip(os.sep)
        found += [os.path.join(below, name) for name in labels_among(names) if not name.startswith(".")]
    return sorted(found)


def matches(path: str, pattern: str) -> bool:
    """Match from the right, in any letter case: ``masks/*.png`` is any PNG in a folder named masks."""
    parts, pattern = path.lower().split(os.sep), pattern.lower().removeprefix("**/")
    if "**" in pattern:
        return fnmatch.fnmatchcase("/".join(parts), "*/" + pattern.replace("**/", "*"))
    wanted = pattern.split("/")
    return len(parts) >= len(wanted) and all(map(fnmatch.fnmatchcase, parts[-len(wanted) :], wanted))
