"""Classes that were stored as grey levels, so that they can be seen."""

from __future__ import annotations

from collections.abc import Collection

from remaplabels.caching import cached_property
from remaplabels.explain import causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.evidence import Evidence, LabelValues

WHITE = 255
WHITES = WHITE, 65535
SMALLEST_STEP = 8  # between greys that someone chose to tell apart by eye


class Greys:
    """Recognises black and white masks, evenly spaced greys, and masks that were each stretched to 255."""

    def __init__(self, data: Evidence) -> None:
        self.data = data
        self._black_and_white: dict[int, Cause | None] = {}

    def __call__(self, label: LabelValues) -> Cause | None:
        values = self.data.classes_in(label)
        if self.data.expects_indices:
            if self._visible is not None and self._visible.moves.keys() >= set(values) - {0}:
                return self._visible
            if self._is_stretched(label):
                return causes.Stretched()
        white = values[-1]
        if white not in WHITES or values not in ((white,), (0, white)):
            return None
        if white not in self._black_and_white:
            self._black_and_white[white] = self._of_black_and_white(white)
        return self._black_and_white[white]

    def _of_black_and_white(self, white: int) -> Cause | None:
        """None if it is rather the ignore value."""
        data = self.data
        plain = [label for label in data.labels if set(data.classes_in(label)) - {0} == {white}]
        beside_classes = data.files[white] - len(plain)
        if beside_classes >= len(plain):
            return None
        two_classes = data.num_classes == 2 and data.expects_indices
        indexed = [label for label in data.labels if any(0 < value < data.num_classes for value in label.values)]
        only_white_is_padding = all(label.padded for label in plain) and not all(label.padded for label in indexed)
        may_be_ignore = bool(indexed) and (beside_classes > 0 or only_white_is_padding or not two_classes)
        remedy = None
        if two_classes and not may_be_ignore and white in data.substantial:
            remedy = Remedy(moves={white: 1})
        return causes.BlackAndWhite(white, may_be_ignore, two_classes or data.is_lone, remedy=remedy)

    @cached_property
    def _grey_sets(self) -> list[frozenset[int]]:
        """The values of the labels that hold no class index but 0."""
        count = self.data.num_classes
        return [held for held in self.data.sets if held - {0} and min(held - {0}) >= max(count, SMALLEST_STEP)]

    @cached_property
    def _visible(self) -> causes.VisibleGreys | None:
        data, top = self.data, self.data.num_classes - 1
        greys = sorted(set().union(*self._grey_sets) - {0})
        if not greys or greys in ([white] for white in WHITES):
            return None
        if len(greys) == top:
            moves = _steps_up_to(greys, greys[-1], top)
        elif data.ignore != WHITE:
            moves = _steps_up_to(greys, WHITE, top)
        else:
            return None
        if moves is None or self._may_each_be_stretched(top):
            return None

        has_indices = any(0 < value <= top for value in data.files)
        if len(greys) == 1 and (top > 1 or has_indices):
            return None  # one level shows no steps, and may be a class of its own
        white_is_background = top > 1 and data.pixels[greys[-1]] > sum(data.pixels.values()) / 2
        if white_is_background or not data.substantial.issuperset(greys):
            return causes.VisibleGreys(moves)
        return causes.VisibleGreys(moves, remedy=Remedy(moves=moves))

    def _may_each_be_stretched(self, top: int) -> bool:
        """Whether all peak at 255, and in some that could have been a lower class than the last."""
        if any(max(held) != WHITE for held in self._grey_sets):
            return False
        return any(_could_peak_at(held, range(1, top)) for held in self._grey_sets)

    def _is_stretched(self, label: LabelValues) -> bool:
        if not self._fits_a_stretch(label):
            return False
        return bool(label.strays - {WHITE}) or self._all_white_ones_are_stretched

    def _fits_a_stretch(self, label: LabelValues) -> bool:
        most = min(self.data.num_classes - 1, WHITE // SMALLEST_STEP)
        return label.values[-1] == WHITE and _could_peak_at(label.values, range(1, most + 1))

    @cached_property
    def _all_white_ones_are_stretched(self) -> bool:
        white = [label for label in self.data.labels if WHITE in label.values]
        return any(label.strays - {WHITE} for label in white) and all(map(self._fits_a_stretch, white))


def _could_peak_at(values: Collection[int], tops: range) -> bool:
    return any(_steps_up_to(values, WHITE, top) is not None for top in tops)


def _steps_up_to(values: Collection[int], peak: int, top: int) -> dict[int, int] | None:
    """The class of each grey if class ``top`` is ``peak``, however that was rounded. None if some grey is no step.

    >>> _steps_up_to([127, 255], 255, 2), _steps_up_to([100, 255], 255, 2)
    ({127: 1, 255: 2}, None)
    """
    if top < 1 or peak < top * SMALLEST_STEP:
        return None
    moves: dict[int, int] = {}
    for value in values:
        index = round(value * top / peak)
        is_step = abs(value - index * peak / top) < 1 or value == index * (peak // top)
        if not (is_step and 0 <= index <= top) or index in moves.values():
            return None
        moves[value] = index
    return moves
