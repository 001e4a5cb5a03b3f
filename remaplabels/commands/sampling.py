"""Fetching one sample of a dataset, and recording what it holds."""

from __future__ import annotations

from collections.abc import Callable, Collection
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

MOST_ADVICE_LINES = 5  # of an error that the dataset raises
STALE = (
    "The cache was made before they changed, and MONAI does not notice. "
    "Delete the cache folder, or give the PersistentDataset a new one."
)


class FilePair(NamedTuple):
    where: str
    label: str
    image: str


@dataclass(slots=True)
class Sample:
    """All that is kept of one."""

    records: list[Record] = field(default_factory=list)
    targets: list[ChannelTarget] = field(default_factory=list)
    fields: dict[Field, None] = field(default_factory=dict)  # a set, in order
    pairs: list[FilePair] = field(default_factory=list)
    stale: list[Finding] = field(default_factory=list)
    sizes: list[Finding] = field(default_factory=list)


class _Entry(NamedTuple):
    """One array of a sample, and where it is from."""

    array: Array
    file: str | None
    field: Field
    affine: Array | None
    per_object: bool  # whether it is a mask for each object


@dataclass(frozen=True)
class Examiner:
    """A dataset of what is kept of each sample, so that workers send back little and a bad sample ends nothing."""

    dataset: Any
    expected: Expectation
    keys: Collection[Any] | None
    collate: Callable[[list[Any]], Any] | None  # which is given each sample as a batch of one

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Sample:
        try:
            stale = sample_sources.stale_fields(*sample_sources.origin(self.dataset, index))
        except Exception:  # fetching the sample says what is wrong, if anything is
            stale = set()
        try:
            sample = self.dataset[index]
        except Exception as error:
            found = Sample([Record(f"sample {index}", _failure_of(error))])
            found.stale = [_stale(f"sample {index}")] if stale else []
            return found
        return self.examine(index, sample, stale)

    def examine(self, index: int, sample: Any, stale: Collection[samples.Path] = ()) -> Sample:
        found = Sample()
        if self.collate is not None:
            try:
                sample = self.collate([sample])
            except Exception as error:
                return Sample([Record(f"sample {index}", _failure_of(error))])
        for crop in samples.crops(sample):
            entries = self._entries(index, crop)
            found.fields.update(dict.fromkeys(entry.field for entry in entries.values()))
            found.stale += [_stale(entry.field.where) for path, entry in entries.items() if path in stale]
            self._add_labels(found, list(entries.values()))
        if stale and not found.stale:  # a later step has renamed or dropped those fields
            found.stale.append(_stale(f"sample {index}"))
        return found

    def _entries(self, index: int, crop: Any) -> dict[samples.Path, _Entry]:
        values = dict(samples.fields(crop))
        arrays = {path: self._unbatched(containers.as_numpy(value)) for path, value in values.items()}
        labels = samples.label_paths(crop, self.keys)
        if self.keys is None:
            labels = _likely_masks(labels, arrays)
        has_boxes = any("boxes" in path for path in values)
        entries = {}
        for path, value in values.items():
            array, is_label = arrays[path], path in labels
            file = containers.file_name(value) or self._listed_file(index, path)
            name = _name(path, is_label, array)
            where = f"sample {index}, {name}, {file}" if file else f"sample {index}, {name}"
            channels = axes.likely_channel_count(array.shape, is_label=is_label)
            per_object = is_label and has_boxes and array.ndim == 3
            if per_object:
                channels = None  # a detector takes them unstacked
            described = Field(name, where, is_label, array.dtype.name, array.ndim, channels)
            entries[path] = _Entry(array, file, described, sample_sources.affine_of(value), per_object)
        return entries

    def _unbatched(self, array: Array) -> Array:
        return array[0, ...] if self.collate is not None and array.shape[:1] == (1,) else array

    def _listed_file(self, index: int, path: samples.Path) -> str | None:
        return sample_sources.listed_file(*sample_sources.origin(self.dataset, index), path)

    def _add_labels(self, found: Sample, entries: list[_Entry]) -> None:
        labels = [entry for entry in entries if entry.field.is_label and entry.array.size]
        others = [entry for entry in entries if not entry.field.is_label and entry.array.ndim > 1]
        image = max(others, key=lambda entry: entry.array.size, default=None)
        flat = all(entry.array.ndim <= 3 for entry in entries)  # beside a volume, three slices are no colours
        spaces = []
        for label in labels:
            if label.per_object:
                found.records.append(inspect_array(label.field.where, label.array, False, self.expected))
                spaces.append(label.array.shape[1:])
                continue
            colors = _as_colors(label.array) if flat else None
            target = None
            if colors is None or not _has_equal_channels(colors):
                target = as_channel_target(
                    label.field.where, label.array, image.array.shape if image else None, self.expected
                )
            if target is not None:
                found.targets.append(target)
                spaces.append(target.space)
                continue
            pixels = label.array if colors is None else colors
            record = inspect_array(label.field.where, pixels, colors is not None, self.expected)
            if label.array.size < labels[0].array.size:  # a coarse level for deep supervision is all steps
                record = record._replace(step_share=None)
            found.records.append(record)
            if record.layers is None:
                spaces.append(record.space)

        if labels and image is not None:
            _compare(found, labels[0], spaces, image)


def _compare(found: Sample, label: _Entry, spaces: list[Shape], image: _Entry) -> None:
    where = label.field.where
    mismatch = size_mismatch(where, spaces, image.array.shape)
    if mismatch is None and spaces and label.affine is not None and image.affine is not None:
        mismatch = place_mismatch(where, label.affine, image.affine, spatial_dims(spaces[0]))
    if mismatch is not None:
        found.sizes.append(mismatch)
    if label.file and image.file:
        found.pairs.append(FilePair(where, label.file, image.file))


def _likely_masks(labels: list[samples.Path], arrays: dict[samples.Path, Array]) -> list[samples.Path]:
    """A class of the whole picture beside a mask is no label here, nor is the second picture of a pair."""
    first, second, third = (arrays.get((index,)) for index in range(3))
    if labels == [(1,)] and first is not None and second is not None and third is not None and third.ndim > 1:
        is_a_second_picture = (first.shape, first.dtype) == (second.shape, second.dtype)
        if is_a_second_picture and (third.shape, third.dtype) != (first.shape, first.dtype):
            return [(2,)]
    return [path for path in labels if arrays[path].ndim > 1] or labels


def _failure_of(error: BaseException) -> Failure:
    while error.__cause__:  # MONAI wraps it once for each Compose
        error = error.__cause__
    detail, *advice = f"{type(error).__name__}: {error}".splitlines()
    return Failure("unreadable", detail, "\n".join(line.strip() for line in advice[:MOST_ADVICE_LINES]))


def _stale(where: str) -> Finding:
    return Finding(where, ERROR, "stale_cache", "the cache holds other values than its file and transforms give", STALE)


def _name(path: samples.Path, is_label: bool, array: Array) -> str:
    role = "image" if array.ndim > 1 else "field"
    if is_label:
        role = "label"
    return role if path in ((), (role,)) else f"{role} {list(path)}"


def _as_colors(label: Array) -> Array | None:
    """A 2D label that has kept the channels of a picture, with them last."""
    if axes.looks_like_color_picture(label.shape):
        return label
    if axes.may_be_colors_first(label.shape) and _has_equal_channels(np.moveaxis(label, 0, -1)):
        return np.moveaxis(label, 0, -1)
    return None


def _has_equal_channels(colors: Array) -> bool:
    """Channels that are all empty say nothing."""
    return bool(colors.any() and (colors[..., :3] == colors[..., :1]).all())
