"""Choosing the label files under some paths, and accounting for every other file there."""

from __future__ import annotations

import enum
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from remaplabels.commands.patterns import is_annotation, is_specific, picked, without_numbers
from remaplabels.commands.tree import Tree, list_tree
from remaplabels.formats import labelme
from remaplabels.formats.file_types import FORMATS, format_of, labels_among, split_name
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.text import counted, listed, printable

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Extensions of what holds pixels or points in a format that we do not read.
UNREAD_FORMATS = frozenset(
    {".avif", ".exr", ".heic", ".j2k", ".jp2", ".jxl", ".pbm", ".pfm", ".pgm", ".pnm", ".ppm", ".psd", ".tga", ".webp"}
    | {".czi", ".dcm", ".dicom", ".ima", ".mnc", ".nc", ".nd2", ".svs", ".vrt", ".vtk"}
    | {".b2nd", ".bin", ".bz2", ".label", ".las", ".laz", ".mat", ".pt", ".zst"}
)
# Those of what is no label, however it is named.
DOCUMENTS = frozenset(
    {".doc", ".docx", ".htm", ".html", ".log", ".md", ".pdf", ".rst", ".txt"}
    | {".cfg", ".csv", ".geojson", ".ini", ".json", ".toml", ".tsv", ".xls", ".xlsx", ".xml", ".yaml", ".yml"}
    | {".ipynb", ".md5", ".pkl", ".py", ".sh", ".sha256"}
)


class Why(enum.Enum):
    """The reasons for which a file is left out."""

    NAME = "not named like the labels"
    IMAGES = "among the images"
    SIDECAR = "beside a label"
    TYPE = "of another type"
    HIDDEN = "hidden"


class LeftOut(NamedTuple):
    path: str
    below: str  # the folder that was given
    why: Why


@dataclass
class Selection:
    files: dict[str, str] = field(default_factory=dict)  # each with its path below the folder that was given
    roots: dict[str, list[str]] = field(default_factory=dict)  # the files under each path that was given
    patterns: dict[str, Sequence[str]] = field(default_factory=dict)  # those that picked them there, if any did
    left_out: list[LeftOut] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # about what may be labels, and cannot be opened
    aliases: dict[str, str] = field(default_factory=dict)  # as in a Tree

    def move(self, into_files: Mapping[str, str], out: Sequence[LeftOut]) -> None:
        """Take more files for labels, and leave others out."""
        moved = {*into_files, *(item.path for item in out)}
        self.left_out = [*(item for item in self.left_out if item.path not in moved), *out]
        self.files.update(into_files)
        for item in out:
            self.files.pop(item.path, None)
        for root in self.roots if moved else ():
            start = os.path.join(root, "")
            self.roots[root] = [path for path in self.files if path == root or path.startswith(start)]

    def require_labels(self, patterns: Sequence[str]) -> None:
        if self.files or self.findings:
            return
        which = f" that match {' or '.join(patterns)}" if patterns else ""
        message = f"found no label files{which} in {', '.join(self.roots)}.{self.note}"
        if any(item.why is Why.IMAGES for item in self.left_out):
            message += " Pick them by name with --pattern."
        raise ValueError(printable(message))

    @property
    def reasons(self) -> dict[str, str]:
        """Why each file was left out."""
        return {item.path: item.why.value for item in self.left_out}

    @property
    def note(self) -> str:
        """A sentence to follow another, or "" if nothing was left out."""
        parts = []
        for why in Why:
            names = [os.path.basename(item.path) for item in self.left_out if item.why is why]
            reason = why.value
            if why is Why.NAME:
                patterns = dict.fromkeys(pattern for picks in self.patterns.values() for pattern in picks)
                reason = f"not named like {' or '.join(patterns)}"
            if names:
                parts.append(f"{counted(len(names), 'file')} {reason} ({listed(names, 1)})")
        return f" Left out {', and '.join(parts)}." if parts else ""


def as_list(given: Paths | None) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(item) for item in given or ()]


def select(
    paths: Sequence[str], patterns: Sequence[str], usual: Sequence[str] = (), images: str | None = None
) -> Selection:
    """The user's ``patterns`` always apply, and a convention's ``usual`` ones only in a folder where they match.

    Under ``images``, only what is named as a label is one.
    """
    selection = Selection()
    seen: set[str] = set()
    for path in paths:
        if not os.path.exists(path):
            raise ValueError(f"there is no file or folder {printable(path)}")
        if os.path.isdir(path):
            _Folder(path, list_tree(path, seen), images).add_to(selection, patterns, usual)
        else:
            selection.files[path] = os.path.basename(path)
            selection.roots[path] = [path]
    selection.left_out = [item for item in selection.left_out if item.path not in selection.files]
    return selection


def extension_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_within(path: str, folder: str) -> bool:
    path, folder = os.path.realpath(path), os.path.realpath(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


class _Folder:
    """One of the folders that were given."""

    def __init__(self, root: str, tree: Tree, images: str | None) -> None:
        self.root, self.tree = root, tree
        self.readable = {below: labels_among(names) for below, names in tree.folders.items()}
        for below, name in map(os.path.split, tree.no_files):
            self.readable[below] = [other for other in self.readable[below] if other != name]
        self.among_images: set[str] = set()
        if images is not None and not (is_within(root, images) and not is_within(images, root)):
            self.among_images = {below for below in tree.folders if is_within(os.path.join(root, below), images)}

    def add_to(self, selection: Selection, patterns: Sequence[str], usual: Sequence[str]) -> None:
        if not patterns and any(self._labels(below, names, usual) for below, names in self._data_files()):
            patterns = usual
        labels = {below: self._labels(below, names, patterns) for below, names in self.readable.items()}
        paths = sorted(os.path.join(below, name) if below else name for below in labels for name in labels[below])
        start = os.path.join(self.root, "")
        selection.roots[self.root] = [start + path for path in paths]
        selection.files.update(zip(selection.roots[self.root], paths, strict=True))
        selection.aliases.update(self.tree.aliases)
        selection.findings += [Finding(e.filename, ERROR, "unreadable", str(e.strerror)) for e in self.tree.unlisted]

        if sum(map(len, self.tree.folders.values())) > len(paths):
            self._account_for_the_rest(selection, labels, patterns)
        selection.left_out += [LeftOut(start + path, path, Why.HIDDEN) for path in sorted(self.tree.hidden)]

    def _data_files(self) -> Iterable[tuple[str, list[str]]]:
        for below, names in self.readable.items():
            yield below, names
        for below, names in self.tree.folders.items():
            yield below, [name for name in names if extension_of(name) in UNREAD_FORMATS]

    def _labels(self, below: str, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
        """Those of the names in one folder that are taken for labels."""
        folder = os.path.abspath(os.path.join(self.root, below))
        if patterns:
            names = picked(folder, names, patterns)
        if below not in self.among_images:
            return list(names)
        by_name = set(picked(folder, names, [pattern for pattern in patterns if is_specific(pattern)]))
        return [name for name in names if name in by_name or is_annotation(os.path.join(below, name))]

    def _account_for_the_rest(
        self, selection: Selection, labels: dict[str, list[str]], patterns: Sequence[str]
    ) -> None:
        series = {without_numbers(name.partition(".")[0]) for names in labels.values() for name in names}
        extensions = {split_name(name)[1] for names in labels.values() for name in names}
        for below in sorted(self.tree.folders):
            chosen, readable = set(labels[below]), set(self.readable[below])
            owners = {split_name(name)[0]: name for name in sorted(readable, key=chosen.__contains__)}
            for name in self.tree.folders[below]:
                if name in chosen:
                    continue
                path = os.path.join(below, name)
                owner = None if format_of(name) and path in self.tree.no_files else _owner(name, owners)
                if name in readable:
                    why = Why.NAME if patterns and below not in self.among_images else Why.IMAGES
                elif name == labelme.NAMES and chosen:
                    why = Why.SIDECAR
                elif owner is not None:
                    why = Why.SIDECAR if owner in chosen else Why.TYPE
                elif self._is_named_like_labels(below, name, patterns, series, extensions):
                    selection.findings.append(self._unreadable(path))
                    continue
                else:
                    why = Why.TYPE
                selection.left_out.append(LeftOut(os.path.join(self.root, path), path, why))
        if patterns:
            selection.patterns[self.root] = patterns

    def _is_named_like_labels(
        self, below: str, name: str, patterns: Sequence[str], series: set[str], extensions: set[str]
    ) -> bool:
        """Of a file in no format that we read."""
        extension, stem = extension_of(name), name.partition(".")[0]
        is_dead = os.path.join(below, name) in self.tree.no_files
        if is_dead and not extension:
            return below not in self.among_images  # it may have been a folder of them
        if extension in DOCUMENTS:
            return False
        if not self._labels(below, [name, *(stem + known for known in extensions)], patterns):
            return False
        return (
            (is_dead and format_of(name) is not None) or extension in UNREAD_FORMATS or without_numbers(stem) in series
        )

    def _unreadable(self, below: str) -> Finding:
        path = os.path.join(self.root, below)
        if below in self.tree.no_files and not os.path.islink(path):
            return Finding(path, ERROR, "unreadable", "it is no ordinary file", "Remove it.")
        if below in self.tree.no_files:
            detail = f"it is a link to {os.readlink(path)}, which is not there"
            return Finding(path, ERROR, "unreadable", detail, "Mount or fetch what it leads to, or remove it.")
        detail = f"it is named like the labels, and we do not read {extension_of(below) or 'extensionless'} files"
        return Finding(path, ERROR, "unreadable", detail, f"Save it as one of {' '.join(FORMATS)}, or move it away.")


def _owner(name: str, files: dict[str, str]) -> str | None:
    """The file that this one is named after, among ``files`` by their stems."""
    stem = name
    while "." in stem:
        stem = stem.rpartition(".")[0]
        if stem in files:
            return files[stem]
    return None
