"""Comparing labels with their images, and the images with each other."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from remaplabels.formats import gdal, placement
from remaplabels.inspection.comparisons import usual
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.record import Grid

TRANSPOSED = " (transposed: one tool swapped the axes or applied an EXIF rotation)"
RESAMPLE = "Resample the label onto the image with nearest-neighbour, or copy the image's header if it was lost."
UNSTACKABLE = "They cannot be stacked in a batch: convert the images to one mode, or supply what is missing."
MIXED_DTYPES = "A batch takes its first image's dtype, which raises or changes values. Cast the images as they load."


def compare(paired: Mapping[str, Sequence[str]], grids: Mapping[str, Grid]) -> Iterator[Finding]:
    """``paired`` has the images of each label, and ``grids`` those of the files that could be read."""
    seen = dict(grids)
    for label, images in paired.items():
        details = []
        for image in images:
            if label in grids and image in grids:
                seen[image] = _with_channels_apart(grids[image], grids[label])
                details += [f"{detail} in {image}" for detail in _differences(grids[label], seen[image])]
        if details:
            yield Finding(label, ERROR, "geometry", details[0], RESAMPLE)
    yield from _unlike_images(list(dict.fromkeys(tuple(images) for images in paired.values() if images)), seen)


def _with_channels_apart(image: Grid, label: Grid) -> Grid:
    """The axes that an image has beyond its label's are channels."""
    dims = len(label.shape)
    if label.shape not in (image.shape[:dims], image.shape[-dims:]):
        return image
    channels = image.channels * math.prod(image.shape) // math.prod(label.shape)
    return image._replace(shape=label.shape, channels=channels)


def _differences(label: Grid, image: Grid) -> Iterator[str]:
    if label.shape == image.shape[::-1] != image.shape:
        yield f"its size is {label.shape}{TRANSPOSED}, and {image.shape}"
    elif label.shape != image.shape:
        yield f"its size is {label.shape}, and {image.shape}"
    names = gdal.crs_difference(label.crs, image.crs) if label.crs and image.crs else None
    if names:
        yield f"its CRS is {names[0]}, and {names[1]}"
    if label.affine is not None and image.affine is not None:
        yield from placement.differences(label.affine, image.affine, min(3, len(label.shape)))


def _unlike_images(cases: Sequence[Sequence[str]], grids: Mapping[str, Grid]) -> Iterator[Finding]:
    """Each image is compared with those at its place in the other cases, as a depth map is no photo."""
    norm = usual(map(len, cases))
    if norm is None:
        return
    length, alike = norm
    for images in cases:
        if len(images) != length:
            detail = f"its case's count of image files is {len(images)}, and {length} in {alike:,} others"
            yield Finding(images[0], ERROR, "channels_vary", detail, UNSTACKABLE)
    for place in range(length):
        peers = {case[place]: grids[case[place]] for case in cases if len(case) == length and case[place] in grids}
        channels = usual(grid.channels for grid in peers.values())
        dtype = usual(grid.dtype for grid in peers.values())
        for image, grid in peers.items():
            if channels is not None and grid.channels != channels[0]:
                detail = f"the image's channel count is {grid.channels}, and {channels[0]} in {channels[1]:,} others"
                yield Finding(image, ERROR, "channels_vary", detail, UNSTACKABLE)
            elif dtype is not None and grid.dtype != dtype[0]:
                detail = f"the image is {grid.dtype}, and {dtype[0]} in {dtype[1]:,} others"
                yield Finding(image, WARNING, "dtype_varies", detail, MIXED_DTYPES)
