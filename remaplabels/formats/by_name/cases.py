"""Recognising files that are named after classes, and grouping them into cases."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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

# Label Studio names a brush's mask so. The user has no hyphen, but the tag and the class that follow may both have.
BRUSH = re.compile(r"(?P<case>task-\d+-annotation-\d+)-by-[^-]*-(?P<tag_and_class>[^-]+-.+)-\d+")
BRUSH_START = "task-"  # Looking for this first is quicker than matching every path.
SEGMENTATIONS = "segmentations"  # TotalSegmentator writes a case's masks into a folder of this name.
PREVIEW = re.compile(r"preview(_\w+)?\.png")  # It may add a picture of the result.
SLICER_SUFFIX = ".seg"  # 3D Slicer puts this before the extension, as in liver.seg.nrrd.
# These names say what a file is for, and not which class it holds.
ROLE = re.compile(rf"(.*[\W_])?({LABEL_WORD.pattern}|images?|img|ct|mri?|scan|volume|pred(iction)?s?)", re.IGNORECASE)
DIGIT = re.compile(r"\d")

MOST_CLASS_FILES = 2000  # The files of a folder with more are cases, and not classes.
DECLARED_SHARE = 0.25  # A folder is a case if this share of its files is named after the convention's classes,
LIKELY_SHARE = 0.5  # or if this share is named after the classes of any dataset, or as files in other folders are.
FEWEST_LIKELY_NAMES = 2  # One such name may be chance.
SAMPLED_CASES = 3  # Of this many cases,
SAMPLED_FILES = 3  # this many files each are opened, to see whether they are binary.
BINARY_VALUES = 2


class ClassFile(NamedTuple):
    """A file that holds one class, or a file that names its values and is read as a case of its own."""

    path: str
    name: str  # of its class, as the file's name spells it
    is_brush: bool = False  # whether it is from Label Studio, which writes each region apart, with soft edges


class Case(NamedTuple):
    """The files of one label."""

    path: str  # what stands for them: their folder, Label Studio's task in it, or the only file
    files: tuple[ClassFile, ...]

    @property
    def extension(self) -> str:
        return split_name(self.files[0].path)[1]


class Grouping(NamedTuple):
    cases: list[Case]
    others: list[str]  # the files that are not named after classes
    previews: list[str]  # the pictures that TotalSegmentator and LabelMe leave beside their masks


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
    finder = None
    if legend is not None:
        finder = NameFinder(legend)
    paths = list(paths)
    previews = [path for path in paths if _is_preview(path)]
    masks = sorted(set(paths).difference(previews))
    brush_cases = _brush_cases(masks, finder)

    candidates = _folders_as_cases(_not_in(brush_cases, masks), finder)
    name_counts = Counter(file.name for file in files_of(candidates))
    folder_cases = [case for case in candidates if _is_named_by_class(case, finder, name_counts, by_name=not confirm)]
    if confirm and folder_cases and not _look_binary(folder_cases):
        folder_cases = []
    cases = sorted(folder_cases + brush_cases)
    return Grouping(cases, _not_in(cases, masks), previews)


def one_case(given: StrPath | Iterable[StrPath], legend: Legend) -> Case:
    """The case that a user means by a file, a folder or a list of files."""
    if isinstance(given, str | os.PathLike):
        where = os.fspath(given)
        paths = _masks_at(where)
    else:
        paths = list(dict.fromkeys(os.fspath(path) for path in given))
        if not paths:
            raise LabelFileError("there is no label file in the list")
        where = os.path.dirname(paths[0])

    brush_cases = _brush_cases(paths, NameFinder(legend))
    if len(brush_cases) > 1:
        names = [os.path.basename(case.path) for case in brush_cases]
        raise LabelFileError(
            f"{printable(where)} holds {counted(len(brush_cases), 'case')}, and not one: {listed(names, most=3)}\n"
            f"  Pass the list of one's files, such as {names[0]}-by-*, or convert them all with --from names."
        )
    if brush_cases and len(brush_cases[0].files) == len(paths):
        return brush_cases[0]
    if len(paths) == 1:
        where = paths[0]
    return _case(where, paths)


def files_of(cases: Iterable[Case]) -> Iterator[ClassFile]:
    for case in cases:
        yield from case.files


def stem_of(path: str) -> str:
    """A file's name, without its folder or the extension of its format.

    >>> stem_of("case_1/liver.nii.gz")
    'liver'
    """
    return split_name(os.path.basename(path))[0]


def _masks_at(path: str) -> list[str]:
    """The masks in a case's folder, or else the file itself. There is at least one."""
    if not os.path.exists(path):
        raise LabelFileError(f"cannot read {printable(path)}: there is no such file or folder")
    if not os.path.isdir(path):
        return [path]
    folder = path
    if os.path.isdir(os.path.join(path, SEGMENTATIONS)):
        folder = os.path.join(path, SEGMENTATIONS)
    names = labels_among(sorted(name for name in os.listdir(folder) if not name.startswith(".")))
    files = [os.path.join(folder, name) for name in names]
    masks = [file for file in files if not _is_preview(file)]
    if not masks:
        raise LabelFileError(f"there is no label file in {printable(path)}")
    return masks


def _is_preview(path: str) -> bool:
    """Whether it is one of the pictures that TotalSegmentator and LabelMe leave beside their masks."""
    if not path.endswith(labelme.PICTURES_BESIDE) and "preview" not in path:  # This is quick, and settles most.
        return False
    folder, name = os.path.split(path)
    if name in labelme.PICTURES_BESIDE:
        return os.path.isfile(os.path.join(folder, labelme.NAMES))
    return PREVIEW.fullmatch(name) is not None


def _case(where: str, paths: Sequence[str]) -> Case:
    if not where:
        where = os.curdir
    return Case(where, tuple(ClassFile(path, stem_of(path).removesuffix(SLICER_SUFFIX)) for path in paths))


def _brush_cases(paths: Iterable[str], finder: NameFinder | None) -> list[Case]:
    """Group Label Studio's masks by their annotation."""
    matches = {}
    for path in paths:
        if BRUSH_START in path:
            match = BRUSH.fullmatch(stem_of(path).removesuffix(SLICER_SUFFIX))
            if match is not None:
                matches[path] = match
    tag_length = _words_in_tag({match["tag_and_class"] for match in matches.values()}, finder)

    files_by_case: dict[str, list[ClassFile]] = {}
    for path, match in matches.items():
        class_name = match["tag_and_class"].split("-", tag_length)[-1]
        case_path = os.path.join(os.path.dirname(path), match["case"])
        files_by_case.setdefault(case_path, []).append(ClassFile(path, class_name, is_brush=True))
    return [Case(case_path, tuple(files)) for case_path, files in files_by_case.items()]


def _words_in_tag(tags_and_classes: set[str], finder: NameFinder | None) -> int:
    """How many of the hyphenated words are the brush's tag, and not the class.

    It is one, unless all the names start with more words in common, and are the convention's only without those.
    """
    if finder is None or len(tags_and_classes) < 2:
        return 1
    names = [text.split("-") for text in tags_and_classes]
    for length in range(1, min(map(len, names))):
        tags = {tuple(words[:length]) for words in names}
        if len(tags) == 1 and all("-".join(words[length:]) in finder for words in names):
            return length
    return 1


def _not_in(cases: Iterable[Case], paths: Iterable[str]) -> list[str]:
    grouped = {file.path for file in files_of(cases)}
    return [path for path in paths if path not in grouped]


def _folders_as_cases(paths: Iterable[str], finder: NameFinder | None) -> list[Case]:
    """Make a case of each folder that has few enough files to be one."""
    by_folder: dict[str, list[str]] = {}
    for path in paths:
        by_folder.setdefault(path.rpartition(os.sep)[0], []).append(path)  # This is quicker than os.path.dirname.
    cases = []
    for files in by_folder.values():
        if len(files) <= MOST_CLASS_FILES:
            cases.append(_without_roles(_case(os.path.dirname(files[0]), files), finder))
    return cases


def _without_roles(case: Case, finder: NameFinder | None) -> Case:
    """Drop the files that are named for their role, such as the image, unless the convention has such a class."""
    files = []
    for file in case.files:
        if not ROLE.fullmatch(file.name) or (finder is not None and file.name in finder):
            files.append(file)
    return case._replace(files=tuple(files))


def _is_named_by_class(case: Case, finder: NameFinder | None, name_counts: Counter[str], by_name: bool) -> bool:
    """Whether a folder's files are named after classes.

    Args:
        case: The folder.
        finder: The classes of the convention, if there is one.
        name_counts: How many files have each name, in all the folders.
        by_name: Whether the user has said that the labels are by name.
    """
    names = [file.name for file in case.files]
    if not by_name:  # Masks are often called 1.png or mask_1.png, whatever the classes are called.
        names = [name for name in names if not name.isdecimal() and not is_placeholder(name)]
    if finder is not None:
        declared = [name for name in names if name in finder]
        if declared and len(declared) >= DECLARED_SHARE * len(case.files):
            return True
    unnumbered = [name for name in names if not DIGIT.search(name)]
    if len(names) < FEWEST_LIKELY_NAMES or not unnumbered:  # Most folders end here, before any table is loaded.
        return False
    likely = {name for name in names if name_key(name) in _known_class_names()}
    likely.update(name for name in unnumbered if name_counts[name] > 1)
    return len(likely) >= max(FEWEST_LIKELY_NAMES, LIKELY_SHARE * len(case.files))


@functools.cache
def _known_class_names() -> set[str]:
    """The keys of the names and meanings of the labels of every convention."""
    keys: set[str] = set()
    for legend in all_legends():
        keys.update(name_key(label.name) for label in legend.labels if label.name)
        keys.update(name_key(label.means) for label in legend.labels if label.means)
    return keys


def _look_binary(cases: Sequence[Case]) -> bool:
    """Whether most of a sample of the files are binary. One odd file is a fault of its case, which merging names."""
    value_counts = []
    for case in _spread(cases, SAMPLED_CASES):
        value_counts += [_distinct_values(file.path) for file in _spread(case.files, SAMPLED_FILES)]
    if value_counts == [1]:
        return False  # A lone empty mask may be of any kind.
    binary_files = sum(count <= BINARY_VALUES for count in value_counts)
    return binary_files > len(value_counts) / 2


def _spread(items: Sequence[T], count: int) -> Sequence[T]:
    """Up to ``count`` of the items, evenly spaced."""
    step = max(1, len(items) // count)
    return items[::step][:count]


def _distinct_values(path: str) -> int:
    try:
        file = open_labels(path)
        return len(take_census(file.pieces(), file.channels).values)
    except LabelError:
        return BINARY_VALUES  # Its name is all that is known of it, and that is a class's.
