"""The step that runs a chain on the label maps in TorchIO."""

from __future__ import annotations

from typing import Any

import torch
import torchio

from remaplabels.transforms.compose import as_chain


class LabelMapTransform(torchio.Transform):
    """Run a transform, a chain or a list of steps on each LabelMap. ``include`` and ``exclude`` choose among them."""

    def __init__(self, transform: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.transform = as_chain(transform)
        self.args_names = ["transform"]

    def __call__(self, data: Any) -> Any:
        if isinstance(data, torch.Tensor) or hasattr(data, "__array_interface__"):
            return self._apply(data, None)  # TorchIO would take a lone array for a scan
        return super().__call__(data)

    def apply_transform(self, subject: Any) -> Any:
        images = subject.get_images_dict(intensity_only=False, include=self.include, exclude=self.exclude)
        labels = [image for image in images.values() if isinstance(image, torchio.LabelMap)]
        if not labels and len(images) == 1 and "default_image_name" in images:
            raise TypeError("this image is not marked as a label: pass a torchio.LabelMap")
        for image in labels:
            image.set_data(self._apply(image.data, image.path and str(image.path)))
        return subject

    def _apply(self, data: Any, name: str | None) -> Any:
        result = self.transform.apply(data, channels="first", name=name)
        return result[None] if result.ndim == 3 else result  # TorchIO's images always have four axes
