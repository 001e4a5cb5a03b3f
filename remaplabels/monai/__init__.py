"""The steps for MONAI's dictionary pipelines: a loader of labels, a form for any chain, and one for each transform."""

from remaplabels.monai.dictionary import (
    AddLabelChanneld,
    AssertLabelRanged,
    AssertNoNewLabelsd,
    BinarizeLabelsd,
    CastLabelDtyped,
    ClassIndexToRGBd,
    LabelsToRegionsd,
    LabelTransformd,
    OneHotLabelsd,
    RegionsToLabelsd,
    RemapLabelsd,
    RGBToClassIndexd,
    RGBToIdsd,
    SelectLabelChanneld,
    SqueezeLabelChanneld,
)
from remaplabels.monai.load import LoadLabeld

__all__ = [
    "AddLabelChanneld",
    "AssertLabelRanged",
    "AssertNoNewLabelsd",
    "BinarizeLabelsd",
    "CastLabelDtyped",
    "ClassIndexToRGBd",
    "LabelTransformd",
    "LabelsToRegionsd",
    "LoadLabeld",
    "OneHotLabelsd",
    "RGBToClassIndexd",
    "RGBToIdsd",
    "RegionsToLabelsd",
    "RemapLabelsd",
    "SelectLabelChanneld",
    "SqueezeLabelChanneld",
]
