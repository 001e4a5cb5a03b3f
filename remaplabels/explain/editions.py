"""The editions of BraTS, which give the same numbers to other tissues."""

from __future__ import annotations

import re

from remaplabels.caching import cached_property
from remaplabels.explain import causes
from remaplabels.explain.causes import BRATS_CLASSES, Cause, Remedy
from remaplabels.explain.evidence import Evidence, LabelValues

# How each edition names its files or folders. After treatment, the last number of a case starts at 100.
NAMES = {
    "brats2024_ped": re.compile(r"brats-ped-\d+-\d+", re.IGNORECASE),
    "brats2024": re.compile(r"brats-gli-\d{5}-1\d\d", re.IGNORECASE),
    "brats2023": re.compile(r"brats-gli-\d{5}-0\d\d", re.IGNORECASE),
    "brats2013": re.compile(r"vsd\.brain|brats_[hl]g\d", re.IGNORECASE),
    "brats2021": re.compile(r"brats(1[789]|20|2021)_(?!data)[a-z0-9]", re.IGNORECASE),
}
FOLDERS = {"brats2024": re.compile(r"brats[-_ ]?(20)?24(?!\d)", re.IGNORECASE)}
WITH_FIVE_CLASSES = "brats2024", "brats2024_ped", "brats2013"
BRATS_VALUES = frozenset(range(BRATS_CLASSES + 1))  # all that any edition stores


def edition_named_by(path: str) -> str | None:
    """The edition that a file's name or folder tells, if any.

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
    """Recognises a label of another edition than the four classes that are expected.

    Enhancing tumour is 4 in the older editions (2017-2021) and 3 in the newer one (2023).
    In those with five classes, 3 and 4 are different tissues.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        convention = evidence.rule.convention
        # The first task of the Medical Segmentation Decathlon is BraTS under another name.
        self._expects_brats = convention is not None and ("brats" in convention or "task01" in convention)
        may_expect_brats = self._expects_brats or not convention
        self._applies = evidence.num_classes == BRATS_CLASSES and may_expect_brats

    def __call__(self, label: LabelValues) -> Cause | None:
        if not self._applies or not BRATS_VALUES.issuperset(self.evidence.classes_in(label)):
            return None
        if self._five_class_cause is not None:
            return self._five_class_cause
        if label.strays == {3}:
            return self._newer_cause
        if label.strays == {4}:
            return self._older_cause
        return None

    @cached_property
    def _named_editions(self) -> set[str | None]:
        """The editions that the labels' names tell. None stands for the names that tell none."""
        return {edition_named_by(label.name) for label in self.evidence.labels}

    @cached_property
    def _is_known_as_brats(self) -> bool:
        """Whether the convention or some label's name says so, whatever the values are."""
        return self._expects_brats or any(self._named_editions)

    @cached_property
    def _five_class_cause(self) -> Cause | None:
        for edition in WITH_FIVE_CLASSES:
            if self._named_editions == {edition}:
                return causes.FiveClassBrats(named=edition, remedy=Remedy(convention=edition))
            if edition in self._named_editions:
                return causes.FiveClassBrats(named=edition)
        if self._is_known_as_brats and self.evidence.holds_together(3, 4):
            return causes.FiveClassBrats(named=None)
        return None

    @cached_property
    def _newer_cause(self) -> Cause:
        if 4 in self.evidence.files:
            return causes.NewerBrats(remedy=Remedy(moves={3: 4}))
        if self._named_editions == {"brats2023"}:
            return causes.NewerBrats(remedy=Remedy(convention="brats2023"))
        return causes.NewerBrats()

    @cached_property
    def _older_cause(self) -> Cause | None:
        evidence = self.evidence
        among_newer = 3 in evidence.files
        if not self._is_known_as_brats:
            if not self._values_say_brats():
                return None
            if among_newer:
                return causes.ThreeOrFour()

        convention = evidence.rule.convention
        same_class_order = convention is None or convention.startswith("brats202")  # the Decathlon swaps 1 and 2
        remedy = None
        if same_class_order and 4 in evidence.substantial:
            remedy = Remedy(moves={4: 3})
        values = tuple(sorted(BRATS_VALUES.intersection(evidence.files) - {3}))
        return causes.OlderBrats(values, among_newer, remedy=remedy)

    def _values_say_brats(self) -> bool:
        """Whether the values alone look like an older edition, perhaps among labels of the newer one."""
        evidence = self.evidence
        if evidence.is_lone:
            holds_both = evidence.holds_together(3, 4)
        else:
            holds_both = evidence.holds_much_of(3, 4)
        if 0 not in evidence.files or holds_both:
            return False
        return 3 not in evidence.files or evidence.holds_together(1, 2, 4)
