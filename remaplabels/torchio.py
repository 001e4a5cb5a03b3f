"""The step that runs a chain on the label maps in TorchIO."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TypeVar

import nibabel
import numpy as np
import SimpleITK as sitk
import torchio

from remaplabels import containers, private_api, samples
from remaplabels.containers import AnyLabel
from remaplabels.dtypes import Array
from remaplabels.errors import LabelShapeError
from remaplabels.samples import AnySample, Fields
from remaplabels.transforms.compose import as_chain
from remaplabels.transforms.running import Step

__all__ = ["LabelMapTransform"]

Data = TypeVar("Data")

SPATIAL_AXES = 3  # of every TorchIO image, after its channels


class LabelMapTransform(torchio.Transform):
    """Run a chain on each ``LabelMap`` of a subject, and give back the type that was given.

    A lone array, tensor, ``LabelMap``, SimpleITK image or nibabel image is taken as a label. In a dict, the labels are
    those that ``include`` names or, if it is given, ``label_keys``.

    >>> import torch
    >>> import torchio as tio
    >>> import remaplabels as rl
    >>> from remaplabels.torchio import LabelMapTransform
    >>> values = torch.tensor([[[[0, 4]]]])
    >>> subject = tio.Subject(scan=tio.ScalarImage(tensor=values), seg=tio.LabelMap(tensor=values))
    >>> changed = LabelMapTransform(rl.RemapLabels({4: 3}))(subject)
    >>> changed.seg.data.tolist(), changed.scan.data.tolist()
    ([[[[0, 3]]]], [[[[0, 4]]]])

    The arguments from ``p`` on are those of every TorchIO transform.

    Args:
        transform: A transform, a chain or a list of steps, which is given each label with its channels first.
        allow_missing_keys: Whether a sample may lack what ``include`` or ``exclude`` names, or have no label at all.
        p: The chance that the step runs on a subject.
        copy: Whether to work on a copy of a subject.
        include: The names of the only labels to transform.
        exclude: The names of labels to leave as they are.
        keys: TorchIO's deprecated name for ``include``.
        keep: For each image of a subject that is also to be kept as it was, the name to keep it under.
        parse_input: Whether TorchIO checks and wraps its input. Its own ``Compose`` turns that off.
        label_keys: The keys of a dict that hold labels.

    Raises:
        TypeError: If a step cannot be called.
        ValueError: If both ``include`` and ``exclude`` are given.
    """

    def __init__(
        self,
        transform: Step | Sequence[Step],
        *,
        allow_missing_keys: bool = False,
        p: float = 1,
        copy: bool = True,
        include: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        keys: Sequence[str] | None = None,
        keep: dict[str, str] | None = None,
        parse_input: bool = True,
        label_keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(
            p=p,
            copy=copy,
            include=include,
            exclude=exclude,
            keys=keys,
            keep=keep,
            parse_input=parse_input,
            label_keys=label_keys,
        )
        self.transform = as_chain(transform)
        self.allow_missing_keys = allow_missing_keys
        self.args_names = ["transform", "allow_missing_keys"]

    def __call__(self, data: Data) -> Data:
        """Transform the labels of a subject or a dict, or a lone label.

        Args:
            data: A ``Subject``, a dict, a ``LabelMap``, a SimpleITK or nibabel image, or an array or a tensor with
                its channels first.

        Returns:
            The same type, with the new labels on the same grid.

        Raises:
            LabelError: If the chain rejects a label.
            KeyError: If the sample lacks a name in ``include``, ``exclude`` or ``label_keys``.
            TypeError: If nothing is chosen as a label, or what is chosen is a ``ScalarImage``.
        """
        result: Data
        if isinstance(data, torchio.Subject):
            result = super().__call__(data)
        elif isinstance(data, dict) and not isinstance(data, torchio.Image):
            result = self._on_dict(data)
        else:
            result = self._on_label(data, None)
        return result

    def apply_transform(self, subject: torchio.Subject) -> torchio.Subject:
        """TorchIO's hook, which changes the subject that it is given.

        :meta private:
        """
        images = subject.get_images_dict(intensity_only=False)
        if list(images) == [private_api.TORCHIO_LONE_IMAGE]:
            keys = [private_api.TORCHIO_LONE_IMAGE]
        else:
            keys = self._chosen(images, _label_maps(images))
        for key in keys:
            image = images[key]
            if not isinstance(image, torchio.LabelMap):
                which = repr(key)
                if key == private_api.TORCHIO_LONE_IMAGE:
                    which = "this image"
                raise TypeError(f"{which} is not marked as a label: load it as a torchio.LabelMap")
            name = None
            if image.path:
                name = str(image.path)
            image.set_data(self._on_array(image.data, name))
        return subject

    def _chosen(self, present: Collection[str], marked: Sequence[str]) -> list[str]:
        """The keys to transform. ``marked`` are those that are known to be labels."""
        wanted = self.include
        excluded = self.exclude or ()
        if not self.allow_missing_keys:
            samples.require_keys(wanted or (), present)
            samples.require_keys(excluded, present)
        if wanted is None:
            wanted = marked
        keys = [key for key in present if key in wanted and key not in excluded]
        if not keys and not self.allow_missing_keys:
            raise TypeError(
                f"none of {list(present)} is chosen as a label. Load it as a torchio.LabelMap or, in a dict, name it "
                "in include=. If some samples have none, pass allow_missing_keys=True."
            )
        return keys

    def _on_dict(self, sample: Fields) -> AnySample:
        """TorchIO's own parser would take each entry for a scan, and give tensors for arrays."""
        marked = self.label_keys or _label_maps(sample)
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

    def _on_label(self, label: AnyLabel, name: str | None) -> AnyLabel:
        if isinstance(label, torchio.Image):
            key = private_api.TORCHIO_LONE_IMAGE
            return super().__call__(torchio.Subject({key: label}))[key]
        if isinstance(label, sitk.Image):
            return self._on_simpleitk(label, name)
        if isinstance(label, nibabel.Nifti1Pair):
            return self._on_nifti(label, label.get_filename() or name)
        if not containers.is_lone_label(label):
            raise TypeError(f"{name or 'the input'} is a {type(label).__name__}, not a subject, an image or an array")
        return self._on_array(label, name)

    def _on_array(self, label: AnyLabel, name: str | None) -> AnyLabel:
        result = self.transform.apply(label, channels="first", name=name)
        lost_channels = np.ndim(label) == SPATIAL_AXES + 1 and np.ndim(result) == SPATIAL_AXES
        if lost_channels:
            return result[np.newaxis]
        return result

    def _on_grid(self, channels: Array, name: str | None) -> Array:
        """For an array of channels and then two or three axes of space. The result has its channels last."""
        grid = channels.shape[1:]
        volume = channels.reshape(len(channels), *_as_volume(grid))
        result = np.asarray(self._on_array(volume, name))
        if result.shape[1:] != volume.shape[1:]:
            raise LabelShapeError(f"the chain gave shape {result.shape}, which is not channels on the grid {grid}")
        if result.dtype == bool:
            result = result.astype(np.uint8)  # as TorchIO does, since neither kind of image holds booleans
        return np.moveaxis(result.reshape(len(result), *grid), 0, -1)

    def _on_simpleitk(self, image: sitk.Image, name: str | None) -> sitk.Image:
        # SimpleITK's arrays have the axes of space reversed, and any channels last.
        channel_count = image.GetNumberOfComponentsPerPixel()
        stored = sitk.GetArrayFromImage(image).reshape(*image.GetSize()[::-1], channel_count)
        result = self._on_grid(stored.T, name)
        pixels = np.moveaxis(result.T, 0, -1)
        has_channels = pixels.shape[-1] > 1
        if not has_channels:
            pixels = pixels[..., 0]
        changed = sitk.GetImageFromArray(pixels, isVector=has_channels)
        changed.CopyInformation(image)
        for key in image.GetMetaDataKeys():
            changed.SetMetaData(key, image.GetMetaData(key))
        return changed

    def _on_nifti(self, image: nibabel.Nifti1Pair, name: str | None) -> nibabel.Nifti1Pair:
        stored = np.asanyarray(image.dataobj)  # never through float32, which would round large ids
        grid = stored.shape[:SPATIAL_AXES]
        result = self._on_grid(np.moveaxis(stored.reshape(*grid, -1), -1, 0), name)
        if result.size == stored.size:
            result = result.reshape(stored.shape)
        elif result.shape[-1] == 1:
            result = result[..., 0]
        else:
            result = result.reshape(*_as_volume(grid), -1)
        changed = type(image)(result, image.affine, image.header, dtype=result.dtype)
        changed.header.set_slope_inter(None, None)
        return changed


def _label_maps(sample: Fields) -> list[str]:
    """The keys of the fields that TorchIO marks as labels."""
    return [key for key in sample if isinstance(sample[key], torchio.LabelMap)]


def _as_volume(grid: tuple[int, ...]) -> tuple[int, ...]:
    """A shape with three axes of space, of which those that ``grid`` lacks have length 1."""
    return grid + (1,) * (SPATIAL_AXES - len(grid))
