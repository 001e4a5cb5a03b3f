"""Comparing labels with their images, and the images with each other."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from remaplabels.formats import gdal, map_shift
from remaplabels.inspection.comparisons import usual
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.record import Grid

TRANSPOSED = " (transposed: one tool swapped the axes or applied an EXIF rotation)"
RESAMPLE = "Resample the label onto the image with nearest-neighbour, or copy the image's header if it was lost."
UNSTACKABLE = "They cannot be stacked in a batch: convert the images to one mode, or supply what is missing."
MIXED_DTYPES = "A batch takes its first image's dtype, which raises or changes values. Cast the images as they load."


def compare(paired: Mapping[str, Sequence[str]], grids: Mapping[str, Grid]) -> Iterator[Finding]:
    """The labels that lie off their images, and the images that are unlike the rest.

    ``paired`` has the images of each label, and ``grids`` the grid of each file that could be read.
    """
    with_channels = dict(grids)
    for label, images in paired.items():
        if label not in grids:
            continue
        details = []
        for image in images:
            if image in grids:
                with_channels[image] = _with_channels_apart(grids[image], grids[label])
                details += [f"{detail} in {image}" for detail in _differences(grids[label], with_channels[image])]
        if details:
            yield Finding(label, ERROR, "geometry", details[0], RESAMPLE)

    cases = dict.fromkeys(tuple(images) for images in paired.values() if images)  # several labels may share one
    yield from _unlike_cases(list(cases), with_channels)


def _with_channels_apart(image: Grid, label: Grid) -> Grid:
    """The axes that an image has beyond its label's are channels."""
    dims = len(label.shape)
    if label.shape not in (image.shape[:dims], image.shape[-dims:]):
        return image
    channels = image.channels * math.prod(image.shape) // math.prod(label.shape)
    return image._replace(shape=label.shape, channels=channels)


def _differences(label: Grid, image: Grid) -> Iterator[str]:
    if label.shape != image.shape:
        if label.shape == image.shape[::-1]:
            yield f"its size is {label.shape}{TRANSPOSED}, and {image.shape}"
        else:
            yield f"its size is {label.shape}, and {image.shape}"
    if label.crs and image.crs:
        names = gdal.crs_difference(label.crs, image.crs)
        if names:
            label_crs, image_crs = names
            yield f"its CRS is {label_crs}, and {image_crs}"
    if label.affine is None or image.affine is None:
        return
    yield from map_shift.differences(label.affine, image.affine, len(label.shape), label.on_map and image.on_map)


def _unlike_cases(cases: Sequence[Sequence[str]], grids: Mapping[str, Grid]) -> Iterator[Finding]:
    """The cases with more or fewer images than most, and the odd images in the others."""
    length = usual(map(len, cases))
    if length is None:
        return
    complete = []
    for images in cases:
        if len(images) == length.trait:
            complete.append(images)
        else:
            detail = f"its case's count of image files is {len(images)}, and {length.trait} in {length.count:,} others"
            yield Finding(images[0], ERROR, "channels_vary", detail, UNSTACKABLE)

    # Each image is compared with those at its place in the other cases, as a depth map is no photo.
    for peers in zip(*complete, strict=True):
        yield from _unlike_images({image: grids[image] for image in peers if image in grids})


def _unlike_images(peers: Mapping[str, Grid]) -> Iterator[Finding]:
    channels = usual(grid.channels for grid in peers.values())
    dtype = usual(grid.dtype for grid in peers.values())
    for image, grid in peers.items():
        if channels is not None and grid.channels != channels.trait:
            detail = f"the image's channel count is {grid.channels}, and {channels.trait} in {channels.count:,} others"
            yield Finding(image, ERROR, "channels_vary", detail, UNSTACKABLE)
        elif dtype is not None and grid.dtype != dtype.trait:
            detail = f"the image is {grid.dtype}, and {dtype.trait} in {dtype.count:,} others"
            yield Finding(image, WARNING, "dtype_varies", detail, MIXED_DTYPES)
