"""Pairing labels with their images by name."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from remaplabels.formats.file_types import split_name

Words = tuple[str, ...]
FolderKey = Callable[[str], Words]  # It gives the words of a folder that must be the same for a label and its image.
Pairs = Iterator[tuple[str, str]]  # Each is the path of a label and the path of an image.

# These parts of a name say what a file is, and not which case it belongs to.
ROLE = re.compile(
    r"(labels?|masks?|seg(m|s|mentations?)?|gt|truth|lab|target|ann(o|ot|otations?)?|images?|imgs?|imaging|volume)"
    r"(tr|ts|va)?(?=\d|$)|(l|m|sat|rgb|colou?r|leftimg8bit|gt(fine|coarse)|label(train)?ids|manual\d|training|test)$"
)
ANNOTATION_NUMBER = re.compile(r"-annotation-\d+$")  # Label Studio adds this to the task, which names the image.


class _Name(NamedTuple):
    """A file's path, taken apart."""

    path: str
    folder: str  # below the folder that was given
    stem: str
    words: Words  # of its stem, in lower case
    case: Words  # those words, less the ones that say its role


def pair(labels: Mapping[str, str], images: Mapping[str, str]) -> dict[str, list[str]]:
    """Find the images of each label. Both are given as paths, each with its path below the folder that was given.

    >>> pair({"masks/7_mask.png": "7_mask.png"}, {"photos/7.jpg": "7.jpg", "photos/8.jpg": "8.jpg"})
    {'masks/7_mask.png': ['photos/7.jpg']}
    """
    label_names = [_name(path, below) for path, below in labels.items()]
    image_names = [_name(path, below) for path, below in images.items()]
    return _Pairing(label_names, image_names).run()


class _Pairing:
    """Tries several ways to pair, from the strictest to the loosest. A label keeps the first images that it gets."""

    def __init__(self, labels: list[_Name], images: list[_Name]) -> None:
        self.labels = labels
        self.images = images
        self.free_images = images
        self.shared_in_names = _shared_words(labels, images, lambda name: name.case)
        shared_in_folders = _shared_words(labels, images, lambda name: _folder_words(name.folder))
        self.telling_words = functools.cache(functools.partial(_telling_words, shared=shared_in_folders))

    def run(self) -> dict[str, list[str]]:
        paired: dict[str, list[str]] = {label.path: [] for label in self.labels}
        for way in (
            self._in_equal_folders,
            self._in_like_folders,
            self._in_any_folder,
            self._by_case_folder,
            self._by_name_of_folder,
        ):
            found = [(label, image) for label, image in way() if not paired[label]]
            for label, image in found:
                paired[label].append(image)
            if all(paired.values()):
                break
            taken = {image for _, image in found}
            self.free_images = [image for image in self.free_images if image.path not in taken]
        return paired

    def _in_equal_folders(self) -> Pairs:
        return _by_name(self.labels, self.images, _folder_words, self.shared_in_names)

    def _in_like_folders(self) -> Pairs:
        return _by_name(self.labels, self.images, self.telling_words, self.shared_in_names)

    def _in_any_folder(self) -> Pairs:
        return _by_name(self.labels, self.free_images, folder_key=None, shared=self.shared_in_names)

    def _by_case_folder(self) -> Pairs:
        """A label whose name tells no case takes the images in its folder, if it is the only label there."""
        labels_in = Counter(self.telling_words(_case_folder(label)) for label in self.labels)
        namesakes = Counter(label.words for label in self.labels)
        images_in: dict[Words, list[str]] = {}
        for image in self.free_images:
            images_in.setdefault(self.telling_words(_case_folder(image)), []).append(image.path)

        for label in self.labels:
            folder = self.telling_words(_case_folder(label))
            if labels_in[folder] > 1:
                continue
            has_number = any(character.isdigit() for character in label.stem)
            is_lone_and_unnumbered = len(self.labels) == 1 and not has_number
            if namesakes[label.words] > 1 or is_lone_and_unnumbered or _has_own_folder(label):
                for image_path in images_in.get(folder, ()):
                    yield label.path, image_path

    def _by_name_of_folder(self) -> Pairs:
        """This pairs ``case_3/segmentation.nii.gz`` with ``case_3.nii.gz``."""
        labels = [_named_after_folder(label) for label in self.labels]
        return _by_name(labels, self.free_images, folder_key=None, shared=self.shared_in_names)


def _by_name(labels: list[_Name], images: list[_Name], folder_key: FolderKey | None, shared: set[str]) -> Pairs:
    """Pair each image with the labels whose names are most like its own.

    Args:
        labels: The labels.
        images: The images.
        folder_key: How folders are compared. If it is None they are not, and a name must be that of only one label.
        shared: The words that occur in the names of both labels and images.
    """
    # Each of these finds labels by their folder and by one reading of their names.
    by_words: dict[tuple[Words, Words], list[str]] = {}
    by_case: dict[tuple[Words, Words], list[str]] = {}
    by_core: dict[tuple[Words, Words], list[str]] = {}
    folder: Words = ()
    for label in labels:
        if folder_key is not None:
            folder = folder_key(label.folder)
        by_words.setdefault((folder, label.words), []).append(label.path)
        by_case.setdefault((folder, label.case), []).append(label.path)
        by_core.setdefault((folder, _core(label.case, shared)), []).append(label.path)

    for image in images:
        if folder_key is not None:
            folder = folder_key(image.folder)
        without_channel = _without_roles(image.words[:-1])  # The names of images often end as _0000 or _flair do.
        for index, words in (
            (by_words, image.words),
            (by_case, image.case),
            (by_case, without_channel),
            (by_core, _core(image.case, shared)),
            (by_core, without_channel),
        ):
            found = index.get((folder, words), [])
            tells_the_case = bool(words or folder) or len(labels) == 1
            is_ambiguous = folder_key is None and len(found) > 1
            if found and tells_the_case and not is_ambiguous:
                for label_path in found:
                    yield label_path, image.path
                break


def _name(path: str, below: str) -> _Name:
    folder, name = os.path.split(below)
    stem, extension = split_name(name)
    if not extension:  # It is in no format that we read.
        stem = os.path.splitext(name)[0]
    words = _words(ANNOTATION_NUMBER.sub("", stem))
    return _Name(path, folder, stem, words, _without_roles(words))


def _words(text: str) -> Words:
    return tuple(word for word in re.split(r"[\W_]+", text.casefold()) if word)


def _without_roles(words: Words) -> Words:
    """Drop what says a file's role, even at the start of a word.

    >>> _without_roles(("label0007", "left", "mask"))
    ('0007', 'left')
    """
    kept = []
    for word in words:
        role = ROLE.match(word)
        if role:
            word = word[role.end() :]
        if word:
            kept.append(word)
    return tuple(kept)


@functools.lru_cache(maxsize=1024)
def _folder_words(folder: str) -> Words:
    return _without_roles(_words(folder))


def _telling_words(folder: str, shared: set[str]) -> Words:
    """A folder's words, less those that only one side has, such as JPEGImages. Numbers stay, as they tell cases."""
    return tuple(word for word in _folder_words(folder) if word in shared or word[-1].isdigit())


def _shared_words(labels: Iterable[_Name], images: Iterable[_Name], words_of: Callable[[_Name], Words]) -> set[str]:
    """The words that both labels and images use."""
    of_labels: set[str] = set().union(*map(words_of, labels))
    of_images: set[str] = set().union(*map(words_of, images))
    return of_labels & of_images


def _core(case: Words, shared: set[str]) -> Words:
    """Drop the last words if only one side has them, such as _train_id or _RGBIR. The first word and numbers stay."""
    end = len(case)
    while end > 1:
        last = case[end - 1]
        if last in shared or last[-1].isdigit():
            break
        end -= 1
    return case[:end]


def _named_after_folder(label: _Name) -> _Name:
    """A label whose name says only its role, as if it had the name of its folder."""
    if label.case:
        return label
    return _name(label.path, f"{label.folder}.png")  # With an extension, a dot in the folder's name is kept.


def _has_own_folder(name: _Name) -> bool:
    return os.path.basename(name.folder) == name.stem


def _case_folder(name: _Name) -> str:
    """The folder that holds the file's case. That is one level up if the file has a folder of its own name."""
    if _has_own_folder(name):
        return os.path.dirname(name.folder)
    return name.folder
