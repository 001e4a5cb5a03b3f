"""Recognising files that are named after classes, and grouping them into cases."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.name_comparison import NameFinder, is_placeholder, name_key
from remaplabels.catalog.registry import all_legends
from remaplabels.engine.census import take_census
from remaplabels.errors import LabelError, LabelFileError
from remaplabels.formats import labelme
from remaplabels.formats.array_choice import LABEL_WORD
from remaplabels.formats.file_types import labels_among, split_name
from remaplabels.formats.opening import StrPath, open_labels
from remaplabels.text import counted, listed, printable

T = TypeVar("T")

# Label Studio's. The user has no hyphen; the name of the brush's tag and the class, which follow, both may.
BRUSH = re.compile(r"(?P<case>task-\d+-annotation-\d+)-by-[^-]*-(?P<tag_and_class>[^-]+-.+)-\d+")
TASK = "task-"  # which is quicker to look for
SEGMENTATIONS = "segmentations"  # TotalSegmentator's folder in a case
PREVIEW = re.compile(r"preview(_\w+)?\.png")  # and its picture of the result
ROLE = re.compile(rf"(.*[\W_])?({LABEL_WORD.pattern}|images?|img|ct|mri?|scan|volume|pred(iction)?s?)", re.IGNORECASE)
DIGIT = re.compile(r"\d")
MOST_FILES = 2000  # in a folder, past which they are cases and not classes
DECLARED_SHARE = 0.25  # of a folder's files, that must be named after the convention's classes
LIKELY_SHARE = 0.5  # or after those of any dataset
SAMPLED_CASES, SAMPLED_FILES = 3, 3  # that are opened, to see whether they are binary


class ClassFile(NamedTuple):
    path: str
    name: str  # of its class, as the file's name spells it
    is_brush: bool = False  # Label Studio writes a file for each region of a class, with soft edges


class Case(NamedTuple):
    """The files of one label."""

    path: str  # what stands for them: their folder, Label Studio's task in it, or the only file
    files: tuple[ClassFile, ...]

    @property
    def extension(self) -> str:
        return split_name(self.files[0].path)[1]


class Grouping(NamedTuple):
    cases: list[Case]
    others: list[str]  # that are not named after classes
    skipped: list[str]  # the pictures that TotalSegmentator and LabelMe leave beside their masks


def group_into_cases(paths: Iterable[str], legend: Legend | None = None, *, confirm: bool = True) -> Grouping:
    """Find the files that are one for each class, among any label files.

    Label Studio's are known by their pattern. A folder is a case if its files have the names of classes, in
    ``legend`` or in any built-in convention, or the same words as those of other folders.

    Args:
        paths: The label files.
        legend: The convention that they are said to follow, if there is one.
        confirm: Whether to open a few, as masks of indices may be named after their subject too. Pass False where the
            user has said that they are by name.
    """
    finder = None if legend is None else NameFinder(legend)
    paths = list(paths)
    skipped = [path for path in paths if _is_no_mask(path)]
    masks = sorted(set(paths).difference(skipped))
    tasks = _brush_cases(masks, finder)

    folders: dict[str, list[str]] = {}
    for path in _not_in(tasks, masks):
        folders.setdefault(path.rpartition(os.sep)[0], []).append(path)
    few = [files for files in folders.values() if len(files) <= MOST_FILES]
    candidates = [_candidate(os.path.dirname(files[0]), files, finder) for files in few]
    repeats = Counter(file.name for case in candidates for file in case.files)
    cases = [case for case in candidates if _are_classes(case, finder, repeats, is_told=not confirm)]
    if confirm and cases and not _look_binary(cases):
        cases = []
    cases = sorted(cases + tasks)
    return Grouping(cases, _not_in(cases, masks), skipped)


def one_case(given: StrPath | Iterable[StrPath], legend: Legend) -> Case:
    """The case that a user means by a file, a folder or a list of files."""
    if not isinstance(given, str | os.PathLike):
        paths = list(dict.fromkeys(os.fspath(path) for path in given))
        where = os.path.dirname(paths[0]) if paths else ""
    elif os.path.isdir(given):
        paths, where = _masks_in(os.fspath(given)), os.fspath(given)
    elif os.path.exists(given):
        paths, where = [os.fspath(given)], os.fspath(given)
    else:
        raise LabelFileError(f"cannot read {printable(given)}: there is no such file or folder")
    if not paths:
        raise LabelFileError(f"there is no label file in {printable(where) or 'the list'}")

    tasks = _brush_cases(paths, NameFinder(legend))
    if len(tasks) > 1:
        names = [os.path.basename(task.path) for task in tasks]
        raise LabelFileError(
            f"{printable(where)} holds {counted(len(tasks), 'case')}, and not one: {listed(names, 3)}\n"
            f"  Pass the list of one's files, such as {names[0]}-by-*, or convert them all with --from names."
        )
    if tasks and len(tasks[0].files) == len(paths):
        return tasks[0]
    return _case(paths[0] if len(paths) == 1 else where, paths)


def _masks_in(folder: str) -> list[str]:
    if os.path.isdir(os.path.join(folder, SEGMENTATIONS)):
        folder = os.path.join(folder, SEGMENTATIONS)
    names = labels_among(sorted(name for name in os.listdir(folder) if not name.startswith(".")))
    paths = (os.path.join(folder, name) for name in names)
    return [path for path in paths if not _is_no_mask(path)]


def _is_no_mask(path: str) -> bool:
    if not (path.endswith(labelme.PICTURES_BESIDE) or "preview" in path):
        return False
    folder, name = os.path.split(path)
    if name in labelme.PICTURES_BESIDE:
        return os.path.isfile(os.path.join(folder, labelme.NAMES))
    return PREVIEW.fullmatch(name) is not None


def _stem(path: str) -> str:
    return split_name(os.path.basename(path))[0].removesuffix(".seg")


def _case(where: str, paths: Sequence[str]) -> Case:
    return Case(where or os.curdir, tuple(ClassFile(path, _stem(path)) for path in paths))


def _brush_cases(paths: Iterable[str], finder: NameFinder | None) -> list[Case]:
    matches = {path: match for path in paths if TASK in path and (match := BRUSH.fullmatch(_stem(path)))}
    words = _words_in_tag({match["tag_and_class"] for match in matches.values()}, finder)
    files: dict[str, list[ClassFile]] = {}
    for path, match in matches.items():
        name = match["tag_and_class"].split("-", words)[-1]
        case = os.path.join(os.path.dirname(path), match["case"])
        files.setdefault(case, []).append(ClassFile(path, name, is_brush=True))
    return [Case(case, tuple(of_case)) for case, of_case in files.items()]


def _words_in_tag(tags_and_classes: set[str], finder: NameFinder | None) -> int:
    """One, unless several classes start alike, and are all the convention's only without that start."""
    if finder is None or len(tags_and_classes) < 2:
        return 1
    parts = [text.split("-") for text in tags_and_classes]
    for words in range(1, min(map(len, parts))):
        is_shared = len({tuple(part[:words]) for part in parts}) == 1
        if is_shared and all("-".join(part[words:]) in finder for part in parts):
            return words
    return 1


def _not_in(cases: Iterable[Case], paths: Iterable[str]) -> list[str]:
    grouped = {file.path for case in cases for file in case.files}
    return [path for path in paths if path not in grouped]


def _candidate(folder: str, paths: Sequence[str], finder: NameFinder | None) -> Case:
    """A folder, less the files that are named for their role, such as its image or a label of all classes."""
    case = _case(folder, paths)
    files = [file for file in case.files if not ROLE.fullmatch(file.name) or (finder and file.name in finder)]
    return case._replace(files=tuple(files))


def _are_classes(case: Case, finder: NameFinder | None, repeats: Counter[str], is_told: bool) -> bool:
    names = [file.name for file in case.files]
    if not is_told:  # masks are often called 1.png or mask_1.png, whatever the classes are called
        names = [name for name in names if not name.isdecimal() and not is_placeholder(name)]
    declared = [name for name in names if finder is not None and name in finder]
    if declared and len(declared) >= DECLARED_SHARE * len(case.files):
        return True
    words = [name for name in names if not DIGIT.search(name)]
    if len(names) < 2 or not words:  # before the vocabulary is loaded
        return False
    likely = {name for name in names if name_key(name) in _vocabulary()}
    likely |= {word for word in words if repeats[word] > 1}
    return len(likely) >= max(2, LIKELY_SHARE * len(case.files))


@functools.cache
def _vocabulary() -> set[str]:
    names = (name for legend in all_legends() for label in legend.labels for name in (label.name, label.means))
    return {name_key(name) for name in names if name}


def _look_binary(cases: Sequence[Case]) -> bool:
    """Whether most of a sample are. One odd file is a fault of its case, which merging will name."""
    sample = [file for case in _spread(cases, SAMPLED_CASES) for file in _spread(case.files, SAMPLED_FILES)]
    counts = [_distinct_values(file.path) for file in sample]
    if counts == [1]:
        return False  # a lone empty mask may be of any kind
    return 2 * sum(count <= 2 for count in counts) > len(sample)


def _spread(items: Sequence[T], count: int) -> Sequence[T]:
    return items[:: max(1, len(items) // count)][:count]


def _distinct_values(path: str) -> int:
    try:
        file = open_labels(path)
        return len(take_census(file.pieces(), file.channels).values)
    except LabelError:
        return 2  # its name is all that is known of it
