"""The geometry that a label brings with it: a MetaTensor's, a TorchIO image's or a LabelFile's."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from remaplabels import containers
from remaplabels.dtypes import Array
from remaplabels.errors import LabelFileError
from remaplabels.formats import placement
from remaplabels.formats.file_types import PICTURES, format_of
from remaplabels.formats.labelfile import NOWHERE, UPRIGHT, LabelFile, is_same_file
from remaplabels.formats.placement import Place

if TYPE_CHECKING:
    import torch
    import torchio
    from monai.data import MetaTensor


class Carried(NamedTuple):
    """A label's pixels, and what its container says of their axes and their place."""

    array: Array
    x_first: bool | None = None  # None for a bare array, whose axes are those of whatever it is like
    place: Place = NOWHERE
    unmoved_from: str | None = None  # the file that it was loaded from, if its affine is still the one it was given

    def in_axes_of(self, like: LabelFile) -> Carried:
        """The label with its axes as ``like`` has them. It is an error if it lies elsewhere."""
        self._require_same_place(like)
        if like.x_first is None:
            return self
        if self.x_first is None or self.x_first == like.x_first:
            return self._replace(x_first=like.x_first)
        dims = min(len(like.space), self.array.ndim)
        array = self.array.transpose(*reversed(range(dims)), *range(dims, self.array.ndim))
        return self._replace(array=array, x_first=like.x_first)

    def _require_same_place(self, like: LabelFile) -> None:
        if self.x_first and like.format == "TIFF" and like.orientation != UPRIGHT:
            raise LabelFileError("a host has already applied the orientation tag of like=: leave out like=")
        differences = self._differences_from(like)
        if differences:
            raise LabelFileError(
                f"the label's own affine is not that of like=: {differences[0]}. Invert the steps that moved it, "
                "as MONAI's Invertd does, or leave out like= to write it where its own affine says"
            )

    def _differences_from(self, like: LabelFile) -> list[str]:
        mine = self.place.affine
        theirs = like.place.affine
        if mine is None:
            return []
        if self.unmoved_from is not None and is_same_file(self.unmoved_from, like.filename):
            return []
        if like.format in PICTURES and not self.place.on_map:
            # A host gives a picture an affine of its own making, which shows only whether the picture has moved.
            if self.unmoved_from is None and self.place.says_something:
                return ["it has been flipped, cropped or resampled"]
            return []
        if theirs is None:
            return []
        dims = len(like.space)
        as_hosts_read_it = placement.scaling(1 / like.place.millimetres_a_unit) @ theirs  # They ignore the unit.
        if placement.agree(mine, as_hosts_read_it, dims):
            return []
        return list(placement.differences(mine, theirs, dims))


def carried_by(labels: object) -> Carried:
    if isinstance(labels, LabelFile):
        return Carried(labels.array, x_first=labels.x_first, place=labels.place, unmoved_from=labels.filename)
    if containers.is_a(labels, "torchio", "Image"):
        image = cast("torchio.Image", labels)
        return Carried(_without_channel_axis(image.numpy()), x_first=True, place=Place(np.array(image.affine)))
    if containers.is_a(labels, "monai.data.meta_tensor", "MetaTensor"):
        return _carried_by_meta_tensor(labels)
    return Carried(containers.as_numpy(labels))


def _carried_by_meta_tensor(tensor: MetaTensor) -> Carried:
    array = containers.as_numpy(tensor)
    source = containers.file_name(tensor)
    if tensor.affine.ndim != 2:
        raise LabelFileError("the labels are a batch: write each sample of monai.data.decollate_batch(batch)")
    affine = _as_4x4(tensor.affine)
    is_unmoved = np.allclose(affine, _as_4x4(tensor.meta.get("original_affine", np.eye(4))))
    format = format_of(source or "")
    source_has_axes = format is not None and format.x_first is not None
    if is_unmoved and np.allclose(affine, np.eye(4)) and not source_has_axes:
        return Carried(array)  # That affine is MONAI's default, which says nothing of its place or its axes.

    if _has_channel_axis(tensor):
        array = _without_channel_axis(array)
    if not is_unmoved:
        return Carried(array, x_first=True, place=Place(affine))
    if format is not None and format.name in PICTURES:
        return Carried(array, x_first=True, unmoved_from=source)
    return Carried(array, x_first=True, place=Place(affine), unmoved_from=source)


def _has_channel_axis(tensor: MetaTensor) -> bool:
    if tensor.ndim > 3:
        return True
    dims = len(tensor.affine) - 1
    if "spatial_shape" in tensor.meta:
        dims = len(tensor.meta["spatial_shape"])
    return tensor.ndim > dims and "original_channel_dim" in tensor.meta


def _without_channel_axis(array: Array) -> Array:
    """Drop a first axis of length 1. Several channels go last, where files keep them."""
    if len(array) == 1:
        return array.reshape(array.shape[1:])
    return np.moveaxis(array, 0, -1)


def _as_4x4(affine: Array | torch.Tensor) -> Array:
    matrix = containers.as_numpy(affine).astype(float)
    return placement.affine_of(matrix[:-1, :-1].T, matrix[:-1, -1])
