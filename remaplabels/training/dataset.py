"""Checking what a dataset really yields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from remaplabels import containers, samples
from remaplabels.conventions import as_convention
from remaplabels.dtypes import Array
from remaplabels.engine import axes
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import take_census
from remaplabels.jobs import across
from remaplabels.jobs.expect import Expectation, Summary
from remaplabels.jobs.pool import progress
from remaplabels.jobs.report import ERROR, Finding, Report
from remaplabels.text import counted


def check_dataset(
    dataset: Any,
    num_classes: int | None = None,
    *,
    convention: Any = None,
    ignore_index: int | None = None,
    keys: Any = None,
    workers: int = 0,
) -> Report:
    """Fetch every sample once, and check that its labels are what a loss expects and that all fields will collate.

    A ``convention`` supplies the class count, names and ignore value: the labels must be its class indices.
    The labels are under ``keys``, or else are the masks, the fields named like labels, or the second of a pair.
    """
    if convention is not None:
        if num_classes is not None:
            raise ValueError("give a convention or a class count, not both")
        convention = as_convention(convention)
        num_classes, ignore_index = (
            convention.num_classes,
            convention.ignore_index if ignore_index is None else ignore_index,
        )
    expected = Expectation(None, num_classes, ignore_index)
    expected.class_names = convention.class_names if convention else ()
    examiner = _Examiner(dataset, expected, [keys] if isinstance(keys, str | int) else keys)
    if isinstance(dataset, torch.utils.data.IterableDataset) or not hasattr(dataset, "__getitem__"):
        total, stream = None, (examiner.examine(index, sample) for index, sample in enumerate(dataset))
    else:
        total = len(dataset)
        stream = torch.utils.data.DataLoader(
            examiner, batch_size=None, num_workers=workers, collate_fn=_unchanged, generator=torch.Generator()
        )
    seen = []
    with progress("Checking", total) as advance:
        for sample in stream:
            seen.append(sample)
            advance(1)
    summaries = [summary for sample in seen for summary in sample.labels]
    if not summaries:
        raise ValueError("found no label in the dataset's samples: name it, as in keys='label' or keys=1")

    totals, classes = across.class_pixels(summaries, expected)
    findings = [
        *(finding for summary in summaries for finding in summary.findings),
        *across.of_classes("the dataset", summaries, expected, totals),
        *across.of_interpolation(summaries),
        *_varying(seen),
    ]
    against = f" against {counted(num_classes, 'class')}" if num_classes else ""
    return Report(len(seen), findings, [f"Checked {counted(len(seen), 'sample')}{against}."], classes=classes)


class _Field(NamedTuple):
    name: str
    where: str
    dtype: str
    channels: str


@dataclass(slots=True)
class _Sample:
    labels: list[Summary] = field(default_factory=list)
    fields: set[_Field] = field(default_factory=set)


def _unchanged(sample: _Sample) -> _Sample:
    return sample


class _Examiner:
    """A dataset of summaries, so that workers send back little and a bad sample ends nothing."""

    def __init__(self, dataset: Any, expected: Expectation, keys: Collection[Any] | None) -> None:
        self.dataset, self.expected, self.keys = dataset, expected, keys

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> _Sample:
        try:
            sample = self.dataset[index]
        except Exception as error:
            cause: BaseException = error
            while cause.__cause__:  # MONAI wraps it once for each Compose
                cause = cause.__cause__
            detail, _, advice = f"{type(cause).__name__}: {cause}".partition("\n")
            summary = Summary(f"sample {index}")
            summary.add(ERROR, "unreadable", detail, "\n".join(map(str.strip, advice.splitlines()[:5])))
            return _Sample([summary])
        return self.examine(index, sample)

    def examine(self, index: int, sample: Any) -> _Sample:
        found = _Sample()
        for crop in samples.crops(sample):
            labels = samples.label_paths(crop, self.keys)
            arrays = {path: containers.as_numpy(value) for path, value in samples.fields(crop)}
            files = {path: containers.file_name(value) for path, value in samples.fields(crop)}
            flat = all(array.ndim <= 3 for array in arrays.values())  # beside a volume, three slices are no colours
            for path, array in arrays.items():
                name = _name(path, "label" if path in labels else "image" if array.ndim > 1 else "field")
                file = files.get(path) or self._listed_file(index, path)
                where = f"sample {index}, {name}" + (f", {file}" if file else "")
                found.fields.add(_Field(name, where, array.dtype.name, _channels(array.shape, path in labels)))
                if path in labels and array.size:
                    found.labels.append(self._judge(where, array, _as_colors(array) if flat else None))
        return found

    def _judge(self, where: str, label: Array, colors: Array | None) -> Summary:
        summary = Summary(where)
        if colors is None:
            self.expected.judge(summary, take_census(pieces(label)), lambda: pieces(label), label.shape)
        else:
            census = take_census(pieces(colors, True), True)
            self.expected.judge(summary, census, lambda: pieces(colors, True), colors.shape[:-1])
        return summary

    def _listed_file(self, index: int, path: samples.Path) -> str | None:
        """A MONAI dataset lists its files, which a cache or a plain tensor forgets."""
        listing = getattr(self.dataset, "data", None)
        item = listing[index] if isinstance(listing, list) and index < len(listing) else None
        file = item.get(path[0]) if isinstance(item, Mapping) and path else None
        return str(file) if isinstance(file, str) or hasattr(file, "__fspath__") else None


def _name(path: samples.Path, role: str) -> str:
    return role if path in ((), (role,)) else f"{role} {list(path)}"


def _as_colors(label: Array) -> Array | None:
    """A 2D label that has kept the channels of a picture, with them last."""
    if axes.looks_like_color_picture(label.shape):
        return label
    grey = axes.may_be_colors_first(label.shape) and label.any() and (label == label[0]).all()
    return np.moveaxis(label, 0, -1) if grey else None


def _channels(shape: tuple[int, ...], is_label: bool) -> str:
    count = axes.likely_channel_count(shape, is_label=is_label)
    return f"{len(shape)} axes with {counted(count, 'channel')}" if count else f"{len(shape)} axes"


def _varying(seen: list[_Sample]) -> Iterator[Finding]:
    by_name: dict[str, list[_Field]] = {}
    for entry in (entry for sample in seen for entry in sorted(sample.fields)):
        by_name.setdefault(entry.name, []).append(entry)
    for name, entries in by_name.items():
        cast = "end with CastLabelDtype()" if name.startswith("label") else "cast it: casting the label will not help"
        stacks = "A worker stacks a batch into its first sample's dtype, which raises or silently changes values."
        for trait, kind, verb, advice in (
            ("dtype", "dtype_varies", "is", f"{stacks}\nIt is the {name} that varies, so {cast}."),
            ("channels", "channels_vary", "has", f"They cannot be stacked: give the {name} one channel count."),
        ):
            norm, count = Counter(getattr(entry, trait) for entry in entries).most_common(1)[0]
            for entry in (entry for entry in entries if getattr(entry, trait) != norm):
                detail = f"it {verb} {getattr(entry, trait)}, and {norm} in {counted(count, 'other')}"
                yield Finding(entry.where, ERROR, kind, detail, advice)
