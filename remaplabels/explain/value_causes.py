"""Why whole numbers were rejected, from the values and names of all the labels together."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from remaplabels.caching import cached_property
from remaplabels.explain import causes
from remaplabels.explain.causes import NNUNET_BACKGROUND, Cause, Remedy
from remaplabels.explain.editions import Editions
from remaplabels.explain.evidence import Evidence, LabelValues
from remaplabels.explain.greys import Greys
from remaplabels.explain.palettes import voc_channel_levels, voc_greys


class Wrapping(NamedTuple):
    """A negative ignore value, and the unsigned dtype that it was cast to."""

    original: int
    dtype: str


USUAL_IGNORES = frozenset({255, 65535, -1, -100, -9999})
WRAPPED = {
    156: Wrapping(-100, "uint8"),
    65436: Wrapping(-100, "uint16"),
    255: Wrapping(-1, "uint8"),
    65535: Wrapping(-1, "uint16"),
}
NNUNET_NAME = re.compile(r"nnunet|_seg\.np[yz]$", re.IGNORECASE)
FIRST_RED_LEVELS = (0, 128)  # the red of VOC's first two colours, though 128 is also one of its greys

INSTANCE_STEP = 1000  # Cityscapes stores an object as its class times this, plus its number
INSTANCE_CLASSES = range(24, 34)  # the classes that have objects there
MOST_OBJECTS = 300  # no scene has more objects of one class
INSTANCE_NAME = re.compile(r"instance|segmentationobject", re.IGNORECASE)
# Labels that count up from 1 are taken for objects if they stop at this many different numbers,
FEWEST_OBJECT_COUNTS = 3
# or if one runs past this many times the class count.
OBJECTS_A_CLASS = 4


class ValueCauses:
    """Call it with a label that was rejected. What it learns of the dataset is worked out once."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._causes_by_ignore_value: dict[int, Cause] = {}

    def __call__(self, label: LabelValues) -> Cause:
        rule = self.evidence.rule
        for value in sorted(label.strays):
            if value in rule.reasons:
                return causes.Stated(rule.reasons[value])
        if rule.num_classes is None:
            return causes.Undeclared(rule.fix)
        for recognise in self._recognisers:
            cause = recognise(label)
            if cause is not None:
                return cause
        return causes.Undeclared(rule.fix, self._names_of_fits)

    @cached_property
    def _recognisers(self) -> list[Callable[[LabelValues], Cause | None]]:
        """Each gives a label's cause if it knows it. The first that does is believed."""
        return [
            self._wrapped_ignore,
            self._packed_instances,
            self._stray,
            self._numbered_objects,
            Editions(self.evidence),
            self._starts_at_one,
            self._already_indices,
            Greys(self.evidence),
            self._ignore_value,
            self._palette,
            self._interpolated,
            self._one_class_short,
        ]

    @cached_property
    def _names_of_fits(self) -> tuple[str, ...]:
        return tuple(legend.short_name for legend in self.evidence.fits)

    def _stray(self, label: LabelValues) -> Cause | None:
        evidence = self.evidence
        if evidence.is_lone:
            return None  # one array is too little to tell a slip from a small object
        if label.interpolated or label.strays <= USUAL_IGNORES:
            return None
        strays_are_rare = evidence.substantial.isdisjoint(label.strays)
        every_value_is_rare = evidence.substantial.isdisjoint(label.values)  # as in a tiny label
        if strays_are_rare and not every_value_is_rare:
            return causes.Stray()
        return None

    def _wrapped_ignore(self, label: LabelValues) -> Cause | None:
        value = _only_stray(label)
        if value is None or value not in WRAPPED:
            return None
        original, dtype = WRAPPED[value]
        if value in USUAL_IGNORES:  # it has other readings, so it takes more evidence
            was_declared = self.evidence.ignore == original
            if not (was_declared and self._has_foreground_classes):
                return None
        remedy = None
        if value in self.evidence.substantial and self._has_foreground_classes:
            remedy = self._remedy_by_ignoring(value)
        return causes.WrappedIgnore(value, original, dtype, remedy=remedy)

    @cached_property
    def _has_foreground_classes(self) -> bool:
        return any(0 < value < self.evidence.num_classes for value in self.evidence.files)

    def _remedy_by_ignoring(self, value: int) -> Remedy:
        """Make it the ignore value or, if there is one already, move it there."""
        if self.evidence.ignore is None:
            return Remedy(ignore_index=value)
        return Remedy(moves={value: self.evidence.ignore})

    def _ignore_value(self, label: LabelValues) -> Cause | None:
        value = _only_stray(label)
        if value is None or value not in USUAL_IGNORES:
            return None
        if value not in self._causes_by_ignore_value:
            self._causes_by_ignore_value[value] = self._of_ignore_value(value)
        return self._causes_by_ignore_value[value]

    def _of_ignore_value(self, value: int) -> Cause:
        evidence = self.evidence
        free_class = self._class_replaced_by(value)
        may_be_background = value == NNUNET_BACKGROUND and self._is_named_as_nnunet()
        has_one_reading = free_class is None and not may_be_background
        remedy = None
        if has_one_reading and value in evidence.substantial:
            remedy = self._remedy_by_ignoring(value)
        return causes.IgnoreValue(value, declared=evidence.ignore, free_class=free_class, remedy=remedy)

    def _class_replaced_by(self, value: int) -> int | None:
        """The last class, if the labels hold every other class and this value in its place."""
        last_class = self.evidence.num_classes - 1
        if not self.evidence.expects_indices or not 0 < last_class < value:
            return None
        if set(self.evidence.files) == {*range(last_class), value}:
            return last_class
        return None

    def _is_named_as_nnunet(self) -> bool:
        return any(NNUNET_NAME.search(label.name) for label in self.evidence.labels)

    def _packed_instances(self, label: LabelValues) -> Cause | None:
        ids = [value for value in label.strays if value >= INSTANCE_STEP]
        if not ids:
            return None
        for value in ids:
            class_value, number = divmod(value, INSTANCE_STEP)
            if class_value not in INSTANCE_CLASSES or number > MOST_OBJECTS:
                return None
        return causes.PackedInstances(INSTANCE_STEP)

    def _numbered_objects(self, label: LabelValues) -> Cause | None:
        return self._numbered_objects_cause

    @cached_property
    def _numbered_objects_cause(self) -> Cause | None:
        evidence = self.evidence
        if not evidence.expects_indices or 0 not in evidence.files:
            return None
        numbers = [held - {0} - USUAL_IGNORES for held in evidence.value_sets]
        has_a_gap = any(max(held) != len(held) for held in numbers if held)
        if has_a_gap:
            return None
        object_counts = {len(held) for held in numbers if held}
        most = max(object_counts, default=0)
        if most < evidence.num_classes or any(label.interpolated for label in evidence.labels):
            return None

        named_as_instances = all(INSTANCE_NAME.search(label.name) for label in evidence.labels)
        counts_vary = len(object_counts) >= FEWEST_OBJECT_COUNTS and most > evidence.num_classes
        far_too_many = most > OBJECTS_A_CLASS * evidence.num_classes
        if named_as_instances or counts_vary or far_too_many:
            return causes.NumberedObjects(most, everywhere=named_as_instances)
        return None

    def _starts_at_one(self, label: LabelValues) -> Cause | None:
        if not self.evidence.expects_indices or label.strays != {self.evidence.num_classes}:
            return None
        return self._starts_at_one_cause

    @cached_property
    def _starts_at_one_cause(self) -> Cause | None:
        evidence = self.evidence
        count = evidence.num_classes
        if evidence.holds_together(0, count):
            return None
        all_start_at_one = 0 not in evidence.files and 1 in evidence.files
        if evidence.is_lone or not all_start_at_one or count not in evidence.substantial:
            return causes.StartsAtOne(count)
        remedy = Remedy(moves=causes.StartsAtOne.moves_for(count))
        return causes.StartsAtOne(count, remedy=remedy, everywhere=True)

    def _one_class_short(self, label: LabelValues) -> Cause | None:
        if self.evidence.rule.convention is not None or label.strays != {self.evidence.num_classes}:
            return None
        return self._one_class_short_cause

    @cached_property
    def _one_class_short_cause(self) -> Cause:
        evidence = self.evidence
        count = evidence.num_classes
        recurs = evidence.files[count] > 1 or evidence.is_lone
        looks_like_a_class = recurs and count in evidence.substantial and count - 1 in evidence.files
        # A convention that has these values and only this many classes ignores one of the values.
        one_may_be_ignored = any(legend.num_classes == count for legend in evidence.fits)
        remedy = None
        if looks_like_a_class and not one_may_be_ignored:
            remedy = Remedy(num_classes=count + 1)
        return causes.OneClassShort(count, self._names_of_fits, remedy=remedy)

    def _already_indices(self, label: LabelValues) -> Cause | None:
        if self._already_indices_cause is None or not self._fits_indices(label):
            return None
        return self._already_indices_cause

    @cached_property
    def _already_indices_cause(self) -> Cause | None:
        evidence = self.evidence
        legend = self.evidence.legend
        if legend is None or evidence.expects_indices or legend.binary:
            return None
        with_ignore = [label for label in evidence.labels if legend.default_ignore in label.strays]
        if not all(map(self._fits_indices, with_ignore)):
            return None  # some stored labels hold the ignore value too, so it is padding
        padding = None
        if with_ignore:
            padding = legend.default_ignore
        everywhere = all(map(self._fits_indices, evidence.labels))
        return causes.AlreadyIndices(legend.short_name, padding, everywhere=everywhere)

    def _fits_indices(self, label: LabelValues) -> bool:
        """Whether each of its values is a class index of the table, or the table's ignore value."""
        legend = self.evidence.legend
        assert legend is not None
        return all(0 <= value < legend.num_classes or value == legend.ignore_index for value in label.values)

    def _palette(self, label: LabelValues) -> Cause | None:
        if len(label.values) < 2 or not self.evidence.expects_indices:
            return None
        if voc_greys().issuperset(label.values) and label.values != FIRST_RED_LEVELS:
            return causes.PaletteAsGrey()
        if voc_channel_levels().issuperset(label.values):
            return causes.PaletteChannel()
        return None

    def _interpolated(self, label: LabelValues) -> Cause | None:
        if label.interpolated:
            return causes.Interpolated()
        return None


def _only_stray(label: LabelValues) -> int | None:
    """The value that was rejected, or None if there are several."""
    if len(label.strays) > 1:
        return None
    return min(label.strays)
