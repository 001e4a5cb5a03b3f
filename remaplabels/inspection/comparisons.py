"""The findings about a label that is unlike the others."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from remaplabels.catalog.legend import slug
from remaplabels.explain import causes
from remaplabels.explain.appearance import INTERPOLATED_SHARE
from remaplabels.explain.levels import WHITE
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.name_checks import of_names
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel
from remaplabels.text import counted

T = TypeVar("T", bound=Hashable)

TRAIT_NAMES = "dtype", "channel count", "number of axes", "palette"  # a message's words for the fields of Traits
BLACK_AND_WHITE = (0, WHITE)
FEWEST_WHITE_MASKS = 3  # fewer may be tiles that hold no foreground and an ignored patch

FEWEST_FOR_A_MEDIAN = 3  # fewer labels have no typical share of steps
SUSPECT_STEPS = 0.1  # a share of steps up to this is never reported, however clean the other labels are
LEAST_TIMES_TYPICAL = 2  # nor is one up to this many times the typical share
MOST_TIMES_TYPICAL = 5  # among clean labels, one that is over this many times the typical share stands out

# A class is missed only if at most one label in ONE_IN lacks it, and at most FEW_LABELS do.
ONE_IN = 10
FEW_LABELS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Usual(Generic[T]):
    """The commonest trait among some files, and how many of them have it."""

    trait: T
    count: int


def usual(traits: Iterable[T]) -> Usual[T] | None:
    """The commonest trait, unless no two files share one."""
    for trait, count in Counter(traits).most_common(1):
        if count > 1:
            return Usual(trait, count)
    return None


def of_black_and_white(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """A mask of 0 and 255 passes where 255 is ignored, though white may be its foreground."""
    if expected.convention is not None and expected.convention.binary:
        return
    binary = [record for record in records if record.labels == BLACK_AND_WHITE and not record.tags_white]
    if not binary:
        return
    indexed = [record for record in records if _holds_indices(record)]
    with_white = [record for record in indexed if _holds_untagged_white(record)]
    if not indexed or not all(record.padded for record in with_white):
        return
    if with_white:  # Padding is usual here, so only a white that is drawn stands out.
        binary = [record for record in binary if not record.padded]

    detail = "it holds only 0 and 255, among masks of indices"
    drawn = {record.name for record in binary if not record.padded}
    is_foreground = expected.num_classes == 2 and expected.given_ignore == WHITE and len(drawn) >= FEWEST_WHITE_MASKS
    for record in binary:
        if is_foreground and record.name in drawn:
            advice = (
                "No file has 255 beside class 1 except as no-data or padding, so white is the foreground here.\n"
                "It is now ignored, and must become 1."
            )
            yield Finding(record.name, ERROR, "binary255", detail, advice, remedy=causes.Remedy(moves={WHITE: 1}))
        else:
            advice = "If white is its foreground, it must become that class. If it is padding, all is well."
            yield Finding(record.name, WARNING, "unlike", detail, advice)


def _holds_indices(record: Record) -> bool:
    """Whether it holds other values than black and white, and they are not just noise on those two."""
    if not record.labels or record.judgement.smeared:
        return False
    return not set(record.labels).issubset(BLACK_AND_WHITE)


def _holds_untagged_white(record: Record) -> bool:
    return record.labels is not None and WHITE in record.labels and not record.tags_white


def of_interpolation(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """The labels whose values all pass, but whose boundaries show the steps that interpolation leaves."""
    shares = {}
    for record in records:
        if record.step_share is not None and record.judgement.fault is None:
            shares[record.name] = record.step_share
    typical = None
    if len(shares) >= FEWEST_FOR_A_MEDIAN:
        typical = statistics.median(shares.values())

    limit = _most_steps(typical)
    for name, share in shares.items():
        if share > limit:
            detail = f"{share:.0%} of its class boundaries are one-pixel steps"
            if typical is not None:
                detail += f", and typically {typical:.0%} here"
            yield Finding(name, WARNING, "interpolation", detail, causes.Interpolated().advice(expected.say))


def _most_steps(typical: float | None) -> float:
    """The share of steps that a label may have. Coarse land cover has many in every label, and clean scenes few."""
    if typical is None or typical > INTERPOLATED_SHARE:
        return INTERPOLATED_SHARE
    stands_out_from = min(MOST_TIMES_TYPICAL * typical, INTERPOLATED_SHARE)
    return max(stands_out_from, LEAST_TIMES_TYPICAL * typical, SUSPECT_STEPS)


def of_traits(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """The labels that are stored in another way than most."""
    traits = {record.name: record.traits for record in records if record.traits and record.is_label}
    if len(set(traits.values())) < 2:
        return
    norms = [usual(column) for column in zip(*traits.values(), strict=True)]
    advice = "It was probably made another way, so look at it. Mixed dtypes can corrupt a batch: cast them to one."
    for name, own in traits.items():
        differences = []
        for trait_name, trait, norm in zip(TRAIT_NAMES, own, norms, strict=True):
            if norm is not None and trait != norm.trait:
                differences.append(f"its {trait_name} is {trait}, and {norm.trait} in {counted(norm.count, 'file')}")
        if differences:
            yield Finding(name, WARNING, "unlike", "; ".join(differences), advice)


def of_palettes(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """The labels whose palette gives an index another colour than most do."""
    palettes = {record.name: record.file.colors for record in records if record.file and record.file.colors}
    colors_at: dict[int, list[bytes]] = {}
    for palette in palettes.values():
        for index, color in palette:
            colors_at.setdefault(index, []).append(color)
    norms = {index: usual(colors) for index, colors in colors_at.items()}

    advice = "It was probably made another way, and its indices may mean other classes. Look at it."
    for name, palette in palettes.items():
        for index, color in palette:
            norm = norms[index]
            if norm is not None and norm.trait != color:
                usual_color = tuple(norm.trait)
                detail = f"its palette gives index {index} the colour {tuple(color)}, and most give it {usual_color}"
                yield Finding(name, WARNING, "unlike", detail, advice)


def of_missing_classes(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """A class that nearly every label has may have been left unlabelled in the rest."""
    passed = [record for record in records if record.labels is not None and record.judgement.fault is None]
    most_without = min(FEW_LABELS, len(passed) // ONE_IN)
    if expected.num_classes is None or not most_without:
        return
    labels_with: Counter[Pixel | None] = Counter()
    for results, count in Counter(record.judgement.results for record in passed).items():
        labels_with.update(dict.fromkeys(results, count))

    never_missed = {expected.ignore, _background(expected)}
    common = []
    for result, count in labels_with.items():
        few_lack_it = 0 < len(passed) - count <= most_without
        if isinstance(result, int) and result not in never_missed and few_lack_it:
            common.append(result)
    if not common:
        return

    advice = "It may be there and unlabelled, and would then be trained as another class. Look at the image."
    for record in passed:
        missing = sorted(index for index in common if index not in record.judgement.results)
        if missing:
            others = min(labels_with[index] for index in missing)
            detail = f"it has no class {expected.named(missing)}, which {others:,} of the {len(passed):,} labels have"
            yield Finding(record.name, WARNING, "missing_class", detail, advice)


def _background(expected: Expectation) -> int | None:
    """The class that is named so, if any is. Where the classes have no names, it is taken to be 0."""
    names = [slug(name) for name in expected.class_names]
    if not names:
        return 0
    if "background" in names:
        return names.index("background")
    return None


COMPARISONS = [of_names, of_black_and_white, of_interpolation, of_traits, of_palettes, of_missing_classes]
