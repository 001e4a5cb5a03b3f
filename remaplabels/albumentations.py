"""The step that runs a chain on the masks in albumentations and Raster Vision."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from albumentations import DualTransform

from remaplabels import private_api
from remaplabels.containers import AnyLabel
from remaplabels.transforms import serial
from remaplabels.transforms.compose import as_chain
from remaplabels.transforms.running import Step

__all__ = ["MaskOnly"]

Untouched = TypeVar("Untouched")

OTHER_TARGETS = "image", "images", "volume", "volumes", "bboxes", "keypoints"


class MaskOnly(DualTransform):
    """Run a chain on every mask, every time. Images, boxes and keypoints pass untouched.

    >>> import albumentations as A
    >>> import numpy as np
    >>> import remaplabels as rl
    >>> from remaplabels.albumentations import MaskOnly
    >>> pipeline = A.Compose([MaskOnly(rl.RemapLabels({255: 1})), A.HorizontalFlip(p=1)])
    >>> mask = np.array([[0, 255]], np.uint8)
    >>> pipeline(image=np.zeros((1, 2, 3), np.uint8), mask=mask)["mask"].tolist()
    [[1, 0]]

    Args:
        transform: A transform, a chain or a list of steps, which is given each mask with any channels last. When
            albumentations loads a saved pipeline, it passes the dict that the chain was saved as.
        p: The chance that the step runs, which must be 1. It is there because albumentations saves and passes it.

    Raises:
        ValueError: If ``p`` is not 1.
        LabelError: In a call, if the chain rejects a mask.
    """

    def __init__(self, transform: Step | Sequence[Step] | Mapping[str, object], p: float = 1.0) -> None:
        if p != 1:
            raise ValueError("labels must be transformed on every sample, so p must be 1")
        super().__init__(p=1.0)
        if isinstance(transform, Mapping):
            self.chain = serial.from_data(transform)
        else:
            self.chain = as_chain(transform)

    # The members below are albumentations' hooks, with its signatures.

    @property
    def targets(self) -> dict[str, Callable[..., object]]:
        """The method for each of a sample's keys.

        :meta private:
        """
        return {
            **dict.fromkeys(OTHER_TARGETS, self.apply),
            "mask": self.apply_to_mask,
            "masks": self.apply_to_masks,
            "mask3d": self.apply_to_mask,
            "masks3d": self.apply_to_masks,
        }

    def apply(self, data: Untouched, *args: object, **params: object) -> Untouched:
        """Give back what is not a mask.

        :meta private:
        """
        return data

    def apply_to_mask(self, mask: AnyLabel, *args: object, **params: object) -> AnyLabel:
        """Transform one mask. A tensor has been through ``ToTensorV2``, which may have moved its channels.

        :meta private:
        """
        if isinstance(mask, np.ndarray):
            return self.chain.apply(mask, channels="last")
        return self.chain.apply(mask)

    def apply_to_masks(self, masks: AnyLabel, *args: object, **params: object) -> AnyLabel:
        """Transform masks one at a time, so that a stack of three or of one is not taken for channels.

        :meta private:
        """
        results = [self.apply_to_mask(mask) for mask in masks]
        if not results:
            return masks
        if isinstance(masks, list | tuple):
            return results
        if isinstance(masks, np.ndarray):
            return np.stack(results)
        return sys.modules["torch"].stack(results)

    def apply_with_params(self, params: dict[str, object], *args: object, **data: object) -> dict[str, object]:
        """As the base class does, less its copies into C order, which cost ten times the chain on a NIfTI's array.

        :meta private:
        """
        method_for = private_api.method_for_each_key(self)
        for key, value in data.items():
            if key in method_for and value is not None:
                data[key] = method_for[key](value)
        return data

    def update_transform_params(self, params: dict[str, object], data: dict[str, object]) -> dict[str, object]:
        """Add nothing. The base class wants an image, to read its shape.

        :meta private:
        """
        return params

    def get_transform_init_args(self) -> dict[str, object]:
        """The arguments that a saved pipeline holds.

        :meta private:
        """
        return {"transform": serial.to_data(self.chain)}

    def __repr__(self) -> str:
        return f"MaskOnly({self.chain!r})"
