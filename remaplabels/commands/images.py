"""Finding the images of some labels, and comparing them."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from remaplabels.commands.pairing import pair
from remaplabels.commands.patterns import is_annotation, without_numbers
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import UNREAD_FORMATS, LeftOut, Why, extension_of, is_within
from remaplabels.commands.tree import list_tree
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
    folder: str
    paired: dict[str, list[str]]  # the images of each label
    unpaired: list[str]
    unread: Counter[str]  # the files in each format that we do not read
    left_out: list[LeftOut]

    def and_left_out(self, reasons: Mapping[str, str]) -> dict[str, str]:
        """``reasons``, and those for the files here that are neither among them nor images."""
        counted_already = set(map(os.path.abspath, reasons))
        more = {
            item.path: item.why.value for item in self.left_out if os.path.abspath(item.path) not in counted_already
        }
        return {**reasons, **more}


def find_images(folder: str, labels: Mapping[str, str], label_files: Iterable[str]) -> Images:
    """``labels`` has the path by which to pair each label, which may be made of several ``label_files``."""
    if not os.path.isdir(folder):
        raise ValueError(f"there is no folder {printable(folder)}")
    tree, own = list_tree(folder, set()), set(map(os.path.abspath, label_files))
    files: dict[str, str] = {}
    unread: Counter[str] = Counter()
    left_out = [LeftOut(os.path.join(folder, below), below, Why.HIDDEN) for below in tree.hidden]
    for parent, names in sorted(tree.folders.items()):
        readable = set(labels_among(names))
        for name in names:
            below = os.path.join(parent, name)
            path = os.path.join(folder, below)
            if name not in readable:
                left_out.append(LeftOut(path, below, Why.TYPE))
                unread.update({extension_of(name)} & UNREAD_FORMATS)
            elif os.path.abspath(path) not in own:
                files[path] = below

    holds_labels = any(is_within(parent, folder) for parent in {os.path.dirname(path) for path in own})
    candidates = files
    if holds_labels:  # and so it may hold other annotations of the same cases
        candidates = {path: below for path, below in files.items() if not is_annotation(below) and "depth" not in below}
        if not candidates and not unread:  # the word is in a folder above them all
            candidates = files
    paired = pair(labels, candidates)
    taken = {image for images in paired.values() for image in images}
    unpaired = [path for path in candidates if path not in taken]
    if holds_labels:
        unpaired = _like_the_paired(unpaired, taken, own)
    accounted = {*taken, *unpaired}
    left_out += [LeftOut(path, below, Why.NAME) for path, below in files.items() if path not in accounted]
    return Images(folder, paired, unpaired, unread, left_out)


def _like_the_paired(unpaired: Sequence[str], paired: set[str], labels: set[str]) -> list[str]:
    """In a whole dataset's folder, the rest are test images, depth maps and the like."""
    series = set(map(_series, paired))
    label_folders = {os.path.dirname(path) for path in labels}
    image_folders = {folder for folder in map(os.path.dirname, paired) if os.path.abspath(folder) not in label_folders}
    return [path for path in unpaired if _series(path) in series or os.path.dirname(path) in image_folders]


def _series(path: str) -> str:
    """The path less what tells its case: numbers, and a folder whose name the file repeats."""
    folder, name = os.path.split(path)
    parent, case = os.path.split(folder)
    if case and case in name:
        path = os.path.join(parent, "*", name.replace(case, "*"))
    return without_numbers(path)


def compare_with_images(images: Images, labels: Sequence[Record], expected: Expectation, pool: Pool) -> list[Finding]:
    paths = sorted({*images.unpaired, *(image for found in images.paired.values() for image in found)})
    headers = pool.run("Pairing", functools.partial(_header, here=os.getcwd()), paths, _lost)
    findings = [finding for header in headers for finding in label_checks.findings_of(header, expected)]
    no_labels = {record.name for record in labels if not record.is_label}
    findings += [finding for finding in _unpaired(images) if finding.file not in no_labels]
    known: Mapping[str, Record] = {record.name: record for record in (*labels, *headers)}
    findings += grids.compare(images.paired, {name: record.grid for name, record in known.items() if record.grid})
    return list(root_causes(findings).values())


def _unpaired(images: Images) -> Iterator[Finding]:
    alone = [label for label, found in images.paired.items() if not found]
    if alone and images.unread.total() >= len(alone):  # they may well have images, which we cannot open
        extension, count = images.unread.most_common(1)[0]
        detail = f"it holds {counted(count, f'{extension} file')}, a format that we do not read"
        advice = f"So {counted(len(alone), 'label')} could not be compared with an image. The labels were checked."
        yield Finding(images.folder, ERROR, "unreadable", detail, advice)
    else:
        yield from (Finding(label, ERROR, "unpaired", "it has no image", MISALIGNED) for label in alone)
    yield from (Finding(image, ERROR, "unpaired", "it has no label", MISALIGNED) for image in images.unpaired)


def _header(path: str, here: str) -> Record:
    try:
        file = open_labels(os.path.join(here, path))
        facts = facts_of(file)._replace(lossy=False, inverted=False, nodata=None)  # which matter only in a label
        return Record(path, file=facts, grid=grid_of(file))
    except Exception as error:  # one bad file never ends a run
        return Record(path, failure_of(error))


def _lost(path: str, why: str) -> Record:
    return Record(path, Failure("unreadable", why, FETCH_AGAIN))
