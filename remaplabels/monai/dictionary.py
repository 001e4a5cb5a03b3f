"""MONAI's dictionary form of any chain, and a ``d`` form of each transform.

Each ``d`` form takes ``keys``, then the arguments of the transform that it ``wraps``. They are written out, so that an
editor can show them and a type checker can check them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from monai.config import KeysCollection
from monai.transforms import MapTransform

from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelError
from remaplabels.samples import Fields
from remaplabels.transforms.channels import AddLabelChannel, SqueezeLabelChannel
from remaplabels.transforms.colors import ClassIndexToRGB, Palette, RGBToClassIndex
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.invented_labels import AssertNoNewLabels
from remaplabels.transforms.keyed import Chains, as_chains, by_argument, chain_for
from remaplabels.transforms.packed_ids import RGBToIds, SelectLabelChannel
from remaplabels.transforms.region_groups import Regions
from remaplabels.transforms.regions import LabelsToRegions, OneHotLabels, RegionsToLabels
from remaplabels.transforms.values import AssertLabelRange, BinarizeLabels, CastLabelDtype, RemapLabels, ValueMapping

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike


class LabelTransformd(MapTransform):
    """Run a chain on labels that are loaded already, and whose first axis is taken as channels.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> from remaplabels.monai import LabelTransformd
    >>> step = LabelTransformd("label", [rl.RemapLabels({4: 3}), rl.AssertLabelRange(4)])
    >>> step({"label": np.array([[0, 4]])})["label"].tolist()
    [[0, 3]]

    Args:
        keys: The keys of the labels.
        transform: A transform, a chain or a list of steps. With ``by``, a dict of those.
        allow_missing_keys: Whether to pass over a key that a sample lacks.
        by: The field of each sample whose value picks its chain from the dict, such as ``"dataset"``.

    Raises:
        TypeError: If only one of ``by`` and a dict of chains is given.
    """

    def __init__(
        self, keys: KeysCollection, transform: Chains, allow_missing_keys: bool = False, *, by: Hashable | None = None
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform = as_chains(transform, by)
        self.by = by

    def chain_for(self, sample: Fields) -> Compose:
        """Find the chain that a sample is given.

        >>> import remaplabels as rl
        >>> chains = {"old": rl.RemapLabels({4: 3}), "new": rl.AssertLabelRange(4)}
        >>> LabelTransformd("label", chains, by="edition").chain_for({"edition": "new"})
        Compose([AssertLabelRange(num_classes=4)])

        Args:
            sample: A dict, of which only the field ``by`` is read.

        Returns:
            The chain that this field names or, without ``by``, the only chain.

        Raises:
            ConventionError: If the field is missing, or names no chain.
        """
        return chain_for(self.transform, sample, self.by)

    def __call__(self, data: Fields) -> dict[Hashable, Any]:
        """Transform the labels of one sample.

        Args:
            data: The sample. It is never changed.

        Returns:
            A shallow copy with the new labels, each in the container that it came in.

        Raises:
            KeyError: If the sample lacks one of ``keys``.
            ConventionError: If the sample's field ``by`` is missing, or names no chain.
            LabelError: If the chain rejects a label. The message names its file.
        """
        sample = dict(data)
        for key in self.key_iterator(sample):
            name = sample.get(f"{key}_meta_dict", {}).get("filename_or_obj")
            sample[key] = self.chain_for(sample).apply(sample[key], channels="first", name=name)
        return sample

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.keys)}, {self.transform!r}{by_argument(self.by)}){_current_error()}"


class RemapLabelsd(LabelTransformd):
    """Replace values by a mapping.

    This is the dictionary form of :class:`~remaplabels.RemapLabels`.

    >>> import numpy as np
    >>> from remaplabels.monai import RemapLabelsd
    >>> step = RemapLabelsd("label", {4: 3})
    >>> step({"label": np.array([[0, 4]])})["label"].tolist()
    [[0, 3]]

    Args:
        keys: The keys of the labels.
        mapping: The new value for each old one. All its rules apply at once, so two values can swap.
        unmapped: What becomes of a value that the mapping lacks: ``"keep"``, ``"error"``, or a value to give it.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``mapping`` or ``unmapped`` holds what is not a label.
        LabelError: In a call, if a value is not in the mapping, with ``unmapped="error"``.
    """

    wraps = RemapLabels

    def __init__(
        self,
        keys: KeysCollection,
        mapping: ValueMapping,
        *,
        unmapped: Literal["keep", "error"] | int = "keep",
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(mapping, unmapped=unmapped, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class CastLabelDtyped(LabelTransformd):
    """Cast to a dtype without changing a value.

    This is the dictionary form of :class:`~remaplabels.CastLabelDtype`.

    >>> import numpy as np
    >>> from remaplabels.monai import CastLabelDtyped
    >>> step = CastLabelDtyped("label", "uint8")
    >>> step({"label": np.array([[0.0, 2.9999999]])})["label"]
    array([[0, 3]], dtype=uint8)

    Args:
        keys: The keys of the labels.
        dtype: The dtype of the result, as a string or as NumPy's or torch's.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``dtype`` is not one of booleans, integers or floats.
        LabelError: In a call, if ``dtype`` cannot hold a value exactly.
    """

    wraps = CastLabelDtype

    def __init__(
        self,
        keys: KeysCollection,
        dtype: DTypeLike | torch.dtype = "int64",
        *,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(dtype, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class AssertLabelRanged(LabelTransformd):
    """Let only class indices and the ignore value through.

    This is the dictionary form of :class:`~remaplabels.AssertLabelRange`.

    >>> import numpy as np
    >>> from remaplabels.monai import AssertLabelRanged
    >>> step = AssertLabelRanged("label", 4, ignore_index=255)
    >>> step({"label": np.array([[0, 3, 255]])})["label"].tolist()
    [[0, 3, 255]]

    Args:
        keys: The keys of the labels.
        num_classes: The number of classes, background included.
        ignore_index: One more value to let through, which your loss ignores.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``num_classes`` is below 1, or ``ignore_index`` is one of the classes.
        LabelError: In a call, if a value is neither a class nor the ignore value.
    """

    wraps = AssertLabelRange

    def __init__(
        self,
        keys: KeysCollection,
        num_classes: int,
        *,
        ignore_index: int | None = None,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(num_classes, ignore_index=ignore_index, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class BinarizeLabelsd(LabelTransformd):
    """Give 1 from a threshold on, and 0 below it.

    This is the dictionary form of :class:`~remaplabels.BinarizeLabels`.

    >>> import numpy as np
    >>> from remaplabels.monai import BinarizeLabelsd
    >>> step = BinarizeLabelsd("label", 128)
    >>> step({"label": np.array([[0, 7, 250]])})["label"].tolist()
    [[0, 0, 1]]

    Args:
        keys: The keys of the labels.
        threshold: The lowest value that becomes 1. One such as 0.5 says that fractions are expected.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``threshold`` is not a finite number.
        LabelError: In a call, if a value is NaN or infinite, or is a fraction under a whole threshold.
    """

    wraps = BinarizeLabels

    def __init__(
        self, keys: KeysCollection, threshold: float, *, tolerance: float = TOLERANCE, allow_missing_keys: bool = False
    ) -> None:
        step = self.wraps(threshold, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class SqueezeLabelChanneld(LabelTransformd):
    """Remove an axis of length 1, or of channels that are all equal.

    This is the dictionary form of :class:`~remaplabels.SqueezeLabelChannel`.

    >>> import numpy as np
    >>> from remaplabels.monai import SqueezeLabelChanneld
    >>> step = SqueezeLabelChanneld("label")
    >>> step({"label": np.zeros((3, 8, 8), np.uint8)})["label"].shape
    (8, 8)

    Args:
        keys: The keys of the labels.
        axis: The axis to remove, if the shape does not tell.
        alpha: A fourth channel must be opaque, unless this is ``"ignore"``.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``axis`` is not a whole number, or ``alpha`` is none of its choices.
        LabelError: In a call, if the channels differ, or a pixel is not opaque.
    """

    wraps = SqueezeLabelChannel

    def __init__(
        self,
        keys: KeysCollection,
        axis: int | None = None,
        *,
        alpha: Literal["error", "ignore"] = "error",
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(axis, alpha=alpha, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class AddLabelChanneld(LabelTransformd):
    """Add an axis of length 1.

    This is the dictionary form of :class:`~remaplabels.AddLabelChannel`.

    >>> import numpy as np
    >>> from remaplabels.monai import AddLabelChanneld
    >>> step = AddLabelChanneld("label")
    >>> step({"label": np.zeros((8, 8), np.uint8)})["label"].shape
    (1, 8, 8)

    Args:
        keys: The keys of the labels.
        axis: Where the new axis goes. By default it goes first.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``axis`` is not a whole number.
        LabelError: In a call, if ``axis`` is out of range.
    """

    wraps = AddLabelChannel

    def __init__(
        self,
        keys: KeysCollection,
        axis: int | None = None,
        *,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(axis, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class SelectLabelChanneld(LabelTransformd):
    """Take the labels from one channel of RGB or RGBA.

    This is the dictionary form of :class:`~remaplabels.SelectLabelChannel`.

    >>> import numpy as np
    >>> from remaplabels.monai import SelectLabelChanneld
    >>> step = SelectLabelChanneld("label", "red")
    >>> step({"label": np.array([[[0, 44]], [[0, 1]], [[0, 0]]], np.uint8)})["label"].tolist()
    [[[0, 44]]]

    Args:
        keys: The keys of the labels.
        channel: The channel that holds the labels.
        channel_axis: Where the label keeps its channels, if they are not first.
        order: The order of the label's channels.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``channel`` or ``order`` is none of its choices.
        LabelError: In a call, if the label has no such channel.
    """

    wraps = SelectLabelChannel

    def __init__(
        self,
        keys: KeysCollection,
        channel: Literal["red", "green", "blue", "alpha"],
        *,
        channel_axis: int | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(channel, channel_axis=channel_axis, order=order, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class RGBToIdsd(LabelTransformd):
    """Read red, green and blue as the digits of an id in base 256.

    This is the dictionary form of :class:`~remaplabels.RGBToIds`.

    >>> import numpy as np
    >>> from remaplabels.monai import RGBToIdsd
    >>> step = RGBToIdsd("label", "red")
    >>> step({"label": np.array([[[0, 44]], [[0, 1]], [[0, 0]]], np.uint8)})["label"].tolist()
    [[[0, 300]]]

    Args:
        keys: The keys of the labels.
        lowest: The channel of the lowest digit. In COCO's panoptic masks it is ``"red"``.
        channel_axis: Where the label keeps its channels, if they are not first.
        order: The order of the label's channels.
        alpha: A fourth channel must be opaque, unless this is ``"ignore"``.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``lowest``, ``order`` or ``alpha`` is none of its choices.
        LabelError: In a call, if the label has no colour channels, a digit is outside 0..255, or a pixel is not opaque.
    """

    wraps = RGBToIds

    def __init__(
        self,
        keys: KeysCollection,
        lowest: Literal["red", "blue"],
        *,
        channel_axis: int | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        alpha: Literal["error", "ignore"] = "error",
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(lowest, channel_axis=channel_axis, order=order, alpha=alpha, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class RGBToClassIndexd(LabelTransformd):
    """Turn colours into class indices.

    This is the dictionary form of :class:`~remaplabels.RGBToClassIndex`.

    >>> import numpy as np
    >>> from remaplabels.monai import RGBToClassIndexd
    >>> step = RGBToClassIndexd("label", [(0, 0, 0), (44, 1, 0)])
    >>> step({"label": np.array([[[0, 44]], [[0, 1]], [[0, 0]]], np.uint8)})["label"].tolist()
    [[[0, 1]]]

    Args:
        keys: The keys of the labels.
        palette: A list of colours in class order, ``{colour: index}``, ``{index: colour}``, or ``{name: colour}`` in
            class order.
        channel_axis: Where the label keeps its channels, if they are not first.
        order: The order of the label's channels.
        unknown: What becomes of a colour that the palette lacks: ``"error"``, the class of the ``"nearest"`` colour, or
            an index to give it.
        alpha: A fourth channel must be opaque, unless this is ``"ignore"``.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If the palette is not valid, or an option is none of its choices.
        LabelError: In a call, if the label has no colour channels, the palette lacks a colour, or a pixel is not
            opaque.
    """

    wraps = RGBToClassIndex

    def __init__(
        self,
        keys: KeysCollection,
        palette: Palette,
        *,
        channel_axis: int | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        unknown: Literal["error", "nearest"] | int = "error",
        alpha: Literal["error", "ignore"] = "error",
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(
            palette, channel_axis=channel_axis, order=order, unknown=unknown, alpha=alpha, tolerance=tolerance
        )
        super().__init__(keys, step, allow_missing_keys)


class ClassIndexToRGBd(LabelTransformd):
    """Paint class indices in their colours.

    This is the dictionary form of :class:`~remaplabels.ClassIndexToRGB`.

    >>> import numpy as np
    >>> from remaplabels.monai import ClassIndexToRGBd
    >>> step = ClassIndexToRGBd("label", [(0, 0, 0), (9, 8, 7)])
    >>> step({"label": np.array([[[0, 1]]])})["label"].tolist()
    [[[0, 9]], [[0, 8]], [[0, 7]]]

    Args:
        keys: The keys of the labels.
        palette: The colours, in any form that ``RGBToClassIndexd`` takes.
        channel_axis: Where the colours go. By default they take the place of the single channel.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If the palette is empty, or holds what is no colour.
        LabelError: In a call, if an index has no colour.
    """

    wraps = ClassIndexToRGB

    def __init__(
        self,
        keys: KeysCollection,
        palette: Palette,
        *,
        channel_axis: int | None = None,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(palette, channel_axis=channel_axis, tolerance=tolerance)
        super().__init__(keys, step, allow_missing_keys)


class OneHotLabelsd(LabelTransformd):
    """Give one channel of 0 and 1 for each class.

    This is the dictionary form of :class:`~remaplabels.OneHotLabels`.

    >>> import numpy as np
    >>> from remaplabels.monai import OneHotLabelsd
    >>> step = OneHotLabelsd("label", 2, ignore_index=255)
    >>> step({"label": np.array([[[0, 1, 255]]])})["label"].tolist()
    [[[1, 0, 0]], [[0, 1, 0]]]

    Args:
        keys: The keys of the labels.
        num_classes: The number of classes, background included.
        ignore_index: The value of the ignored pixels, if there are any.
        axis: Where the channels go. By default they take the place of the single channel.
        dtype: The dtype of the result.
        valid_channel: Whether to add a last channel that is 0 at ignored pixels and 1 elsewhere.
        ignore_channel: Whether to add its inverse, as nnU-Net's losses take it.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If ``num_classes`` is below 1, ``ignore_index`` is a class, or both added channels are asked for.
        LabelError: In a call, if a value is neither a class nor the ignore value.
    """

    wraps = OneHotLabels

    def __init__(
        self,
        keys: KeysCollection,
        num_classes: int,
        *,
        ignore_index: int | None = None,
        axis: int | None = None,
        dtype: DTypeLike | torch.dtype = "uint8",
        valid_channel: bool = False,
        ignore_channel: bool = False,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(
            num_classes,
            ignore_index=ignore_index,
            axis=axis,
            dtype=dtype,
            valid_channel=valid_channel,
            ignore_channel=ignore_channel,
            tolerance=tolerance,
        )
        super().__init__(keys, step, allow_missing_keys)


class LabelsToRegionsd(LabelTransformd):
    """Give one channel of 0 and 1 for each group of labels.

    This is the dictionary form of :class:`~remaplabels.LabelsToRegions`.

    >>> import numpy as np
    >>> from remaplabels.monai import LabelsToRegionsd
    >>> step = LabelsToRegionsd("label", {"whole": [1, 2], "core": [2]})
    >>> step({"label": np.array([[[0, 1, 2]]])})["label"].tolist()
    [[[0, 1, 1]], [[0, 0, 1]]]

    Args:
        keys: The keys of the labels.
        regions: ``{name: labels}``, or a list of groups of labels, in the order of the channels.
        ignore_index: The value of the ignored pixels, if there are any.
        axis: Where the channels go. By default they take the place of the single channel.
        dtype: The dtype of the result.
        valid_channel: Whether to add a last channel that is 0 at ignored pixels and 1 elsewhere.
        ignore_channel: Whether to add its inverse, as nnU-Net's losses take it.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If there is no region, one is empty or holds ``ignore_index``, or both added channels are asked for.
        LabelError: In a call, if a float is not a whole number.
    """

    wraps = LabelsToRegions

    def __init__(
        self,
        keys: KeysCollection,
        regions: Regions,
        *,
        ignore_index: int | None = None,
        axis: int | None = None,
        dtype: DTypeLike | torch.dtype = "uint8",
        valid_channel: bool = False,
        ignore_channel: bool = False,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(
            regions,
            ignore_index=ignore_index,
            axis=axis,
            dtype=dtype,
            valid_channel=valid_channel,
            ignore_channel=ignore_channel,
            tolerance=tolerance,
        )
        super().__init__(keys, step, allow_missing_keys)


class RegionsToLabelsd(LabelTransformd):
    """Paint the channels of regions back into labels.

    This is the dictionary form of :class:`~remaplabels.RegionsToLabels`.

    >>> import numpy as np
    >>> from remaplabels.monai import RegionsToLabelsd
    >>> step = RegionsToLabelsd("label", {"whole": [1, 2], "core": [2]})
    >>> step({"label": np.array([[[0, 1, 1]], [[0, 0, 1]]])})["label"].tolist()
    [[[0, 1, 2]]]

    Args:
        keys: The keys of the labels.
        regions: ``{name: labels}``, or a list of groups of labels, in the order of the channels.
        values: The label that each region paints. By default it is the one that no smaller region holds.
        background: The label of a pixel that lies in no region.
        axis: Where the channels are, if they are not first.
        threshold: The score from which a channel of floats counts as on. Without it, channels must be 0 and 1.
        tolerance: How far a float may lie from a whole number.
        allow_missing_keys: Whether to pass over a key that a sample lacks.

    Raises:
        ValueError: If there is no region, one is empty or could paint several labels, or ``values`` names no region.
        LabelError: In a call, if there is not one channel for each region, or there are scores and no ``threshold``.
    """

    wraps = RegionsToLabels

    def __init__(
        self,
        keys: KeysCollection,
        regions: Regions,
        *,
        values: Mapping[str, int] | Sequence[int] | None = None,
        background: int = 0,
        axis: int | None = None,
        threshold: float | None = None,
        tolerance: float = TOLERANCE,
        allow_missing_keys: bool = False,
    ) -> None:
        step = self.wraps(
            regions, values=values, background=background, axis=axis, threshold=threshold, tolerance=tolerance
        )
        super().__init__(keys, step, allow_missing_keys)


class AssertNoNewLabelsd(AssertNoNewLabels):
    """Raise if a MONAI step invents a label.

    This is the dictionary form of :class:`~remaplabels.AssertNoNewLabels`. To MONAI it is the step that it wraps, so
    seeds, caching, inverses and lazy resampling are as they would be without it.

    >>> import torch
    >>> from monai.transforms import Resized
    >>> from remaplabels.monai import AssertNoNewLabelsd
    >>> sample = {"label": torch.tensor([[[0, 2], [0, 2]]])}
    >>> AssertNoNewLabelsd("label", Resized("label", (2, 3), mode="nearest"))(sample)["label"].shape
    torch.Size([1, 2, 3])
    >>> AssertNoNewLabelsd("label", Resized("label", (2, 3), mode="bilinear"))(sample)
    Traceback (most recent call last):
    remaplabels.errors.UnknownLabelError: label 1 was not in the step's input ...

    Args:
        keys: The keys of the labels.
        step: The dictionary step to watch, such as ``Spacingd`` or ``RandAffined``.
        allow: The values that the step may pad with.
        tolerance: How far a float may lie from a whole number.

    Raises:
        TypeError: If ``step`` cannot be called. In a call, if the sample has none of ``keys``.
        LabelError: In a call, if the output holds a value that is neither in the input nor allowed.
    """

    def __init__(
        self,
        keys: KeysCollection,
        step: Callable[..., object],
        *,
        allow: int | Iterable[int] = (),
        tolerance: float = TOLERANCE,
    ) -> None:
        super().__init__(step, keys=keys, allow=allow, tolerance=tolerance)

    def __repr__(self) -> str:
        return f"{self._caption()}{_current_error()}"


def _current_error() -> str:
    """MONAI's Compose hides an error behind "applying transform <repr>", the last line that a user reads."""
    error = sys.exc_info()[1]
    if isinstance(error, LabelError):
        return f"\n{type(error).__name__}: {error}"
    return ""
