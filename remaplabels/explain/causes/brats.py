"""Causes that lie in the editions of BraTS, which give the same numbers to other tissues."""

from __future__ import annotations

from dataclasses import dataclass

from remaplabels.explain.causes.base import Cause
from remaplabels.explain.options import Options
from remaplabels.text import listed

BRATS_CLASSES = 4  # in most editions, with the background


@dataclass(frozen=True, eq=False, repr=False)
class OlderBrats(Cause):
    """A label stores enhancing tumour as 4, where 3 is expected."""

    values: tuple[int, ...]  # those that the labels of that edition hold
    among_newer: bool  # whether other labels hold 3, so that no one convention serves
    kind = "edition"

    def advice(self, options: Options) -> str:
        remedy = options.convention.format("brats2021")
        if self.among_newer:
            remedy = options.remapping({4: 3})
        return (
            f"The values {listed(self.values)} fit BraTS 2017-2021, where 4 is enhancing tumour: {remedy}.\n"
            "In BraTS 2024, 4 is the resection cavity, a fifth class: check which edition you have."
        )


class NewerBrats(Cause):
    """A label stores enhancing tumour as 3, where 4 is expected."""

    kind = "edition"

    def advice(self, options: Options) -> str:
        return (
            "A 3 is enhancing tumour in BraTS 2023, and in a mask that was converted before. "
            f"If so, use {options.convention.format('brats2023')} for it, or leave it as it is."
        )


class ThreeOrFour(Cause):
    """No label holds both 3 and 4, and nothing says whether the dataset is BraTS."""

    kind = "edition"

    def advice(self, options: Options) -> str:
        return (
            "Some labels hold 3 and others 4. If they are two classes that happen not to meet, the class count is "
            f"one short ({options.num_classes.format(BRATS_CLASSES + 1)}).\n"
            f"If these are two editions of BraTS, in which both are enhancing tumour, {options.remapping({4: 3})}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class FiveClassBrats(Cause):
    """The labels are of an edition in which 3 and 4 are two classes."""

    named: str | None  # the edition that the files' names tell
    kind = "edition"

    def advice(self, options: Options) -> str:
        warning = "There, 4 -> 3 would merge two classes."
        if self.named is not None:
            remedy = options.convention.format(self.named)
            return f"The file names are those of {self.named}, which has five classes: use {remedy}. {warning}"
        return f"Some label holds both 3 and 4, as in BraTS 2024 and 2013-2016, which have five classes. {warning}"
