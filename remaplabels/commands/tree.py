"""Listing all that lies below a folder."""

from __future__ import annotations

import os
from collections import deque
from dataclasses import dataclass, field

LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}


@dataclass
class Tree:
    """Paths are below the root."""

    folders: dict[str, list[str]] = field(default_factory=dict)  # the sorted names of the files in each
    hidden: list[str] = field(default_factory=list)  # files that are hidden or litter, or lie in such a folder
    no_files: set[str] = field(default_factory=set)  # dead links, pipes and the like, which are among the names too
    aliases: dict[str, str] = field(default_factory=dict)  # links to folders that are listed already, and their targets
    unlisted: list[OSError] = field(default_factory=list)  # folders that could not be read


def list_tree(root: str, seen: set[str]) -> Tree:
    """Links are followed, but no folder in ``seen`` is entered again. A folder is listed under its own name first."""
    tree = Tree()
    waiting = deque([""])
    while waiting:
        below = waiting.popleft()
        folder = os.path.join(root, below)
        real = os.path.realpath(folder)
        if real in seen:
            tree.aliases[below] = real
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            tree.unlisted.append(error)
            continue
        names = tree.folders[below] = []
        for entry in entries:
            if entry.name[0] == "." or entry.name in LITTER:
                tree.hidden += _files_in(entry, os.path.join(below, entry.name))
            elif not entry.is_symlink() and entry.is_file():
                names.append(entry.name)
            elif not os.path.isdir(entry.path):
                names.append(entry.name)
                if not os.path.isfile(entry.path):
                    tree.no_files.add(os.path.join(below, entry.name))
            elif entry.is_symlink():
                waiting.append(os.path.join(below, entry.name))
            else:
                waiting.appendleft(os.path.join(below, entry.name))
    return tree


def _files_in(entry: os.DirEntry[str], below: str) -> list[str]:
    if not entry.is_dir(follow_symlinks=False):
        return [below]
    start = len(entry.path)
    return [below + os.path.join(folder, name)[start:] for folder, _, names in os.walk(entry.path) for name in names]
