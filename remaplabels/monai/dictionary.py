"""MONAI's dictionary form of any chain, and a ``d`` form of each transform.

>>> import numpy as np
>>> RemapLabelsd("label", {4: 3})({"label": np.array([[0, 4]])})["label"].tolist()
[[0, 3]]
"""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar

from monai.config import KeysCollection
from monai.transforms import MapTransform

from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelError
from remaplabels.transforms import channels, colors, packed_ids, regions, values
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.compose import Compose as Chain
from remaplabels.transforms.invented_labels import AssertNoNewLabels
from remaplabels.transforms.keyed import Chains, as_chains, chain_for


class LabelTransformd(MapTransform):
    """Run a chain on labels that are loaded already, and whose first axis is taken as channels.

    Args:
        keys: The keys of the labels.
        transform: A transform, a chain or a list of steps. With ``by``, a dict of those.
        allow_missing_keys: Whether to pass over a key that a sample lacks.
        by: The field of each sample whose value picks its chain from the dict, such as ``"dataset"``.
    """

    def __init__(
        self, keys: KeysCollection, transform: Chains, allow_missing_keys: bool = False, *, by: Hashable | None = None
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform = as_chains(transform, by)
        self.by = by

    def chain_for(self, sample: Mapping[Hashable, Any]) -> Chain:
        """The chain that this sample is given."""
        return chain_for(self.transform, sample, self.by)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        sample = dict(data)
        for key in self.key_iterator(sample):
            name = sample.get(f"{key}_meta_dict", {}).get("filename_or_obj")
            sample[key] = self.chain_for(sample).apply(sample[key], channels="first", name=name)
        return sample

    def __repr__(self) -> str:
        by = "" if self.by is None else f", by={self.by!r}"
        return f"{type(self).__name__}({list(self.keys)}, {self.transform!r}{by}){_current_error()}"


class _Twin(LabelTransformd):
    """Takes ``keys``, then the arguments of the transform that it is named after."""

    wraps: ClassVar[type[LabelTransform]]

    def __init__(self, keys: Any, *args: Any, allow_missing_keys: bool = False, **kwargs: Any) -> None:
        super().__init__(keys, self.wraps(*args, **kwargs), allow_missing_keys)


class RemapLabelsd(_Twin):
    wraps = values.RemapLabels


class CastLabelDtyped(_Twin):
    wraps = values.CastLabelDtype


class AssertLabelRanged(_Twin):
    wraps = values.AssertLabelRange


class BinarizeLabelsd(_Twin):
    wraps = values.BinarizeLabels


class SqueezeLabelChanneld(_Twin):
    wraps = channels.SqueezeLabelChannel


class AddLabelChanneld(_Twin):
    wraps = channels.AddLabelChannel


class SelectLabelChanneld(_Twin):
    wraps = packed_ids.SelectLabelChannel


class RGBToIdsd(_Twin):
    wraps = packed_ids.RGBToIds


class RGBToClassIndexd(_Twin):
    wraps = colors.RGBToClassIndex


class ClassIndexToRGBd(_Twin):
    wraps = colors.ClassIndexToRGB


class OneHotLabelsd(_Twin):
    wraps = regions.OneHotLabels


class LabelsToRegionsd(_Twin):
    wraps = regions.LabelsToRegions


class RegionsToLabelsd(_Twin):
    wraps = regions.RegionsToLabels


class AssertNoNewLabelsd(AssertNoNewLabels):
    """``AssertNoNewLabels`` around a MONAI step, with the labels' ``keys`` first as in every dictionary step."""

    def __init__(
        self, keys: KeysCollection, step: Any, *, allow: int | Iterable[int] = (), tolerance: float = TOLERANCE
    ) -> None:
        super().__init__(step, keys=keys, allow=allow, tolerance=tolerance)

    def __repr__(self) -> str:
        return f"{self._caption()}{_current_error()}"


def _current_error() -> str:
    """MONAI's Compose hides an error behind "applying transform <repr>", the last line that a user reads."""
    error = sys.exc_info()[1]
    return f"\n{type(error).__name__}: {error}" if isinstance(error, LabelError) else ""
