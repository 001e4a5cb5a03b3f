"""Finding the images of some labels, and comparing each label with its images."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from remaplabels.commands.label_search import UNREAD_FORMATS
from remaplabels.commands.pairing import pair
from remaplabels.commands.paths import extension_of, is_within
from remaplabels.commands.patterns import is_annotation, without_numbers
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import LeftOut, Why
from remaplabels.commands.tree import ListedFolder
from remaplabels.formats.file_types import labels_among
from remaplabels.formats.opening import open_labels
from remaplabels.inspection import grids, label_checks
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, Finding, root_causes
from remaplabels.inspection.inspect import FETCH_AGAIN, facts_of, failure_of, grid_of
from remaplabels.inspection.record import Failure, Record
from remaplabels.text import counted, printable

MISALIGNED = "A loader that zips two sorted lists would pair every later file wrongly."


class Images(NamedTuple):
    """An account of every file in the folder of the images."""

    folder: str
    paired: dict[str, list[str]]  # the images of each label
    unpaired: list[str]  # the images that have no label
    unread: Counter[str]  # how many files are in each format that we do not read
    left_out: list[LeftOut]

    def with_own_reasons(self, reasons: Mapping[str, str]) -> dict[str, str]:
        """Add the files that were left out here to a report's reasons, unless it has them already."""
        known = set(map(os.path.abspath, reasons))
        combined = dict(reasons)
        for item in self.left_out:
            if os.path.abspath(item.path) not in known:
                combined[item.path] = item.why.value
        return combined


class _Contents(NamedTuple):
    """The files in the folder of the images, less the labels."""

    readable: dict[str, str]  # each with its path below the folder
    unread: Counter[str]  # how many files are in each format that we do not read
    left_out: list[LeftOut]


def find_images(folder: ListedFolder, labels: Mapping[str, str], label_files: Iterable[str]) -> Images:
    """Pair the labels with the images in a folder.

    Args:
        folder: Where the images are. It may be the whole dataset's folder.
        labels: The name of each label, with the relative path by which to pair it.
        label_files: All the files that the labels are made of, none of which is an image.
    """
    if not os.path.isdir(folder.path):
        raise ValueError(f"there is no folder {printable(folder.path)}")
    label_paths = set(map(os.path.abspath, label_files))
    label_folders = set(map(os.path.dirname, label_paths))
    holds_labels = any(is_within(label_folder, folder.path) for label_folder in label_folders)

    contents = _contents_of(folder, label_paths)
    candidates = contents.readable
    if holds_labels:
        candidates = _without_annotations(contents)
    paired = pair(labels, candidates)
    taken = _all_images_in(paired)
    unpaired = [path for path in candidates if path not in taken]
    if holds_labels:
        unpaired = _like_the_paired(unpaired, taken, label_folders)

    images = taken.union(unpaired)
    others = [LeftOut(path, below, Why.NAME) for path, below in contents.readable.items() if path not in images]
    return Images(folder.path, paired, unpaired, contents.unread, contents.left_out + others)


def _contents_of(folder: ListedFolder, label_paths: set[str]) -> _Contents:
    hidden = [LeftOut(os.path.join(folder.path, below), below, Why.HIDDEN) for below in folder.tree.hidden]
    contents = _Contents(readable={}, unread=Counter(), left_out=hidden)
    for subfolder, names in sorted(folder.tree.folders.items()):
        readable = set(labels_among(names))
        for name in names:
            below = os.path.join(subfolder, name)
            path = os.path.join(folder.path, below)
            if name not in readable:
                contents.left_out.append(LeftOut(path, below, Why.TYPE))
                extension = extension_of(name)
                if extension in UNREAD_FORMATS:
                    contents.unread[extension] += 1
            elif os.path.abspath(path) not in label_paths:
                contents.readable[path] = below
    return contents


def _without_annotations(contents: _Contents) -> dict[str, str]:
    """A folder that holds the labels may hold other annotations of the same cases, and depth maps."""
    images = {}
    for path, below in contents.readable.items():
        if not is_annotation(below) and "depth" not in below:
            images[path] = below
    if not images and not contents.unread:  # The word that marks an annotation names a folder above all the files.
        return contents.readable
    return images


def _all_images_in(paired: Mapping[str, list[str]]) -> set[str]:
    return set().union(*paired.values())


def _like_the_paired(unpaired: Sequence[str], paired: set[str], label_folders: set[str]) -> list[str]:
    """Keep the images that are named or placed like those with a label.

    In a whole dataset's folder, the rest are test images and the like, which are not meant to have one.
    """
    series = set(map(_series, paired))
    image_folders = {folder for folder in map(os.path.dirname, paired) if os.path.abspath(folder) not in label_folders}
    return [path for path in unpaired if _series(path) in series or os.path.dirname(path) in image_folders]


def _series(path: str) -> str:
    """The path, less what tells its case: numbers, and a folder whose name the file repeats."""
    folder, name = os.path.split(path)
    parent, case = os.path.split(folder)
    if case and case in name:
        path = os.path.join(parent, "*", name.replace(case, "*"))
    return without_numbers(path)


def read_headers(images: Images, pool: Pool) -> list[Record]:
    """Make a record of each image, without reading its pixels."""
    paths = sorted(_all_images_in(images.paired).union(images.unpaired))
    return pool.run("Pairing", functools.partial(_header, here=os.getcwd()), paths, _lost)


def _header(path: str, here: str) -> Record:
    try:
        file = open_labels(os.path.join(here, path))
        facts = facts_of(file)._replace(lossy=False, inverted=False, nodata=None)  # These matter only in a label.
        return Record(path, file=facts, grid=grid_of(file))
    except Exception as error:  # One bad file never ends a run.
        return Record(path, failure_of(error))


def _lost(path: str, reason: str) -> Record:
    return Record(path, Failure("unreadable", reason, FETCH_AGAIN))


def compare_with_images(
    images: Images, headers: Sequence[Record], labels: Sequence[Record], expected: Expectation
) -> list[Finding]:
    """Find the unreadable images, the files with no partner, and the labels that are off their image's grid."""
    findings = []
    for header in headers:
        findings += label_checks.findings_of(header, expected)
    not_labels = {record.name for record in labels if not record.is_label}
    findings += [finding for finding in _unpaired(images) if finding.file not in not_labels]
    records = {record.name: record for record in (*labels, *headers)}
    findings += grids.compare(images.paired, {name: record.grid for name, record in records.items() if record.grid})
    return list(root_causes(findings).values())


def _unpaired(images: Images) -> Iterator[Finding]:
    lone_labels = [label for label, found in images.paired.items() if not found]
    if lone_labels and images.unread.total() >= len(lone_labels):  # They may well have images that we cannot open.
        extension, count = images.unread.most_common(1)[0]
        detail = f"it holds {counted(count, f'{extension} file')}, a format that we do not read"
        advice = (
            f"So {counted(len(lone_labels), 'label')} could not be compared with an image. The labels were checked."
        )
        yield Finding(images.folder, ERROR, "unreadable", detail, advice)
    else:
        for label in lone_labels:
            yield Finding(label, ERROR, "unpaired", "it has no image", MISALIGNED)
    for image in images.unpaired:
        yield Finding(image, ERROR, "unpaired", "it has no label", MISALIGNED)
