"""The step that runs a chain on the label maps in TorchIO."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import nibabel
import numpy as np
import SimpleITK as sitk
import torchio

from remaplabels import containers, samples
from remaplabels.dtypes import Array
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.compose import as_chain
from remaplabels.transforms.keyed import Step

SPATIAL_AXES = 3  # of every TorchIO image, after its channels
LONE_IMAGE = "default_image_name"  # its key in the subject that TorchIO makes of it


class LabelMapTransform(torchio.Transform):
    """Run a chain on each ``LabelMap`` of a subject, and give back the type that was given.

    A lone array, tensor, ``LabelMap``, SimpleITK image or nibabel image is taken as a label. In a dict, the labels are
    those that ``include`` names or, if it is given, ``label_keys``.

    Args:
        transform: A transform, a chain or a list of steps, which is given each label with its channels first.
        allow_missing_keys: Whether a sample may lack what ``include`` or ``exclude`` names, or have no label at all.
        kwargs: The arguments of every TorchIO transform, such as ``include`` and ``exclude``.
    """

    def __init__(self, transform: Step | Sequence[Step], *, allow_missing_keys: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.transform = as_chain(transform)
        self.allow_missing_keys = allow_missing_keys
        self.args_names = ["transform", "allow_missing_keys"]

    def __call__(self, data: Any) -> Any:
        if isinstance(data, torchio.Subject):
            return super().__call__(data)
        if isinstance(data, dict) and not isinstance(data, torchio.Image):
            return self._on_dict(data)
        return self._on_label(data, None)

    def apply_transform(self, subject: Any) -> Any:
        images = subject.get_images_dict(intensity_only=False)
        if list(images) == [LONE_IMAGE]:
            keys = [LONE_IMAGE]
        else:
            keys = self._chosen(images, [key for key in images if isinstance(images[key], torchio.LabelMap)])
        for key in keys:
            image = images[key]
            if not isinstance(image, torchio.LabelMap):
                which = "this image" if key == LONE_IMAGE else repr(key)
                raise TypeError(f"{which} is not marked as a label: load it as a torchio.LabelMap")
            image.set_data(self._on_array(image.data, image.path and str(image.path)))
        return subject

    def _chosen(self, present: Collection[str], marked: Sequence[str]) -> list[str]:
        """The keys to transform. ``marked`` are those that are known to be labels."""
        if not self.allow_missing_keys:
            samples.require_keys([*(self.include or ()), *(self.exclude or ())], present)
        wanted = marked if self.include is None else self.include
        keys = [key for key in present if key in wanted and key not in (self.exclude or ())]
        if not keys and not self.allow_missing_keys:
            raise TypeError(
                f"none of {list(present)} is chosen as a label. Load it as a torchio.LabelMap or, in a dict, name it "
                "in include=. If some samples have none, pass allow_missing_keys=True."
            )
        return keys

    def _on_dict(self, sample: dict[str, Any]) -> Any:
        """TorchIO's own parser would take each entry for a scan, and give tensors for arrays."""
        marked = self.label_keys or [key for key in sample if isinstance(sample[key], torchio.LabelMap)]
        if self.label_keys and not self.allow_missing_keys:
            samples.require_keys(self.label_keys, sample)
        keys = self._chosen(sample, marked)
        if self.label_keys:
            keys = [key for key in keys if key in self.label_keys]
            if not keys and not self.allow_missing_keys:
                raise TypeError(f"include={self.include} names none of label_keys={self.label_keys}")
        changed = samples.copied(sample)
        for key in keys:
            changed[key] = self._on_label(sample[key], f"sample[{key!r}]")
        return changed

    def _on_label(self, label: Any, name: str | None) -> Any:
        if isinstance(label, torchio.Image):
            return super().__call__(torchio.Subject({LONE_IMAGE: label}))[LONE_IMAGE]
        if isinstance(label, sitk.Image):
            return self._on_simpleitk(label, name)
        if isinstance(label, nibabel.Nifti1Pair):
            return self._on_nifti(label, label.get_filename() or name)
        if not containers.is_lone_label(label):
            raise TypeError(f"{name or 'the input'} is a {type(label).__name__}, not a subject, an image or an array")
        return self._on_array(label, name)

    def _on_array(self, data: Any, name: str | None) -> Any:
        result = self.transform.apply(data, channels="first", name=name)
        lost_channels = np.ndim(data) == SPATIAL_AXES + 1 and np.ndim(result) == SPATIAL_AXES
        return result[None] if lost_channels else result

    def _on_grid(self, channels: Array, name: str | None) -> Array:
        """For an array of channels and then two or three axes of space. The result has its channels last."""
        grid = channels.shape[1:]
        volume = channels.reshape(*channels.shape, *[1] * (SPATIAL_AXES - len(grid)))
        result = np.asarray(self._on_array(volume, name))
        if result.shape[1:] != volume.shape[1:]:
            raise LabelShapeError(f"the chain gave shape {result.shape}, which is not channels on the grid {grid}")
        if result.dtype == bool:
            result = result.astype(np.uint8)  # as TorchIO does, since neither kind of image holds booleans
        return np.moveaxis(result.reshape(len(result), *grid), 0, -1)

    def _on_simpleitk(self, image: sitk.Image, name: str | None) -> sitk.Image:
        count = image.GetNumberOfComponentsPerPixel()
        result = self._on_grid(sitk.GetArrayFromImage(image).reshape(*image.GetSize()[::-1], count).T, name)
        pixels = np.moveaxis(result.T, 0, -1)
        has_channels = pixels.shape[-1] > 1
        changed = sitk.GetImageFromArray(pixels if has_channels else pixels[..., 0], isVector=has_channels)
        changed.CopyInformation(image)
        for key in image.GetMetaDataKeys():
            changed.SetMetaData(key, image.GetMetaData(key))
        return changed

    def _on_nifti(self, image: Any, name: str | None) -> Any:
        stored = np.asanyarray(image.dataobj)  # never through float32, which would round large ids
        grid = stored.shape[:SPATIAL_AXES]
        result = self._on_grid(np.moveaxis(stored.reshape(*grid, -1), -1, 0), name)
        if result.size == stored.size:
            result = result.reshape(stored.shape)
        elif result.shape[-1] == 1:
            result = result[..., 0]
        else:
            result = result.reshape(*grid, *[1] * (SPATIAL_AXES - len(grid)), -1)
        changed = type(image)(result, image.affine, image.header, dtype=result.dtype)
        changed.header.set_slope_inter(None, None)
        return changed
