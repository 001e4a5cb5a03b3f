"""Checking what a dataset really yields."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from remaplabels.commands import sample_sources
from remaplabels.commands.pairing import pair
from remaplabels.commands.pool import progress
from remaplabels.commands.sampling import Examiner, FilePair, Sample
from remaplabels.conventions import as_convention
from remaplabels.explain.options import IN_A_DATASET
from remaplabels.inspection.channel_targets import channel_counts, channel_pixels, empty_channels
from remaplabels.inspection.counts import counts_of
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.description import class_pixels
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Expectation, GivenConvention, expect
from remaplabels.inspection.findings import ERROR, Finding, root_causes
from remaplabels.inspection.sample_checks import varying
from remaplabels.reporting.report import Report
from remaplabels.text import counted

THE_DATASET = "the dataset"


def check_dataset(
    dataset: Any,
    num_classes: int | None = None,
    *,
    convention: GivenConvention | None = None,
    ignore_index: int | None = None,
    keys: str | int | Collection[str | int] | None = None,
    workers: int | None = None,
) -> Report:
    """Fetch every sample once, and check that its labels are what a loss expects and that all fields will collate.

    Args:
        dataset: A dataset, a DataLoader or any iterable of samples. The labels may be class indices, or have a
            channel for each class or region.
        num_classes: The number of classes that the loss is given.
        convention: In its place, the convention whose class indices or regions the labels are. It supplies the class
            count, the names and the ignore value.
        ignore_index: The value that the loss ignores.
        keys: The labels' keys or positions. By default they are the masks, or else the fields that are named like
            labels, or else the second of a pair.
        workers: How many DataLoader workers fetch the samples. By default, as many as a given DataLoader has, or none.

    Returns:
        A ``Report``. A sample that is wrong, or that raises, is one of its findings.

    Raises:
        ValueError: If no sample holds a label.
    """
    expected = _expectation(num_classes, convention, ignore_index)
    collate = None
    if isinstance(dataset, torch.utils.data.DataLoader):
        workers = dataset.num_workers if workers is None else workers
        dataset, collate = dataset.dataset, sample_sources.own_collation(dataset)
    examiner = Examiner(dataset, expected, [keys] if isinstance(keys, str | int) else keys, collate)
    seen = _fetch_all(examiner, workers or 0)
    records = [record for sample in seen for record in sample.records]
    targets = [target for sample in seen for target in sample.targets]
    if not records and not targets:
        raise ValueError("found no label in the dataset's samples: name it, as in keys='label' or keys=1")

    data = Dataset(THE_DATASET, records, expected)
    findings = [finding for sample in seen for finding in sample.stale]
    findings += _out_of_order([file_pair for sample in seen for file_pair in sample.pairs])
    of_labels = diagnose(data)
    classes, counts = class_pixels(data), counts_of(data, of_labels)
    if len(targets) > len(data.labels):
        findings += empty_channels(THE_DATASET, targets, expected)
        findings += [finding for finding in of_labels if finding.file != THE_DATASET]
        classes, counts = channel_pixels(targets, expected), channel_counts(targets, expected)
    else:
        findings += of_labels
    findings += [finding for sample in seen for finding in sample.sizes]
    findings += varying([field for sample in seen for field in sample.fields])

    opening = f"Checked {counted(len(seen), 'sample')}"
    if expected.num_classes is not None:
        opening += f" against {counted(expected.num_classes, 'class')}"
    return Report(len(seen), list(root_causes(findings).values()), [f"{opening}."], classes=classes, tallies=counts)


def _expectation(num_classes: int | None, given: GivenConvention | None, ignore_index: int | None) -> Expectation:
    if given is None:
        return replace(expect(None, num_classes, ignore_index), say=IN_A_DATASET)
    if num_classes is not None:
        raise ValueError("give a convention or a class count, not both")
    convention = as_convention(given)
    ignore = convention.ignore_index if ignore_index is None else ignore_index
    return replace(expect(None, convention.num_classes, ignore), say=IN_A_DATASET, made_by=convention)


def _fetch_all(examiner: Examiner, workers: int) -> list[Sample]:
    dataset = examiner.dataset
    stream: Iterable[Sample]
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
    return seen


def _unchanged(sample: Sample) -> Sample:
    return sample


def _out_of_order(pairs: Sequence[FilePair]) -> Iterator[Finding]:
    """The samples whose label is named after another sample's image. Names that pair with none say nothing."""
    if not pairs:
        return
    paired = pair(_below_top([own.label for own in pairs]), _below_top([own.image for own in pairs]))
    advice = "The images and the labels were listed in different orders. Pair them by name, not by position."
    for own in pairs:
        images = paired[own.label]
        if images and own.image not in images and own.image != own.label:
            detail = f"it is paired with {own.image}, and is named after {images[0]}"
            yield Finding(own.where, ERROR, "unpaired", detail, advice)


def _below_top(paths: Sequence[str]) -> dict[str, str]:
    whole = {path: os.path.abspath(path) for path in paths}
    try:
        top = os.path.commonpath([os.path.dirname(path) for path in whole.values()])
    except ValueError:  # they are on several drives
        return whole
    return {path: os.path.relpath(full, top) for path, full in whole.items()}
