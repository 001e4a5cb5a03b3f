"""Listing all that lies below a folder."""

from __future__ import annotations

import os
from collections import deque
from dataclasses import dataclass, field

from remaplabels.caching import cached_property

# Operating systems and file servers leave these behind. They count as hidden.
LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}


@dataclass
class Tree:
    """What a folder holds. Each path is relative to that folder.

    Attributes:
        folders: The sorted names of the files in each folder.
        hidden: The files that are hidden or litter, or that lie in such a folder.
        not_files: The dead links, pipes and the like. Their names are in ``folders`` too.
        aliases: The links to folders that are listed already, each with the real path of that folder.
        unlisted: The error of each folder that could not be read.
    """

    folders: dict[str, list[str]] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)
    not_files: set[str] = field(default_factory=set)
    aliases: dict[str, str] = field(default_factory=dict)
    unlisted: list[OSError] = field(default_factory=list)


class ListedFolder:
    """A folder that is listed once, when its tree is first needed."""

    def __init__(self, path: str) -> None:
        self.path = path

    @cached_property
    def tree(self) -> Tree:
        return list_tree(self.path, seen=set())


def list_tree(root: str, seen: set[str]) -> Tree:
    """List a folder and all below it, following links.

    ``seen`` has the real paths of the folders that must not be entered again, and gains those that are listed here.
    Links wait until last, so that a folder is listed under its own name and not under that of a link to it.
    """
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
        names: list[str] = []
        tree.folders[below] = names
        for entry in entries:
            if entry.name[0] == "." or entry.name in LITTER:
                tree.hidden += _files_in(entry, os.path.join(below, entry.name))
            elif not entry.is_symlink() and entry.is_file():
                names.append(entry.name)
            elif not os.path.isdir(entry.path):
                names.append(entry.name)
                if not os.path.isfile(entry.path):
                    tree.not_files.add(os.path.join(below, entry.name))
            elif entry.is_symlink():
                waiting.append(os.path.join(below, entry.name))
            else:
                waiting.appendleft(os.path.join(below, entry.name))
    return tree


def _files_in(entry: os.DirEntry[str], below: str) -> list[str]:
    """The paths of all the files in a hidden folder, or the path of a hidden file itself."""
    if not entry.is_dir(follow_symlinks=False):
        return [below]
    files = []
    for folder, _, names in os.walk(entry.path):
        folder_below = below + folder.removeprefix(entry.path)
        files += [os.path.join(folder_below, name) for name in names]
    return files
