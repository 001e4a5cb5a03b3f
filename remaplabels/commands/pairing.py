"""Pairing labels with their images by name. Both are given with their paths below their folders."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from remaplabels.formats.file_types import split_name

Words = tuple[str, ...]

# The parts of a name that say what a file is, not which case it belongs to.
ROLE = re.compile(
    r"(labels?|masks?|seg(m|s|mentations?)?|gt|truth|lab|target|ann(o|ot|otations?)?|images?|imgs?|imaging|volume)"
    r"(tr|ts|va)?(?=\d|$)|(l|m|sat|rgb|colou?r|leftimg8bit|gt(fine|coarse)|label(train)?ids|manual\d|training|test)$"
)
ANNOTATION = re.compile(r"-annotation-\d+$")  # what Label Studio adds to the task that names an image


class _Name(NamedTuple):
    path: str
    folder: str
    stem: str
    words: Words
    case: Words  # its words, less those of its role


def pair(labels: Mapping[str, str], images: Mapping[str, str]) -> dict[str, list[str]]:
    """The images of each label. Their folders count for as much as they can, and then for less."""
    label_names = [_name(path, below) for path, below in labels.items()]
    image_names = [_name(path, below) for path, below in images.items()]
    in_names = _shared(label_names, image_names, lambda name: name.case)
    in_folders = _shared(label_names, image_names, lambda name: _case(name.folder))

    @functools.cache
    def telling(folder: str) -> Words:
        """Less the words that only one side has, such as JPEGImages."""
        return tuple(word for word in _case(folder) if word in in_folders or word[-1].isdigit())

    paired: dict[str, list[str]] = {label: [] for label in labels}
    free = image_names
    ways: list[Callable[[], Iterable[tuple[str, str]]]] = [
        lambda: _by_name(label_names, image_names, _case, in_names),
        lambda: _by_name(label_names, image_names, telling, in_names),
        lambda: _by_name(label_names, free, None, in_names),
        lambda: _by_case_folder(label_names, free, telling),
        lambda: _by_name(list(map(_named_after_folder, label_names)), free, None, in_names),
    ]
    for way in ways:
        found = [(label, image) for label, image in way() if not paired[label]]
        for label, image in found:
            paired[label].append(image)
        if all(paired.values()):
            break
        taken = {image for _, image in found}
        free = [image for image in free if image.path not in taken]
    return paired


def _name(path: str, below: str) -> _Name:
    folder, name = os.path.split(below)
    stem, extension = split_name(name)
    if not extension:
        stem = os.path.splitext(name)[0]
    words = _words(ANNOTATION.sub("", stem))
    return _Name(path, folder, stem, words, _less_roles(words))


def _words(text: str) -> Words:
    return tuple(word for word in re.split(r"[\W_]+", text.casefold()) if word)


def _less_roles(words: Words) -> Words:
    case = []
    for word in words:
        role = ROLE.match(word)
        rest = word[role.end() :] if role else word
        if rest:
            case.append(rest)
    return tuple(case)


@functools.lru_cache(maxsize=1024)
def _case(folder: str) -> Words:
    return _less_roles(_words(folder))


def _shared(labels: list[_Name], images: list[_Name], words_of: Callable[[_Name], Words]) -> set[str]:
    """The words that both sides use."""
    return set().union(*map(words_of, labels)) & set().union(*map(words_of, images))


def _less_own_suffix(case: Words, shared: set[str]) -> Words:
    """Less the last words if only one side has them, such as _train_id or _RGBIR."""
    end = len(case)
    while end > 1 and case[end - 1] not in shared and not case[end - 1][-1].isdigit():
        end -= 1
    return case[:end]


def _by_name(
    labels: list[_Name], images: list[_Name], folder_key: Callable[[str], Words] | None, shared: set[str]
) -> Iterable[tuple[str, str]]:
    """With no ``folder_key``, a name must be that of only one label."""
    index: dict[Hashable, list[str]] = {}
    for label in labels:
        folder = folder_key(label.folder) if folder_key else ()
        for key in ("words", label.words), ("case", label.case), ("core", _less_own_suffix(label.case, shared)):
            index.setdefault((folder, key), []).append(label.path)
    for image in images:
        folder = folder_key(image.folder) if folder_key else ()
        less_last = _less_roles(image.words[:-1])  # images often end in a channel or a contrast, as _0000 or _flair
        keys = [("words", image.words), ("case", image.case), ("case", less_last)]
        keys += [("core", _less_own_suffix(image.case, shared)), ("core", less_last)]
        for key in keys:
            found = index.get((folder, key), [])
            names_a_case = bool(key[1]) or bool(folder) or len(labels) == 1
            if found and names_a_case and (folder_key or len(found) == 1):
                yield from ((label, image.path) for label in found)
                break


def _by_case_folder(
    labels: list[_Name], images: list[_Name], folder_key: Callable[[str], Words]
) -> Iterable[tuple[str, str]]:
    """A label whose name tells no case takes the images in its folder, if it is the only label there."""
    labels_in = Counter(folder_key(_case_folder(label)) for label in labels)
    namesakes = Counter(label.words for label in labels)
    images_in: dict[Words, list[str]] = {}
    for image in images:
        images_in.setdefault(folder_key(_case_folder(image)), []).append(image.path)

    for label in labels:
        folder = folder_key(_case_folder(label))
        has_no_number = not any(character.isdigit() for character in label.stem)
        is_anonymous = namesakes[label.words] > 1 or (len(labels) == 1 and has_no_number)
        if (is_anonymous or _has_own_folder(label)) and labels_in[folder] == 1:
            yield from ((label.path, image) for image in images_in.get(folder, ()))


def _named_after_folder(label: _Name) -> _Name:
    """As case_3/segmentation.nii.gz pairs with case_3.nii.gz."""
    return label if label.case else _name(label.path, f"{label.folder}.png")


def _has_own_folder(name: _Name) -> bool:
    return os.path.basename(name.folder) == name.stem


def _case_folder(name: _Name) -> str:
    return os.path.dirname(name.folder) if _has_own_folder(name) else name.folder
