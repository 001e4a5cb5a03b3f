"""Telling files apart by their names."""

from __future__ import annotations

import fnmatch
import functools
import os
import re
from collections.abc import Sequence

NOT = "!"  # before a pattern, for files that are left out though another matches
ONLY_AN_EXTENSION = re.compile(r"\*(\.\w+)*\*?")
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
    if patterns and not wanted:
        wanted = ["*"]
    chosen = {name for pattern in wanted for name in _matching(folder, names, pattern)}
    for pattern in patterns:
        if pattern.startswith(NOT):
            chosen.difference_update(_matching(folder, names, pattern.removeprefix(NOT)))
    return [name for name in names if name in chosen]


def _matching(folder: str, names: Sequence[str], pattern: str) -> list[str]:
    folders = folder.lower().split(os.sep)
    pattern = pattern.lower().removeprefix("**/")
    if "**" in pattern:
        matches = _compiled("*/" + pattern.replace("**/", "*")).match
        return [name for name in names if matches("/".join([*folders, name.lower()]))]
    *wanted_folders, wanted_name = pattern.split("/")
    own = folders[len(folders) - len(wanted_folders) :]
    if len(own) < len(wanted_folders) or not all(map(fnmatch.fnmatchcase, own, wanted_folders)):
        return []
    matches = _compiled(wanted_name).match
    return [name for name in names if matches(name.lower())]


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern))


def is_specific(pattern: str) -> bool:
    """Whether it says more of a file than its format.

    >>> is_specific("*.png"), is_specific("*_seg.png")
    (False, True)
    """
    return not ONLY_AN_EXTENSION.fullmatch(pattern)


def is_annotation(path: str) -> bool:
    """Whether a word in it marks a label of some kind, and so no image."""
    return re.search(ANNOTATION, path) is not None


def lies_among_images(below: str) -> bool:
    """
    >>> lies_among_images("train/imagesTr/1.nii"), lies_among_images("images/1_mask.png")
    (True, False)
    """
    return any(re.fullmatch(IMAGE_FOLDER, folder) for folder in below.split(os.sep)[:-1]) and not is_annotation(below)


def without_numbers(name: str) -> str:
    """What the names of one series of files have in common."""
    return re.sub(r"\d+", "#", name.lower())


def separating(labels: Sequence[str], others: Sequence[str]) -> str | None:
    """A plain pattern that all of these absolute paths match, and none of the others.

    >>> separating(["/a/1_seg.nii", "/b/2-seg.nii"], ["/a/1_t1.nii"]), separating(["/masks/1.png"], ["/photos/1.png"])
    ('*seg.nii', 'masks/*')
    """
    folder, name = os.path.split(labels[0])
    words = [word for word in re.split(r"[\W\d_]+", name.partition(".")[0]) if word]
    extension = name[len(name.partition(".")[0]) :]
    candidates = [f"*{word}{extension}" for word in words[-1:]]
    candidates += [f"{os.path.basename(folder)}/*", *(f"*{word}*" for word in words)]

    def matches(path: str, pattern: str) -> bool:
        return bool(picked(os.path.dirname(path), [os.path.basename(path)], [pattern]))

    for pattern in candidates:
        if all(matches(path, pattern) for path in labels) and not any(matches(path, pattern) for path in others):
            return pattern
    return None
