"""Searching some paths for label files, and accounting for every other file there."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from remaplabels.commands.paths import extension_of, is_strictly_within, is_within
from remaplabels.commands.patterns import is_annotation, is_specific, picked, without_numbers
from remaplabels.commands.selection import LeftOut, Selection, Why
from remaplabels.commands.tree import ListedFolder, Tree, list_tree
from remaplabels.formats import labelme
from remaplabels.formats.file_types import FORMATS, format_of, labels_among, split_name
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.text import printable

# These files hold pixels or points in a format that we do not read.
UNREAD_FORMATS = frozenset(
    {".avif", ".exr", ".heic", ".j2k", ".jp2", ".jxl", ".pbm", ".pfm", ".pgm", ".pnm", ".ppm", ".psd", ".tga", ".webp"}
    | {".czi", ".dcm", ".dicom", ".ima", ".mnc", ".nc", ".nd2", ".svs", ".vrt", ".vtk"}
    | {".b2nd", ".bin", ".bz2", ".label", ".las", ".laz", ".mat", ".pt", ".zst"}
)
# These files are no labels, however they are named.
DOCUMENTS = frozenset(
    {".doc", ".docx", ".htm", ".html", ".log", ".md", ".pdf", ".rst", ".txt"}
    | {".cfg", ".csv", ".geojson", ".ini", ".json", ".toml", ".tsv", ".xls", ".xlsx", ".xml", ".yaml", ".yml"}
    | {".ipynb", ".md5", ".pkl", ".py", ".sh", ".sha256"}
)


def select(
    paths: Sequence[str], patterns: Sequence[str], *, usual_patterns: Sequence[str] = (), images: str | None = None
) -> Selection:
    """Find the label files.

    Args:
        paths: Folders to search, and files, each of which is taken for a label.
        patterns: The user's patterns, which always apply.
        usual_patterns: A convention's patterns. They apply if the user gave none, to a folder where they match a file.
        images: The folder of the images. Under it, a file is a label only if it is named as one.
    """
    selection = Selection()
    seen: set[str] = set()
    for path in paths:
        if not os.path.exists(path):
            raise ValueError(f"there is no file or folder {printable(path)}")
        if os.path.isdir(path):
            _FolderSearch(path, list_tree(path, seen), images).add_to(selection, patterns, usual_patterns)
        else:
            selection.files[path] = os.path.basename(path)
            selection.roots[path] = [path]
    selection.left_out = [item for item in selection.left_out if item.path not in selection.files]
    return selection


def select_in(folder: ListedFolder, patterns: Sequence[str], *, usual_patterns: Sequence[str] = ()) -> Selection:
    """Do as ``select`` does for one folder, without listing it again each time."""
    selection = Selection()
    _FolderSearch(folder.path, folder.tree, images=None).add_to(selection, patterns, usual_patterns)
    return selection


class _LabelNames(NamedTuple):
    """How the labels that were found are named."""

    patterns: Sequence[str]  # which picked them
    series: set[str]  # their names, without extensions and numbers
    extensions: set[str]


class _FolderSearch:
    """The search of one of the folders that were given. In its methods, ``below`` is a subfolder."""

    def __init__(self, root: str, tree: Tree, images: str | None) -> None:
        self.root = root
        self.tree = tree
        self.readable = {below: labels_among(names) for below, names in tree.folders.items()}
        for below, name in map(os.path.split, tree.not_files):
            self.readable[below] = [other for other in self.readable[below] if other != name]
        # A folder of labels that lies inside the images' folder was named for its labels, and holds no images.
        self.image_folders: set[str] = set()
        if images is not None and not is_strictly_within(root, images):
            self.image_folders = {below for below in tree.folders if is_within(os.path.join(root, below), images)}

    def add_to(self, selection: Selection, patterns: Sequence[str], usual_patterns: Sequence[str]) -> None:
        if not patterns and self._match_some_data(usual_patterns):
            patterns = usual_patterns
        labels = {below: self._labels(below, names, patterns) for below, names in self.readable.items()}
        paths = _sorted_paths(labels)
        prefix = os.path.join(self.root, "")
        selection.roots[self.root] = [prefix + path for path in paths]
        selection.files.update(zip(selection.roots[self.root], paths, strict=True))
        selection.aliases.update(self.tree.aliases)
        for error in self.tree.unlisted:
            selection.findings.append(Finding(error.filename, ERROR, "unreadable", str(error.strerror)))

        file_count = sum(map(len, self.tree.folders.values()))
        if file_count > len(paths):
            self._account_for_the_rest(selection, labels, patterns)
        selection.left_out += [LeftOut(prefix + path, path, Why.HIDDEN) for path in sorted(self.tree.hidden)]

    def _match_some_data(self, patterns: Sequence[str]) -> bool:
        """Whether the patterns pick any file that holds pixels, even one in a format that we do not read."""
        if any(self._labels(below, names, patterns) for below, names in self.readable.items()):
            return True
        for below, names in self.tree.folders.items():
            unread = [name for name in names if extension_of(name) in UNREAD_FORMATS]
            if self._labels(below, unread, patterns):
                return True
        return False

    def _labels(self, below: str, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
        """Those of the names in one subfolder that are taken for labels."""
        folder = os.path.abspath(os.path.join(self.root, below))
        if patterns:
            names = picked(folder, names, patterns)
        if below not in self.image_folders:
            return list(names)
        specific_patterns = [pattern for pattern in patterns if is_specific(pattern)]
        asked_for = set(picked(folder, names, specific_patterns))
        return [name for name in names if name in asked_for or is_annotation(os.path.join(below, name))]

    def _account_for_the_rest(
        self, selection: Selection, labels: Mapping[str, list[str]], patterns: Sequence[str]
    ) -> None:
        """Leave out each file that is no label, unless it is named like one and cannot be opened, which is an error."""
        label_names = _LabelNames(patterns, series=set(), extensions=set())
        for names in labels.values():
            label_names.series.update(without_numbers(name.partition(".")[0]) for name in names)
            label_names.extensions.update(split_name(name)[1] for name in names)
        for below in sorted(self.tree.folders):
            self._account_for_subfolder(selection, below, set(labels[below]), label_names)
        if patterns:
            selection.patterns[self.root] = patterns

    def _account_for_subfolder(
        self, selection: Selection, below: str, labels: set[str], label_names: _LabelNames
    ) -> None:
        readable = set(self.readable[below])
        labels_last = sorted(readable, key=lambda name: name in labels)  # so that a label wins a stem that is shared
        by_stem = {split_name(name)[0]: name for name in labels_last}
        why_not_picked = Why.IMAGES
        if label_names.patterns and below not in self.image_folders:
            why_not_picked = Why.NAME

        for name in self.tree.folders[below]:
            if name in labels:
                continue
            path = os.path.join(below, name)
            is_dead_label = path in self.tree.not_files and format_of(name) is not None
            owner = None
            if not is_dead_label:
                owner = _named_after(name, by_stem)

            if name in readable:
                why = why_not_picked
            elif owner in labels or (labels and name == labelme.NAMES):
                why = Why.SIDECAR
            elif owner is None and self._is_named_like_labels(below, name, label_names):
                selection.findings.append(self._unreadable(path))
                continue
            else:
                why = Why.TYPE
            selection.left_out.append(LeftOut(os.path.join(self.root, path), path, why))

    def _is_named_like_labels(self, below: str, name: str, label_names: _LabelNames) -> bool:
        """Whether a file that we cannot open is likely to have been meant as a label."""
        extension = extension_of(name)
        is_dead = os.path.join(below, name) in self.tree.not_files
        if is_dead and not extension:
            return below not in self.image_folders  # It may have been a folder of labels.
        if extension in DOCUMENTS:
            return False
        stem = name.partition(".")[0]
        in_other_formats = [stem + known for known in label_names.extensions]
        if not self._labels(below, [name, *in_other_formats], label_names.patterns):
            return False
        if is_dead and format_of(name) is not None:
            return True
        return extension in UNREAD_FORMATS or without_numbers(stem) in label_names.series

    def _unreadable(self, file_below: str) -> Finding:
        path = os.path.join(self.root, file_below)
        if file_below not in self.tree.not_files:
            extension = extension_of(file_below)
            if not extension:
                extension = "extensionless"
            detail = f"it is named like the labels, and we do not read {extension} files"
            advice = f"Save it as one of {' '.join(FORMATS)}, or move it away."
        elif os.path.islink(path):
            detail = f"it is a link to {os.readlink(path)}, which is not there"
            advice = "Mount or fetch what it leads to, or remove it."
        else:
            detail = "it is no ordinary file"
            advice = "Remove it."
        return Finding(path, ERROR, "unreadable", detail, advice)


def _sorted_paths(names_by_folder: Mapping[str, list[str]]) -> list[str]:
    paths = []
    for folder, names in names_by_folder.items():
        prefix = os.path.join(folder, "")
        paths += [prefix + name for name in names]
    return sorted(paths)


def _named_after(name: str, by_stem: Mapping[str, str]) -> str | None:
    """The file that this one is named after, as ``a.pgw`` and ``a.png.aux.xml`` are named after ``a.png``."""
    stem = name
    while "." in stem:
        stem = stem.rpartition(".")[0]
        if stem in by_stem:
            return by_stem[stem]
    return None
