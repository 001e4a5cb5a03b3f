"""The editions of BraTS, which give the same numbers to other tissues."""

from __future__ import annotations

import re

from remaplabels.caching import cached_property
from remaplabels.explain import causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.evidence import Evidence, LabelValues

OLDER = "brats2021"
# How each edition names its files or folders. After treatment, the last number of a case starts at 100.
NAMES = {
    "brats2024_ped": re.compile(r"brats-ped-\d+-\d+", re.IGNORECASE),
    "brats2024": re.compile(r"brats-gli-\d{5}-1\d\d", re.IGNORECASE),
    "brats2023": re.compile(r"brats-gli-\d{5}-0\d\d", re.IGNORECASE),
    "brats2013": re.compile(r"vsd\.brain|brats_[hl]g\d", re.IGNORECASE),
    OLDER: re.compile(r"brats(1[789]|20|2021)_(?!data)[a-z0-9]", re.IGNORECASE),
}
FOLDERS = {"brats2024": re.compile(r"brats[-_ ]?(20)?24(?!\d)", re.IGNORECASE)}
WITH_FIVE_CLASSES = "brats2024", "brats2024_ped", "brats2013"
VALUES = frozenset(range(5))


def edition_named_by(path: str) -> str | None:
    """
    >>> edition_named_by("BraTS-GLI-02096-102-seg.nii.gz"), edition_named_by("BraTS20_Training_001_seg.nii")
    ('brats2024', 'brats2021')
    """
    if "brats" not in path.lower() and "vsd" not in path.lower():
        return None
    for edition, pattern in (*NAMES.items(), *FOLDERS.items()):
        if pattern.search(path):
            return edition
    return None


class Editions:
    """Recognises a label of another edition than the four classes that are expected."""

    def __init__(self, data: Evidence) -> None:
        self.data = data
        convention = data.rule.convention or ""
        self.expects_brats = "brats" in convention or "task01" in convention
        self.applies = data.num_classes == 4 and (self.expects_brats or not convention)

    def __call__(self, label: LabelValues) -> Cause | None:
        if not self.applies or not VALUES.issuperset(self.data.classes_in(label)):
            return None
        if self._five_classes is not None:
            return self._five_classes
        if label.strays == {3}:
            return self._newer
        if label.strays == {4}:
            return self._older
        return None

    @cached_property
    def _named(self) -> set[str | None]:
        return {edition_named_by(label.name) for label in self.data.labels}

    @cached_property
    def _is_brats(self) -> bool:
        return self.expects_brats or any(self._named)

    @cached_property
    def _five_classes(self) -> Cause | None:
        for edition in WITH_FIVE_CLASSES:
            if edition in self._named:
                remedy = Remedy(convention=edition) if len(self._named) == 1 else None
                return causes.FiveClassBrats(edition, remedy=remedy)
        if self._is_brats and self.data.holds_together(3, 4):
            return causes.FiveClassBrats(None)
        return None

    @cached_property
    def _newer(self) -> Cause:
        if 4 in self.data.files:
            return causes.NewerBrats(remedy=Remedy(moves={3: 4}))
        return causes.NewerBrats(remedy=Remedy(convention="brats2023") if self._named == {"brats2023"} else None)

    @cached_property
    def _older(self) -> Cause | None:
        data = self.data
        if not self._is_brats and not self._values_say_brats:
            return None
        values = tuple(sorted(VALUES.intersection(data.files) - {3}))
        convention = data.rule.convention
        same_order = convention is None or convention.startswith("brats202")  # the Decathlon swaps 1 and 2
        among_newer = 3 in data.files
        if among_newer and not self._is_brats:
            return causes.ThreeOrFour()
        remedy = Remedy(moves={4: 3}) if same_order and 4 in data.substantial else None
        return causes.OlderBrats(values, among_newer, remedy=remedy)

    @property
    def _values_say_brats(self) -> bool:
        data = self.data
        holds_both = data.holds_together(3, 4) if data.is_lone else data.holds_much_of(3, 4)
        if 0 not in data.files or holds_both:
            return False
        return 3 not in data.files or data.holds_together(1, 2, 4)
