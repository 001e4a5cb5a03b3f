"""Making one remedy of those that the findings have, and asking ``convert`` for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, TypeVar

from remaplabels.explain.causes import WRITE_AGAIN, Remedy
from remaplabels.explain.levels import WHITE
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.expectation import Expectation, Terms
from remaplabels.inspection.request import NO_CHANGE, TRAIN, Request

T = TypeVar("T")

WHITE_TO_ONE = Request(mapping={WHITE: 1})
FROM_BLACK_AND_WHITE = Request(from_="binary255", to=TRAIN)  # the usual way to ask for that


class _ContradictionError(Exception):
    """Two remedies ask for different things."""


def merged(offered: Iterable[Remedy | None]) -> Remedy | None:
    """One remedy that does all of these. None if there are none, or they contradict each other."""
    remedies = [remedy for remedy in offered if remedy is not None]
    if not remedies:
        return None
    tolerances = [remedy.tolerance for remedy in remedies if remedy.tolerance]
    try:
        return Remedy(
            moves=_agreed_moves(remedies),
            tolerance=max(tolerances, default=None),
            threshold=_agreed(remedy.threshold for remedy in remedies),
            nearest=any(remedy.nearest for remedy in remedies),
            bgr=any(remedy.bgr for remedy in remedies),
            drop_alpha=any(remedy.drop_alpha for remedy in remedies),
            channel=_agreed(remedy.channel for remedy in remedies),
            rgb_ids=_agreed(remedy.rgb_ids for remedy in remedies),
            num_classes=_agreed(remedy.num_classes for remedy in remedies),
            ignore_index=_agreed(remedy.ignore_index for remedy in remedies),
            convention=_agreed(remedy.convention for remedy in remedies),
        )
    except _ContradictionError:
        return None


def _agreed(choices: Iterable[T | None]) -> T | None:
    """The one choice that is made, or None if none is."""
    made = {choice for choice in choices if choice is not None}
    if len(made) > 1:
        raise _ContradictionError
    if not made:
        return None
    return made.pop()


def _agreed_moves(remedies: Iterable[Remedy]) -> dict[int, int]:
    moves: dict[int, int] = {}
    for remedy in remedies:
        for old, new in remedy.moves.items():
            if old in moves and moves[old] != new:
                raise _ContradictionError
            moves[old] = new
    return dict(sorted(moves.items()))


def requests_to_try(remedy: Remedy, dataset: Dataset, terms: Terms) -> Iterator[Request]:
    """The ways to ask for a remedy, the plainest first."""
    expected = dataset.expected
    request = request_for(remedy, expected, terms)
    has_palettes = any(record.traits and record.traits.palette == "present" for record in dataset.labels)
    if request == WHITE_TO_ONE and not has_palettes:
        yield FROM_BLACK_AND_WHITE
    yield from _with_expectations(request, expected)
    if request.threshold is not None:
        yield from _with_expectations(_for_noisy_files_alone(request, remedy), expected)


def _with_expectations(request: Request, expected: Expectation) -> Iterator[Request]:
    """The request, and then the same with more and more of what the check was told."""
    yield request
    if request.from_ is not None:
        return
    count = expected.num_classes
    ignore = expected.given_ignore
    if ignore is not None:
        if count is not None and 0 <= ignore < count:
            return  # convert cannot ignore a class
        yield replace(request, ignore_index=ignore)  # which no-data needs
    if count is not None:
        yield replace(request, num_classes=count, ignore_index=ignore)  # or a mapping would refuse nothing


def _for_noisy_files_alone(request: Request, remedy: Remedy) -> Request:
    """In place of a threshold, which would empty the masks that hold 0 and 1."""
    foreground = 1
    if request.mapping is not None:
        foreground = request.mapping[1]
    mapping = dict(remedy.moves)
    if foreground != WHITE:
        mapping[WHITE] = foreground
    if not mapping:
        return replace(request, threshold=None, denoise=True, mapping=None)
    return replace(request, threshold=None, denoise=True, mapping=mapping)


def request_for(remedy: Remedy, expected: Expectation, terms: Terms) -> Request:
    """The request for a remedy. It stores its results as the labels were expected, so the same check can follow."""
    alpha: Literal["error", "ignore"] = "error"
    if remedy.drop_alpha:
        alpha = "ignore"
    if expected.reads_colors and not remedy.moves:
        request = Request(from_=terms.convention, to=terms.convention, tolerance=remedy.tolerance, alpha=alpha)
        if remedy.nearest:
            request = replace(request, unmapped="nearest")
        if remedy.bgr:
            request = replace(request, color_order="bgr")
        return request
    return Request(
        mapping=_mapping_for(remedy, expected),
        tolerance=remedy.tolerance,
        threshold=remedy.threshold,
        alpha=alpha,
        channel=remedy.channel,
        rgb_ids=remedy.rgb_ids,
    )


def _mapping_for(remedy: Remedy, expected: Expectation) -> Mapping[int, int] | None:
    if remedy.threshold is not None:
        return _to_stored_foreground(expected)
    if remedy == WRITE_AGAIN:
        return NO_CHANGE
    if not remedy.moves:
        return None
    return dict(remedy.moves)


def _to_stored_foreground(expected: Expectation) -> Mapping[int, int] | None:
    """The mapping from the 1 that a threshold leaves to what the convention stores for it, if that is not 1."""
    if expected.convention is None:
        return None
    foreground = expected.convention.written_for(1)
    if foreground is None or foreground.value is None or foreground.value == 1:
        return None
    return {1: foreground.value}
