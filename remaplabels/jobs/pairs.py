"""Pairing labels with their images by name, and comparing their grids."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.formats import gdal, places
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.names import split_name
from remaplabels.jobs.across import usual
from remaplabels.jobs.report import ERROR, Finding

# The parts of a name that say what a file is, not which case it belongs to.
ROLE = re.compile(
    r"(labels?|masks?|seg(m|s|mentations?)?|gt|truth|lab|target|ann(o|ot|otations?)?|images?|imgs?|imaging|volume)"
    r"(tr|ts|va)?(?=\d|$)|(l|m|sat|rgb|colou?r|leftimg8bit|gt(fine|coarse)|label(train)?ids|manual\d|training|test)$"
)


class Grid(NamedTuple):
    shape: Shape
    channels: int
    affine: Array | None
    crs: str | None

    @classmethod
    def of(cls, file: LabelFile) -> Grid:
        shape, affine = file.space, file.place.affine
        if file.format == "MetaImage":  # its arrays run z, y, x, and those of the other medical formats x, y, z
            shape = shape[::-1]
        if file.layers > 1:
            shape = shape[1:]
        while len(shape) > 2 and shape[-1] == 1:
            shape = shape[:-1]
        return cls(shape, file.shape[-1] if file.channels else 1, affine, file.crs)


def _words(name: str) -> tuple[str, ...]:
    return tuple(word for word in re.split(r"[\W_]+", name.casefold()) if word)


def _case(name: str) -> tuple[str, ...]:
    return tuple(filter(None, (word[m.end() :] if (m := ROLE.match(word)) else word for word in _words(name))))


def _less_last(name: str) -> tuple[str, ...]:
    """Images often end in a channel or a contrast, such as _0000 or _flair."""
    return _case(" ".join(_words(name)[:-1]))


def pair(labels: Mapping[str, str], images: Mapping[str, str]) -> dict[str, list[str]]:
    """The images of each label. Both are given with their paths below their folders, which count if they can."""
    paired: dict[str, list[str]] = {label: [] for label in labels}
    taken: set[str] = set()
    for by_folder in (True, False):

        def key(below: str, of: Callable[[str], tuple[str, ...]], by_folder: bool = by_folder) -> tuple[object, ...]:
            folder, name = os.path.split(below)
            return _case(folder) if by_folder else (), of(split_name(name)[0])

        free = [label for label in labels if not paired[label]]
        indices: dict[object, dict[object, list[str]]] = {_words: {}, _case: {}}
        for label in free:
            for of in (_words, _case):
                indices[of].setdefault(key(labels[label], of), []).append(label)
        for image in (image for image in images if image not in taken):
            for index, of in ((_words, _words), (_case, _case), (_case, _less_last)):
                found = indices[index].get(key(images[image], of), [])
                if found and (by_folder or len(found) == 1):
                    taken.add(image)
                    for label in found:
                        paired[label].append(image)
                    break
    return paired


def compare(paired: Mapping[str, list[str]], images: Mapping[str, str], grids: Mapping[str, Grid]) -> Iterator[Finding]:
    advice = "A loader that zips two sorted lists would pair every later file wrongly."
    taken = {image for found in paired.values() for image in found}
    yield from (Finding(label, ERROR, "unpaired", "it has no image", advice) for label in paired if not paired[label])
    yield from (Finding(image, ERROR, "unpaired", "it has no label", advice) for image in images if image not in taken)
    channels = {image: grids[image].channels for image in images if image in grids}
    for label, found in paired.items():
        details = []
        for image in (image for image in found if image in grids and label in grids):
            mine, theirs = grids[label], grids[image]
            dims = len(mine.shape)
            if mine.shape in (theirs.shape[:dims], theirs.shape[-dims:]):  # its further axes are channels
                channels[image] = theirs.channels * math.prod(theirs.shape) // math.prod(mine.shape)
                theirs = theirs._replace(shape=mine.shape)
            details += [f"{detail} in {image}" for detail in _differences(mine, theirs)]
        if details:
            advice = (
                "Resample the label onto the image with nearest-neighbour, or copy the image's header if it was lost."
            )
            yield Finding(label, ERROR, "geometry", details[0], advice)
    advice = "They cannot be stacked in a batch: convert the images to one mode, or supply what is missing."
    if norm := usual(list(channels.values())):
        for image in (image for image, count in channels.items() if count != norm[0]):
            detail = f"the image's channel count is {channels[image]}, and {norm[0]} in {norm[1]:,} others"
            yield Finding(image, ERROR, "channels_vary", detail, advice)
    if norm := usual([len(found) for found in paired.values() if found]):
        for found in (found for found in paired.values() if found and len(found) != norm[0]):
            detail = f"its case's count of image files is {len(found)}, and {norm[0]} in {norm[1]:,} others"
            yield Finding(found[0], ERROR, "channels_vary", detail, advice)


def _differences(label: Grid, image: Grid) -> Iterator[str]:
    if label.shape != image.shape:
        swapped = " (transposed: one tool swapped the axes or applied an EXIF rotation)" * (
            label.shape == image.shape[::-1]
        )
        yield f"its size is {label.shape}{swapped}, and {image.shape}"
    if label.crs and image.crs and (names := gdal.crs_difference(label.crs, image.crs)):
        yield f"its CRS is {names[0]}, and {names[1]}"
    if label.affine is not None and image.affine is not None:
        yield from places.differences(label.affine, image.affine, min(3, len(label.shape)))
