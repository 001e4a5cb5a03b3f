"""The findings about a label that is unlike the others."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from remaplabels.catalog.legend import slug
from remaplabels.explain import causes
from remaplabels.explain.appearance import INTERPOLATED
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import WARNING, Finding
from remaplabels.inspection.name_checks import of_names
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel
from remaplabels.text import counted

T = TypeVar("T", bound=Hashable)

TRAIT_NAMES = "dtype", "channel count", "number of axes", "palette"
SUSPECT_STEPS = 0.1  # a share that stands out only where the other files are clean
BLACK_AND_WHITE = (0, 255)
ONE_IN, FEW_LABELS = 10, 10  # at most one label in so many, and at most so many, are "a few"


def usual(traits: Iterable[T]) -> tuple[T, int] | None:
    """The commonest trait and its count, unless too few share it to tell."""
    for trait, count in Counter(traits).most_common(1):
        if count > 1:
            return trait, count
    return None


def of_black_and_white(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """A mask of 0 and 255 passes where 255 is ignored, though white may be its foreground."""
    if expected.convention is not None and expected.convention.binary:
        return
    binary = [record for record in records if record.labels == BLACK_AND_WHITE]
    if not binary:
        return
    indexed = [record.labels for record in records if record.labels and set(record.labels) - set(BLACK_AND_WHITE)]
    if not indexed or any(255 in labels for labels in indexed):
        return
    advice = "If white is its foreground, it must become that class. If it is padding, all is well."
    for record in binary:
        yield Finding(record.name, WARNING, "unlike", "it holds only 0 and 255, among masks of indices", advice)


def of_interpolation(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    shares = {
        record.name: record.step_share
        for record in records
        if record.step_share is not None and record.judgement.fault is None
    }
    typical = statistics.median(shares.values()) if len(shares) > 2 else None
    limit = INTERPOLATED
    if typical is not None and typical <= INTERPOLATED:  # coarse land cover is all high, and clean scenes all low
        limit = max(SUSPECT_STEPS, 2 * typical, min(5 * typical, INTERPOLATED))
    for name, share in shares.items():
        if share > limit:
            detail = f"{share:.0%} of its class boundaries are one-pixel steps"
            if typical is not None:
                detail += f", and typically {typical:.0%} here"
            yield Finding(name, WARNING, "interpolation", detail, causes.Interpolated().advice(expected.say))


def of_traits(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    traits = {record.name: record.traits for record in records if record.traits and record.is_label}
    if len(set(traits.values())) < 2:
        return
    norms = [usual(column) for column in zip(*traits.values(), strict=True)]
    advice = "It was probably made another way, so look at it. Mixed dtypes can corrupt a batch: cast them to one."
    for name, own in traits.items():
        odd = [
            f"its {what} is {trait}, and {norm[0]} in {counted(norm[1], 'file')}"
            for what, trait, norm in zip(TRAIT_NAMES, own, norms, strict=True)
            if norm is not None and trait != norm[0]
        ]
        if odd:
            yield Finding(name, WARNING, "unlike", "; ".join(odd), advice)


def of_palettes(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    entries = {record.name: record.file.colors for record in records if record.file and record.file.colors}
    colors: dict[int, list[bytes]] = {}
    for own in entries.values():
        for index, color in own:
            colors.setdefault(index, []).append(color)
    norms = {index: usual(found) for index, found in colors.items()}
    advice = "It was probably made another way, and its indices may mean other classes. Look at it."
    for name, own in entries.items():
        for index, color in own:
            norm = norms[index]
            if norm is not None and norm[0] != color:
                detail = f"its palette gives index {index} the colour {tuple(color)}, and most give it {tuple(norm[0])}"
                yield Finding(name, WARNING, "unlike", detail, advice)


def of_missing_classes(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """A class that nearly every label has may have been left unlabelled in the rest."""
    whole = [record for record in records if record.labels is not None and record.judgement.fault is None]
    most_without = min(FEW_LABELS, len(whole) // ONE_IN)
    if expected.num_classes is None or not most_without:
        return
    labels_with: Counter[Pixel | None] = Counter()
    for results, count in Counter(record.judgement.results for record in whole).items():
        labels_with.update(dict.fromkeys(results, count))
    names = [slug(name) for name in expected.class_names]
    background = names.index("background") if "background" in names else None
    skipped = {expected.ignore, background if names else 0}
    common = [
        key for key, count in labels_with.items() if 0 < len(whole) - count <= most_without and key not in skipped
    ]
    advice = "It may be there and unlabelled, and would then be trained as another class. Look at the image."
    for record in whole if common else ():
        missing = sorted(key for key in common if isinstance(key, int) and key not in record.judgement.results)
        if missing:
            others = min(labels_with[key] for key in missing)
            detail = f"it has no class {expected.named(missing)}, which {others:,} of the {len(whole):,} labels have"
            yield Finding(record.name, WARNING, "missing_class", detail, advice)


COMPARISONS = [of_names, of_black_and_white, of_interpolation, of_traits, of_palettes, of_missing_classes]
