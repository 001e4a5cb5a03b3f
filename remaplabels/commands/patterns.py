"""Telling files apart by their names."""

from __future__ import annotations

import fnmatch
import functools
import os
import re
from collections.abc import Sequence

NOT = "!"  # A pattern that starts with this leaves files out, even if another pattern matches them.
ONLY_AN_EXTENSION = re.compile(r"\*(\.\w+)*\*?")
# These two are compiled on first use, as most runs need neither.
IMAGE_FOLDER = r"(?i)(jpeg)?(images?|imgs?)(tr|ts|va)?|leftimg8bit|rgb|photos?"
ANNOTATION = (
    r"(?i)label(?!l?ed)|mask|annot|instance|semantic|truth|trimap|colou?rmap|_colou?r|synthseg|manual\d"
    r"|(?<![a-z])(seg(m|s|mentations?)?|segmentation[a-z]+|gts?|gt(fine|coarse)|targets?|ground)(?![a-z])"
)


def picked(folder: str, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Those of the names in an absolute folder that match some pattern, and none that starts with "!".

    A pattern matches from the right, in any letter case: ``masks/*.png`` is any PNG in a folder named masks.

    >>> picked("/data/Masks", ["1.PNG", "1_color.png", "1.jpg"], ["masks/*.png", "!*_color.*"])
    ['1.PNG']
    """
    wanted = [pattern for pattern in patterns if not pattern.startswith(NOT)]
    unwanted = [pattern.removeprefix(NOT) for pattern in patterns if pattern.startswith(NOT)]
    if unwanted and not wanted:
        wanted = ["*"]
    chosen: set[str] = set()
    for pattern in wanted:
        chosen.update(_matching(folder, names, pattern))
    for pattern in unwanted:
        chosen.difference_update(_matching(folder, names, pattern))
    return [name for name in names if name in chosen]


def _matching(folder: str, names: Sequence[str], pattern: str) -> list[str]:
    folders = folder.lower().split(os.sep)
    pattern = pattern.lower().removeprefix("**/")
    if "**" in pattern:  # It spans any number of folders, so the whole path is matched, where * takes slashes too.
        matches = _compiled("*/" + pattern.replace("**/", "*")).match
        return [name for name in names if matches("/".join([*folders, name.lower()]))]
    *folder_patterns, name_pattern = pattern.split("/")
    if len(folder_patterns) > len(folders):
        return []
    innermost_folders = folders[len(folders) - len(folder_patterns) :]
    if not all(map(fnmatch.fnmatchcase, innermost_folders, folder_patterns)):
        return []
    matches = _compiled(name_pattern).match
    return [name for name in names if matches(name.lower())]


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern))


def is_specific(pattern: str) -> bool:
    """Whether the pattern says more of a file than its format.

    >>> is_specific("*.png"), is_specific("*_seg.png")
    (False, True)
    """
    return not ONLY_AN_EXTENSION.fullmatch(pattern)


def is_annotation(path: str) -> bool:
    """Whether a word in the path marks it as a label of some kind, and so as no image."""
    return re.search(ANNOTATION, path) is not None


def lies_among_images(below: str) -> bool:
    """Whether a file is in a folder that is named for images, and is not named as a label.

    >>> lies_among_images("train/imagesTr/1.nii"), lies_among_images("images/1_mask.png")
    (True, False)
    """
    folders = below.split(os.sep)[:-1]
    is_in_image_folder = any(re.fullmatch(IMAGE_FOLDER, folder) for folder in folders)
    return is_in_image_folder and not is_annotation(below)


def without_numbers(name: str) -> str:
    """What the names of one series of files have in common.

    >>> without_numbers("Case_012_seg")
    'case_#_seg'
    """
    return re.sub(r"\d+", "#", name.lower())


def separating_pattern(labels: Sequence[str], others: Sequence[str]) -> str | None:
    """Find a plain pattern that all of the labels match, and none of the others. The paths are absolute.

    >>> separating_pattern(["/a/1_seg.nii", "/b/2-seg.nii"], ["/a/1_t1.nii"])
    '*seg.nii'
    >>> separating_pattern(["/masks/1.png"], ["/photos/1.png"])
    'masks/*'
    """
    for pattern in _patterns_for(labels[0]):
        if all(_matches(path, pattern) for path in labels) and not any(_matches(path, pattern) for path in others):
            return pattern
    return None


def patterns_in_use(patterns: Sequence[str], files: Sequence[str]) -> list[str]:
    """The patterns, less those that pick none of the files.

    >>> patterns_in_use(["*_seg*", "*_mask*", "!*_old*"], ["a/1_seg.nii"])
    ['*_seg*', '!*_old*']
    """
    paths = list(map(os.path.abspath, files))
    in_use = []
    for pattern in patterns:
        if pattern.startswith(NOT) or any(_matches(path, pattern) for path in paths):
            in_use.append(pattern)
    return in_use


def _patterns_for(path: str) -> list[str]:
    """Patterns that are made from one path: by the end of its name, by its folder, and by each word of its name."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0]
    extension = name.removeprefix(stem)
    words = [word for word in re.split(r"[\W\d_]+", stem) if word]
    patterns = []
    if words:
        patterns.append(f"*{words[-1]}{extension}")
    patterns.append(f"{os.path.basename(folder)}/*")
    patterns += [f"*{word}*" for word in words]
    return patterns


def _matches(path: str, pattern: str) -> bool:
    folder, name = os.path.split(path)
    return bool(picked(folder, [name], [pattern]))
