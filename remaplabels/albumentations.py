"""The step that runs a chain on the masks in albumentations and Raster Vision."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from albumentations import DualTransform

from remaplabels.transforms import serial
from remaplabels.transforms.compose import as_chain


class MaskOnly(DualTransform):
    """Run a transform, a chain or a list of steps on every mask, every time. Images pass untouched.

    >>> from remaplabels import RemapLabels
    >>> MaskOnly(RemapLabels({255: 1}))(mask=np.array([[0, 255]]))["mask"].tolist()
    [[0, 1]]
    """

    def __init__(self, transform: Any, p: float = 1.0) -> None:
        if p != 1:
            raise ValueError("labels must be transformed on every sample, so p must be 1")
        super().__init__(p=1.0)
        self.chain = serial.from_data(transform) if isinstance(transform, Mapping) else as_chain(transform)

    @property
    def targets(self) -> dict[str, Callable[..., Any]]:
        one, many = self.apply_to_mask, self.apply_to_masks
        others = dict.fromkeys(("image", "images", "volume", "volumes", "bboxes", "keypoints"), self.apply)
        return {**others, "mask": one, "masks": many, "mask3d": one, "masks3d": many}

    def apply(self, data: Any, *args: Any, **params: Any) -> Any:
        return data

    def apply_to_mask(self, mask: Any, *args: Any, **params: Any) -> Any:
        return self.chain.apply(mask, channels="last" if isinstance(mask, np.ndarray) else None)

    def apply_to_masks(self, masks: Any, *args: Any, **params: Any) -> Any:
        """One at a time, so that a stack of three or of one is not taken for channels."""
        results = [self.apply_to_mask(mask) for mask in masks]
        if isinstance(masks, list | tuple) or not results:
            return results or masks
        return np.stack(results) if isinstance(masks, np.ndarray) else sys.modules["torch"].stack(results)

    def apply_with_params(self, params: dict[str, Any], *args: Any, **data: Any) -> dict[str, Any]:
        """As the base class does, less its copies into C order, which cost ten times the chain on a NIfTI's array."""
        apply = self._key2func
        return {key: apply[key](value) if key in apply and value is not None else value for key, value in data.items()}

    def update_transform_params(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        return params  # the base class wants an image, to read its shape

    def get_transform_init_args(self) -> dict[str, Any]:
        return {"transform": serial.to_data(self.chain)}

    def __repr__(self) -> str:
        return f"MaskOnly({self.chain!r})"
