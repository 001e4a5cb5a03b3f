"""Checking what a dataset really yields."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import torch

from remaplabels.commands import sample_sources
from remaplabels.commands.pairing import pair
from remaplabels.commands.pool import progress
from remaplabels.commands.sample_facts import Examiner, FilePair, SampleFacts
from remaplabels.conventions import Convention, as_convention
from remaplabels.explain.options import IN_A_DATASET
from remaplabels.inspection.channel_targets import channel_counts, channel_pixels, empty_channels
from remaplabels.inspection.counts import counts_of
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.description import class_pixels
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Expectation, expect
from remaplabels.inspection.findings import ERROR, Finding, root_causes
from remaplabels.inspection.sample_checks import varying
from remaplabels.reporting.report import Report
from remaplabels.reporting.subject import Declared
from remaplabels.text import counted

THE_DATASET = "the dataset"  # A finding about all the samples has this in place of a file.


class IndexedSamples(Protocol):
    """A dataset that has a length and is read by index, though it need not inherit from torch's."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> object: ...


def check_dataset(
    dataset: torch.utils.data.Dataset[object] | IndexedSamples | Iterable[object],
    num_classes: int | None = None,
    *,
    convention: Convention | str | os.PathLike[str] | None = None,
    ignore_index: int | None = None,
    keys: str | int | Collection[str | int] | None = None,
    workers: int | None = None,
) -> Report:
    """Fetch every sample once, and check that its labels are what a loss expects and that all fields will collate.

    Unlike ``audit``, this sees the labels after your transforms and caches. It needs PyTorch.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> image = np.zeros((3, 16, 16), np.float32)
    >>> mask = np.zeros((16, 16), np.int64)
    >>> mask[8:] = 1
    >>> rl.check_dataset([(image, mask), (image, mask)], num_classes=2)
    Checked 2 samples against 2 classes.
    No problems found.

    A bad sample raises nothing, so look at ``ok``:

    >>> bad_mask = mask.copy()
    >>> bad_mask[2, 3] = 7
    >>> report = rl.check_dataset([(image, mask), (image, bad_mask)], num_classes=2)
    >>> report.ok
    False
    >>> report.findings[0].file, report.findings[0].detail
    ('sample 1, label [1]', 'label 7 is outside 0..1 (1 pixel, first at (2, 3))')

    Args:
        dataset: A dataset, a DataLoader or any iterable of samples. The labels may be class indices, or have a
            channel for each class or region.
        num_classes: The number of classes that the loss is given.
        convention: In place of ``num_classes``, the convention whose class indices or regions the labels are, or its
            name, or the path of its table. It supplies the class count, the names and the ignore value.
        ignore_index: The value that the loss ignores.
        keys: The labels' keys or positions. By default they are the masks, or else the fields that are named like
            labels, or else the second of a pair.
        workers: How many DataLoader workers fetch the samples. By default, as many as a given DataLoader has, or none.

    Returns:
        A ``Report``, with a finding for each sample that is wrong or that raises.

    Raises:
        ValueError: If no sample holds a label, or both a convention and a class count are given.
    """
    expected = _expectation(num_classes, convention, ignore_index)
    collate = None
    if isinstance(dataset, torch.utils.data.DataLoader):
        loader = dataset
        dataset = loader.dataset
        collate = sample_sources.own_collation(loader)
        if workers is None:
            workers = loader.num_workers
    if workers is None:
        workers = 0
    if isinstance(keys, str | int):
        keys = [keys]

    facts = SampleFacts()
    sample_count = 0
    for of_sample in _examine_all(Examiner(dataset, expected, keys, collate), workers):
        facts.extend(of_sample)
        sample_count += 1
    if not facts.records and not facts.targets:
        raise ValueError("found no label in the dataset's samples: name it, as in keys='label' or keys=1")
    return _report(facts, sample_count, expected)


def _expectation(
    num_classes: int | None, given: Convention | str | os.PathLike[str] | None, ignore_index: int | None
) -> Expectation:
    """Samples hold class indices, so a convention gives its class count and not its stored labels."""
    convention = None
    if given is not None:
        if num_classes is not None:
            raise ValueError("give a convention or a class count, not both")
        convention = as_convention(given)
        num_classes = convention.num_classes
        if ignore_index is None:
            ignore_index = convention.ignore_index
    expected = expect(convention=None, num_classes=num_classes, ignore_index=ignore_index)
    return replace(expected, say=IN_A_DATASET, made_by=convention)


def _examine_all(examiner: Examiner, workers: int) -> Iterator[SampleFacts]:
    dataset = examiner.dataset
    stream: Iterable[SampleFacts]
    if isinstance(dataset, torch.utils.data.IterableDataset) or not hasattr(dataset, "__getitem__"):
        total = None
        stream = (examiner.examine(index, sample) for index, sample in enumerate(dataset))
    else:
        total = len(dataset)
        # With a generator of its own, the loader does not draw its seed from torch's global one.
        stream = torch.utils.data.DataLoader(
            examiner, batch_size=None, num_workers=workers, collate_fn=_unchanged, generator=torch.Generator()
        )
    with progress("Checking", total) as advance:
        for facts in stream:
            yield facts
            advance(1)


def _unchanged(facts: SampleFacts) -> SampleFacts:
    return facts


def _report(facts: SampleFacts, sample_count: int, expected: Expectation) -> Report:
    data = Dataset(THE_DATASET, facts.records, expected)
    diagnosis = diagnose(data)
    findings = [*facts.stale, *_wrongly_paired(facts.pairs)]
    are_mostly_channels = len(facts.targets) > len(data.labels)
    if are_mostly_channels:
        findings += empty_channels(THE_DATASET, facts.targets, expected)
        # The few labels that hold indices say nothing of the whole dataset.
        findings += [finding for finding in diagnosis if finding.file != THE_DATASET]
        classes = channel_pixels(facts.targets, expected)
        counts = channel_counts(facts.targets, expected)
    else:
        findings += diagnosis
        classes = class_pixels(data)
        counts = counts_of(data, diagnosis)
    findings += facts.mismatches
    findings += varying(facts.fields)

    opening = f"Checked {counted(sample_count, 'sample')}"
    if expected.num_classes is not None:
        opening += f" against {counted(expected.num_classes, 'class')}"
    return Report(
        files_checked=sample_count,
        findings=list(root_causes(findings).values()),
        summary=[f"{opening}."],
        classes=classes,
        tallies=counts,
        declared=Declared(num_classes=expected.num_classes),
    )


def _wrongly_paired(pairs: Sequence[FilePair]) -> Iterator[Finding]:
    """Find the samples whose label is named after another sample's image. A name that fits no image says nothing."""
    if not pairs:
        return
    labels = _below_common_folder([files.label for files in pairs])
    images = _below_common_folder([files.image for files in pairs])
    paired_by_name = pair(labels, images)
    advice = "The images and the labels were listed in different orders. Pair them by name, not by position."
    for files in pairs:
        namesakes = paired_by_name[files.label]
        share_one_file = files.image == files.label
        if namesakes and files.image not in namesakes and not share_one_file:
            detail = f"it is paired with {files.image}, and is named after {namesakes[0]}"
            yield Finding(files.where, ERROR, "unpaired", detail, advice)


def _below_common_folder(paths: Sequence[str]) -> dict[str, str]:
    """Each path, with its path below the deepest folder that holds them all."""
    absolute = {path: os.path.abspath(path) for path in paths}
    try:
        common = os.path.commonpath([os.path.dirname(path) for path in absolute.values()])
    except ValueError:  # They are on several drives.
        return absolute
    return {path: os.path.relpath(absolute[path], common) for path in absolute}
