"""Fetching one sample of a dataset, and recording what it holds."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from remaplabels import containers, samples
from remaplabels.commands import sample_sources
from remaplabels.dtypes import Array
from remaplabels.engine import axes
from remaplabels.engine.axes import Shape
from remaplabels.explain.faults import spatial_dims
from remaplabels.inspection.channel_targets import ChannelTarget, as_channel_target
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.inspection.inspect import inspect_array
from remaplabels.inspection.record import Failure, Record
from remaplabels.inspection.sample_checks import Field, place_mismatch, size_mismatch

MOST_ADVICE_LINES = 5  # This many are kept of an error that the dataset raises, after its first line.
STALE_ADVICE = (
    "The cache was made before they changed, and MONAI does not notice. "
    "Delete the cache folder, or give the PersistentDataset a new one."
)


class FilePair(NamedTuple):
    """The files that a sample's label and image were read from."""

    where: str  # how findings name the label
    label: str
    image: str


@dataclass(slots=True)
class SampleFacts:
    """All that is kept of one sample, or of several together.

    Attributes:
        records: A record of each label that holds class indices.
        targets: The labels that have a channel for each class or region.
        fields: The dtype and channels of every array, which must be alike for batches to be made.
        pairs: The files of each label and its image, where they are known.
        stale: The findings about a stale cache.
        mismatches: The findings about labels that are not on their image's grid.
    """

    records: list[Record] = field(default_factory=list)
    targets: list[ChannelTarget] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    pairs: list[FilePair] = field(default_factory=list)
    stale: list[Finding] = field(default_factory=list)
    mismatches: list[Finding] = field(default_factory=list)

    def extend(self, other: SampleFacts) -> None:
        self.records += other.records
        self.targets += other.targets
        self.fields += other.fields
        self.pairs += other.pairs
        self.stale += other.stale
        self.mismatches += other.mismatches


class _Entry(NamedTuple):
    """One array of a sample, and where it is from."""

    array: Array
    file: str | None
    field: Field
    affine: Array | None
    per_object: bool  # whether its first axis has a mask for each object, as a detector takes them


@dataclass(frozen=True)
class Examiner:
    """A dataset that gives the facts of each sample of another.

    So a DataLoader's workers send back little, and a sample that raises does not end the run.
    """

    dataset: Any
    expected: Expectation
    keys: Collection[str | int] | None
    collate: sample_sources.Collate | None  # which is given each sample as a batch of one

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> SampleFacts:
        try:
            stale = sample_sources.stale_fields(sample_sources.origin_of(self.dataset, index))
        except Exception:  # Fetching the sample will say what is wrong, if anything is.
            stale = set()
        try:
            sample = self.dataset[index]
        except Exception as error:
            facts = _facts_of_failure(index, error)
            if stale:
                facts.stale.append(_stale(f"sample {index}"))
            return facts
        return self.examine(index, sample, stale)

    def examine(self, index: int, sample: object, stale: Collection[samples.Path] = ()) -> SampleFacts:
        """Record a sample that has been fetched. ``stale`` has the fields that came from a stale cache."""
        if self.collate is not None:
            try:
                sample = self.collate([sample])
            except Exception as error:
                return _facts_of_failure(index, error)
        facts = SampleFacts()
        for crop in samples.crops(sample):
            entries = self._entries(index, crop)
            facts.fields += [entry.field for entry in entries.values()]
            facts.stale += [_stale(entry.field.where) for path, entry in entries.items() if path in stale]
            self._add_labels(facts, list(entries.values()))
        facts.fields = list(dict.fromkeys(facts.fields))  # Crops that are alike count once.
        if stale and not facts.stale:  # A later step has renamed or dropped those fields.
            facts.stale.append(_stale(f"sample {index}"))
        return facts

    def _entries(self, index: int, crop: object) -> dict[samples.Path, _Entry]:
        values = dict(samples.fields(crop))
        arrays = {path: self._unbatched(containers.as_numpy(value)) for path, value in values.items()}
        labels = samples.label_paths(crop, self.keys)
        if self.keys is None:
            labels = _likely_masks(labels, arrays)
        has_boxes = any("boxes" in path for path in values)

        entries = {}
        for path, value in values.items():
            array = arrays[path]
            is_label = path in labels
            name = _field_name(path, array, is_label)
            where = f"sample {index}, {name}"
            file = self._file_of(value, index, path)
            if file:
                where += f", {file}"
            per_object = is_label and has_boxes and array.ndim == 3
            channels = None  # A detector does not stack the masks of objects, so their number may vary.
            if not per_object:
                channels = axes.likely_channel_count(array.shape, is_label=is_label)
            described = Field(name, where, is_label, array.dtype.name, array.ndim, channels)
            entries[path] = _Entry(array, file, described, sample_sources.affine_of(value), per_object)
        return entries

    def _unbatched(self, array: Array) -> Array:
        """Take off the axis that collating the sample as a batch of one has added."""
        if self.collate is not None and array.shape[:1] == (1,):
            return array[0, ...]
        return array

    def _file_of(self, value: object, index: int, path: samples.Path) -> str | None:
        file = containers.file_name(value)
        if file:
            return file
        return sample_sources.listed_file(sample_sources.origin_of(self.dataset, index), path)

    def _add_labels(self, facts: SampleFacts, entries: Sequence[_Entry]) -> None:
        """Record each label of one crop, and compare them with its image, which is its largest other array."""
        labels = [entry for entry in entries if entry.field.is_label and entry.array.size]
        others = [entry for entry in entries if not entry.field.is_label and entry.array.ndim > 1]
        image = max(others, key=lambda entry: entry.array.size, default=None)
        has_volume = any(entry.array.ndim > 3 for entry in entries)

        spaces = []
        for label in labels:
            if label.per_object:
                record = inspect_array(label.field.where, label.array, channels=False, expected=self.expected)
                facts.records.append(record)
                spaces.append(label.array.shape[1:])
                continue
            colors = None
            if not has_volume:  # Beside a volume, three slices are not colours.
                colors = _as_colors(label.array)
            target = self._as_target(label, colors, image)
            if target is not None:
                facts.targets.append(target)
                spaces.append(target.space)
                continue
            record = self._record_of(label, colors)
            if label.array.size < labels[0].array.size:  # A coarse level for deep supervision would seem interpolated.
                record = record._replace(step_share=None)
            facts.records.append(record)
            if record.layers is None:
                spaces.append(record.space)

        if labels and image is not None:
            _compare_with_image(facts, labels[0], spaces, image)

    def _as_target(self, label: _Entry, colors: Array | None, image: _Entry | None) -> ChannelTarget | None:
        """The label as a channel for each class or region, or None if it is not that."""
        if colors is not None and _has_equal_channels(colors):
            return None
        image_shape = None
        if image is not None:
            image_shape = image.array.shape
        return as_channel_target(label.field.where, label.array, image_shape, self.expected)

    def _record_of(self, label: _Entry, colors: Array | None) -> Record:
        if colors is not None:
            return inspect_array(label.field.where, colors, channels=True, expected=self.expected)
        return inspect_array(label.field.where, label.array, channels=False, expected=self.expected)


def _compare_with_image(facts: SampleFacts, label: _Entry, spaces: list[Shape], image: _Entry) -> None:
    """``label`` is the first of a crop's labels, and ``spaces`` has their shapes without channels."""
    where = label.field.where
    mismatch = size_mismatch(where, spaces, image.array.shape)
    if mismatch is None and spaces and label.affine is not None and image.affine is not None:
        mismatch = place_mismatch(where, label.affine, image.affine, spatial_dims(spaces[0]))
    if mismatch is not None:
        facts.mismatches.append(mismatch)
    if label.file and image.file:
        facts.pairs.append(FilePair(where, label.file, image.file))


def _likely_masks(labels: list[samples.Path], arrays: Mapping[samples.Path, Array]) -> list[samples.Path]:
    """Narrow the fields that were guessed to be labels down to the masks."""
    if labels == [(1,)] and _is_two_pictures_and_a_mask(arrays):
        return [(2,)]
    masks = [path for path in labels if arrays[path].ndim > 1]
    if masks:  # Any other label is a class of the whole picture.
        return masks
    return labels


def _is_two_pictures_and_a_mask(arrays: Mapping[samples.Path, Array]) -> bool:
    """Whether the sample is a sequence as change detection has it, in which the mask comes third."""
    try:
        first, second, third = [arrays[(position,)] for position in range(3)]
    except KeyError:
        return False
    return _are_alike(first, second) and third.ndim > 1 and not _are_alike(first, third)


def _are_alike(first: Array, second: Array) -> bool:
    return first.shape == second.shape and first.dtype == second.dtype


def _facts_of_failure(index: int, error: BaseException) -> SampleFacts:
    while error.__cause__:  # MONAI wraps an error once for each Compose.
        error = error.__cause__
    detail, *more_lines = f"{type(error).__name__}: {error}".splitlines()
    advice = "\n".join(line.strip() for line in more_lines[:MOST_ADVICE_LINES])
    return SampleFacts(records=[Record(f"sample {index}", Failure("unreadable", detail, advice))])


def _stale(where: str) -> Finding:
    detail = "the cache holds other values than its file and transforms give"
    return Finding(where, ERROR, "stale_cache", detail, STALE_ADVICE)


def _field_name(path: samples.Path, array: Array, is_label: bool) -> str:
    """What findings call a field: its role, and its keys unless they say nothing more."""
    if is_label:
        role = "label"
    elif array.ndim > 1:
        role = "image"
    else:
        role = "field"
    if not path or path == (role,):
        return role
    return f"{role} {list(path)}"


def _as_colors(label: Array) -> Array | None:
    """A 2D label that has kept the channels of a picture, with those channels last. It is None for any other."""
    if axes.looks_like_color_picture(label.shape):
        return label
    if axes.may_be_colors_first(label.shape):
        channels_last = np.moveaxis(label, 0, -1)
        if _has_equal_channels(channels_last):
            return channels_last
    return None


def _has_equal_channels(colors: Array) -> bool:
    """Whether red, green and blue are equal. Channels that are all empty say nothing, and do not count as equal."""
    return bool(colors.any() and (colors[..., :3] == colors[..., :1]).all())
