"""Why whole numbers were rejected, from the values and names of all the labels together."""

from __future__ import annotations

import re
from collections.abc import Callable

from remaplabels.caching import cached_property
from remaplabels.explain import causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.editions import Editions
from remaplabels.explain.evidence import Evidence, LabelValues
from remaplabels.explain.greys import Greys
from remaplabels.explain.palettes import voc_channel_levels, voc_greys

USUAL_IGNORES = frozenset({255, 65535, -1, -100})
# What a cast makes of each negative ignore value.
WRAPPED = {156: (-100, "uint8"), 65436: (-100, "uint16"), 255: (-1, "uint8"), 65535: (-1, "uint16")}
NNUNET_NAME = re.compile(r"nnunet|_seg\.np[yz]$", re.IGNORECASE)

INSTANCE_STEP = 1000  # Cityscapes stores an object as its class times this, plus its number
INSTANCE_CLASSES = range(24, 34)  # that have objects there
MOST_OBJECTS = 300  # of one class in a scene
INSTANCE_NAME = re.compile(r"instance|segmentationobject", re.IGNORECASE)
FEWEST_OBJECT_COUNTS = 3  # different ones among labels that count up from 1, before they are taken for objects


class ValueCauses:
    """Call it with a label that was rejected. What it learns of the dataset is worked out once."""

    def __init__(self, data: Evidence) -> None:
        self.data = data
        self._ignore_values: dict[int, Cause] = {}

    def __call__(self, label: LabelValues) -> Cause:
        rule = self.data.rule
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
        """The first that knows a cause is believed."""
        return [
            self._wrapped_ignore,
            self._packed_instances,
            self._stray,
            self._numbered_objects,
            Editions(self.data),
            self._starts_at_one,
            self._already_indices,
            Greys(self.data),
            self._ignore_value,
            self._palette,
            self._interpolated,
            self._one_class_short,
        ]

    @cached_property
    def _names_of_fits(self) -> tuple[str, ...]:
        return tuple(legend.short_name for legend in self.data.fits)

    def _stray(self, label: LabelValues) -> Cause | None:
        """One array is too little to tell a slip from a small object."""
        data = self.data
        if data.is_lone or label.interpolated or not label.strays.isdisjoint(data.substantial):
            return None
        if label.strays <= USUAL_IGNORES or data.substantial.isdisjoint(label.values):
            return None
        return causes.Stray()

    def _wrapped_ignore(self, label: LabelValues) -> Cause | None:
        data = self.data
        value = min(label.strays)
        if len(label.strays) > 1 or value not in WRAPPED:
            return None
        original, dtype = WRAPPED[value]
        if value in USUAL_IGNORES and (data.ignore != original or not self._has_classes):
            return None
        remedy = None
        if value in data.substantial and self._has_classes:
            remedy = self._as_ignore(value)
        return causes.WrappedIgnore(value, original, dtype, remedy=remedy)

    @cached_property
    def _has_classes(self) -> bool:
        return any(0 < value < self.data.num_classes for value in self.data.files)

    def _as_ignore(self, value: int) -> Remedy:
        if self.data.ignore is None:
            return Remedy(ignore_index=value)
        return Remedy(moves={value: self.data.ignore})

    def _ignore_value(self, label: LabelValues) -> Cause | None:
        value = min(label.strays)
        if len(label.strays) > 1 or value not in USUAL_IGNORES:
            return None
        if value not in self._ignore_values:
            self._ignore_values[value] = self._of_ignore_value(value)
        return self._ignore_values[value]

    def _of_ignore_value(self, value: int) -> Cause:
        data = self.data
        free_class = None
        last = data.num_classes - 1
        if data.expects_indices and value > last > 0 and set(data.files) == {*range(last), value}:
            free_class = last
        may_be_background = value == -1 and any(NNUNET_NAME.search(label.name) for label in data.labels)
        remedy = None
        if free_class is None and not may_be_background and value in data.substantial:
            remedy = self._as_ignore(value)
        return causes.IgnoreValue(value, data.ignore, free_class, remedy=remedy)

    def _packed_instances(self, label: LabelValues) -> Cause | None:
        ids = [value for value in label.strays if value >= INSTANCE_STEP]
        for value in ids:
            kind, number = divmod(value, INSTANCE_STEP)
            if kind not in INSTANCE_CLASSES or number > MOST_OBJECTS:
                return None
        return causes.PackedInstances(INSTANCE_STEP) if ids else None

    def _numbered_objects(self, label: LabelValues) -> Cause | None:
        return self._objects

    @cached_property
    def _objects(self) -> Cause | None:
        data = self.data
        numbers = [held - {0} - USUAL_IGNORES for held in data.sets]
        if not data.expects_indices or 0 not in data.files or any(held and max(held) != len(held) for held in numbers):
            return None
        counts = {len(held) for held in numbers} - {0}
        most = max(counts, default=0)
        if most < data.num_classes or any(label.interpolated for label in data.labels):
            return None
        named = all(INSTANCE_NAME.search(label.name) for label in data.labels)
        varied = len(counts) >= FEWEST_OBJECT_COUNTS and most > data.num_classes
        if named or varied or most > 4 * data.num_classes:
            return causes.NumberedObjects(most, everywhere=named)
        return None

    def _starts_at_one(self, label: LabelValues) -> Cause | None:
        data = self.data
        if not data.expects_indices or label.strays != {data.num_classes} or self._holds_zero_and_top:
            return None
        return self._shifted

    @cached_property
    def _holds_zero_and_top(self) -> bool:
        return self.data.holds_together(0, self.data.num_classes)

    @cached_property
    def _shifted(self) -> Cause:
        data, count = self.data, self.data.num_classes
        if data.is_lone or 0 in data.files or 1 not in data.files or count not in data.substantial:
            return causes.StartsAtOne(count)
        remedy = Remedy(moves=causes.StartsAtOne.moves_for(count))
        return causes.StartsAtOne(count, remedy=remedy, everywhere=True)

    def _one_class_short(self, label: LabelValues) -> Cause | None:
        if self.data.rule.convention is not None or label.strays != {self.data.num_classes}:
            return None
        return self._short

    @cached_property
    def _short(self) -> Cause:
        data, count = self.data, self.data.num_classes
        recurs = data.files[count] > 1 or data.is_lone
        one_is_void = any(legend.num_classes == count for legend in data.fits)
        remedy = None
        if recurs and count in data.substantial and count - 1 in data.files and not one_is_void:
            remedy = Remedy(num_classes=count + 1)
        return causes.OneClassShort(count, self._names_of_fits, remedy=remedy)

    def _already_indices(self, label: LabelValues) -> Cause | None:
        if self._converted is None or not self._fits_indices(label):
            return None
        return self._converted

    @cached_property
    def _converted(self) -> Cause | None:
        data, legend = self.data, self.data.legend
        if legend is None or data.expects_indices or legend.binary:
            return None
        ignore = legend.default_ignore
        padded = [label for label in data.labels if ignore in label.strays]
        if not all(map(self._fits_indices, padded)):
            return None  # some stored labels hold it too, so it is padding
        everywhere = all(map(self._fits_indices, data.labels))
        return causes.AlreadyIndices(legend.short_name, ignore if padded else None, everywhere=everywhere)

    def _fits_indices(self, label: LabelValues) -> bool:
        legend = self.data.legend
        assert legend is not None
        return all(0 <= value < legend.num_classes or value == legend.ignore_index for value in label.values)

    def _palette(self, label: LabelValues) -> Cause | None:
        if len(label.values) < 2 or not self.data.expects_indices:
            return None
        if voc_greys().issuperset(label.values) and label.values != (0, 128):
            return causes.PaletteAsGrey()
        if voc_channel_levels().issuperset(label.values):
            return causes.PaletteChannel()
        return None

    def _interpolated(self, label: LabelValues) -> Cause | None:
        return causes.Interpolated() if label.interpolated else None
