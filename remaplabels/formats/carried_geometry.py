"""The geometry that a label brings with it: a MetaTensor's, a TorchIO image's or a LabelFile's."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np

from remaplabels import containers
from remaplabels.dtypes import Array
from remaplabels.errors import LabelFileError
from remaplabels.formats import placement
from remaplabels.formats.file_types import PICTURES, format_of
from remaplabels.formats.labelfile import NOWHERE, UPRIGHT, LabelFile
from remaplabels.formats.placement import Place


class Carried(NamedTuple):
    array: Array
    x_first: bool | None = None  # None for a bare array, whose axes are those of whatever it is like
    place: Place = NOWHERE
    unmoved_from: str | None = None  # the file that it was loaded from, if its affine is still the one it was given

    def in_axes_of(self, like: LabelFile) -> Carried:
        """The label with its axes in the order of ``like``. It is an error if it lies elsewhere."""
        self._require_same_place(like)
        if like.x_first is None:
            return self
        if self.x_first is None or self.x_first == like.x_first:
            return self._replace(x_first=like.x_first)
        dims = min(len(like.space), self.array.ndim)
        array = self.array.transpose(*range(dims)[::-1], *range(dims, self.array.ndim))
        return self._replace(array=array, x_first=like.x_first)

    def _require_same_place(self, like: LabelFile) -> None:
        if self.x_first and like.format == "TIFF" and like.orientation != UPRIGHT:
            raise LabelFileError("a host has already applied the orientation tag of like=: leave out like=")
        mine, theirs = self.place.affine, like.place.affine
        if mine is None or self._is_unmoved_from(like):
            return
        if like.format in PICTURES and not self.place.on_map:  # a host gives a picture an affine of its own making
            if self.unmoved_from is not None or not self.place.says_something:
                return
            found = ["it has been flipped, cropped or resampled"]
        elif theirs is None:
            return
        else:
            dims = min(len(like.space), 3)
            in_stored_units = np.diag([*[1 / like.place.millimetres_a_unit] * 3, 1]) @ theirs  # as hosts read it
            if placement.agree(mine, in_stored_units, dims):
                return
            found = list(placement.differences(mine, theirs, dims))
        if found:
            raise LabelFileError(
                f"the label's own affine is not that of like=: {found[0]}. Invert the steps that moved it, "
                "or leave out like= to write it where its own affine says"
            )

    def _is_unmoved_from(self, like: LabelFile) -> bool:
        return self.unmoved_from is not None and os.path.realpath(self.unmoved_from) == os.path.realpath(like.filename)


def carried_by(labels: Any) -> Carried:
    if isinstance(labels, LabelFile):
        return Carried(labels.array, labels.x_first, labels.place, labels.filename)
    if containers.is_a(labels, "torchio", "Image"):
        return Carried(_without_channel_axis(labels.numpy()), x_first=True, place=Place(np.array(labels.affine)))
    if containers.is_a(labels, "monai.data.meta_tensor", "MetaTensor"):
        return _of_meta_tensor(labels)
    return Carried(containers.as_numpy(labels))


def _of_meta_tensor(tensor: Any) -> Carried:
    array, source = containers.as_numpy(tensor), containers.file_name(tensor)
    if tensor.affine.ndim != 2:
        raise LabelFileError("the labels are a batch: write each sample of monai.data.decollate_batch(batch)")
    affine = _as_4x4(tensor.affine)
    unmoved = np.allclose(affine, _as_4x4(tensor.meta.get("original_affine", np.eye(4))))
    format = format_of(source or "")
    if unmoved and np.allclose(affine, np.eye(4)) and (format is None or format.x_first is None):
        return Carried(array)  # MONAI's default, which says nothing of its place or its axes

    dims = len(tensor.meta.get("spatial_shape", range(len(tensor.affine) - 1)))
    if (array.ndim > dims and "original_channel_dim" in tensor.meta) or array.ndim > 3:
        array = _without_channel_axis(array)
    is_unmoved_picture = unmoved and format is not None and format.name in PICTURES
    place = NOWHERE if is_unmoved_picture else Place(affine)
    return Carried(array, x_first=True, place=place, unmoved_from=source if unmoved else None)


def _without_channel_axis(array: Array) -> Array:
    """Several channels go last, as files keep them."""
    if len(array) == 1:
        return array.reshape(array.shape[1:])
    return np.moveaxis(array, 0, -1)


def _as_4x4(affine: Any) -> Array:
    matrix = containers.as_numpy(affine).astype(float)
    return placement.affine_of(matrix[:-1, :-1].T, matrix[:-1, -1])
