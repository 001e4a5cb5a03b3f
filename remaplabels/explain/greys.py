"""Classes that were stored as grey levels, so that they can be seen."""

from __future__ import annotations

from collections.abc import Collection

from remaplabels.caching import cached_property
from remaplabels.explain import causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.evidence import Evidence, LabelValues
from remaplabels.explain.levels import WHITE, WHITE_OF_16_BITS

WHITES = WHITE, WHITE_OF_16_BITS
SMALLEST_STEP = 8  # greys that someone chose to tell apart by eye lie at least this far apart


class Greys:
    """Recognises black and white masks, evenly spaced greys, and masks that were each stretched to 255."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._last_class = evidence.num_classes - 1
        self._causes_by_white: dict[int, Cause | None] = {}

    def __call__(self, label: LabelValues) -> Cause | None:
        values = self.evidence.classes_in(label)
        if self.evidence.expects_indices:
            visible = self._visible_greys
            if visible is not None and visible.moves.keys() >= set(values) - {0}:
                return visible
            if self._is_stretched(label):
                return causes.Stretched()

        white = values[-1]
        is_black_and_white = white in WHITES and values in ((white,), (0, white))
        if not is_black_and_white:
            return None
        if white not in self._causes_by_white:
            self._causes_by_white[white] = self._of_black_and_white(white)
        return self._causes_by_white[white]

    def _of_black_and_white(self, white: int) -> Cause | None:
        """None if white mostly lies beside other classes, and so is rather the ignore value."""
        evidence = self.evidence
        only_white = [label for label in evidence.labels if set(evidence.classes_in(label)) - {0} == {white}]
        beside_classes = evidence.files[white] - len(only_white)
        if beside_classes >= len(only_white) and not self._only_white_is_drawn(white, only_white):
            return None

        two_classes = evidence.num_classes == 2 and evidence.expects_indices
        indexed = [label for label in evidence.labels if self._has_foreground_index(label.values)]
        may_be_ignore = False
        if indexed:
            only_white_is_padding = _all_padded(only_white) and not _all_padded(indexed)
            may_be_ignore = beside_classes > 0 or only_white_is_padding or not two_classes

        remedy = None
        if two_classes and not may_be_ignore and white in evidence.substantial:
            remedy = Remedy(moves={white: 1})
        return causes.BlackAndWhite(white, may_be_ignore, two_classes=two_classes or evidence.is_lone, remedy=remedy)

    def _only_white_is_drawn(self, white: int, only_white: list[LabelValues]) -> bool:
        """Whether white is padding wherever it lies beside a class, and is not in some mask that has no class."""
        names = {label.name for label in only_white}
        beside = [label for label in self.evidence.labels if white in label.values and label.name not in names]
        return _all_padded(beside) and not _all_padded(only_white)

    def _has_foreground_index(self, values: Collection[int]) -> bool:
        return any(0 < value <= self._last_class for value in values)

    @cached_property
    def _grey_sets(self) -> list[frozenset[int]]:
        """The values of the labels that hold no class index but 0."""
        darkest_grey = max(self.evidence.num_classes, SMALLEST_STEP)
        grey_sets = []
        for held in self.evidence.value_sets:
            foreground = held - {0}
            if foreground and min(foreground) >= darkest_grey:
                grey_sets.append(held)
        return grey_sets

    @cached_property
    def _visible_greys(self) -> causes.VisibleGreys | None:
        """The cause, if one even spacing explains the greys of all labels."""
        evidence = self.evidence
        greys = sorted(set().union(*self._grey_sets) - {0})
        moves = self._classes_of(greys)
        if moves is None or self._may_each_be_stretched():
            return None

        has_several_foregrounds = self._last_class > 1
        if len(greys) == 1 and (has_several_foregrounds or self._has_foreground_index(evidence.files)):
            return None  # one level shows no steps, and may be a class of its own
        white_is_background = has_several_foregrounds and evidence.pixels[greys[-1]] > evidence.pixels.total() / 2
        if white_is_background or not evidence.substantial.issuperset(greys):
            return causes.VisibleGreys(moves)
        return causes.VisibleGreys(moves, remedy=Remedy(moves=moves))

    def _classes_of(self, greys: list[int]) -> dict[int, int] | None:
        """The class of each of these sorted greys, or None if they are not evenly spaced."""
        if not greys:
            return None
        if len(greys) == 1 and greys[0] in WHITES:
            return None  # a black and white mask has a cause of its own
        if len(greys) == self._last_class:  # every class occurs, so the brightest grey is the last class
            return _steps_up_to(greys, peak=greys[-1], last_class=self._last_class)
        if self.evidence.ignore == WHITE:
            return None
        return _steps_up_to(greys, peak=WHITE, last_class=self._last_class)

    def _may_each_be_stretched(self) -> bool:
        """Whether all peak at 255, and in some that could have been a lower class than the last."""
        if any(max(held) != WHITE for held in self._grey_sets):
            return False
        lower_classes = range(1, self._last_class)
        return any(_white_could_be(held, lower_classes) for held in self._grey_sets)

    def _is_stretched(self, label: LabelValues) -> bool:
        if not self._fits_a_stretch(label):
            return False
        return _has_stray_greys(label) or self._all_with_white_are_stretched

    def _fits_a_stretch(self, label: LabelValues) -> bool:
        """Whether its values rise to 255 in even steps."""
        most_steps = min(self._last_class, WHITE // SMALLEST_STEP)
        return label.values[-1] == WHITE and _white_could_be(label.values, range(1, most_steps + 1))

    @cached_property
    def _all_with_white_are_stretched(self) -> bool:
        """A mask of 0 and 255 shows no steps, so the other labels that reach 255 have to tell."""
        with_white = [label for label in self.evidence.labels if WHITE in label.values]
        return any(map(_has_stray_greys, with_white)) and all(map(self._fits_a_stretch, with_white))


def _all_padded(labels: list[LabelValues]) -> bool:
    return all(label.padded for label in labels)


def _has_stray_greys(label: LabelValues) -> bool:
    return bool(label.strays - {WHITE})


def _white_could_be(values: Collection[int], classes: range) -> bool:
    """Whether the values are even steps if 255 is one of these classes."""
    return any(_steps_up_to(values, peak=WHITE, last_class=index) is not None for index in classes)


def _steps_up_to(values: Collection[int], peak: int, last_class: int) -> dict[int, int] | None:
    """The class of each grey if ``last_class`` is stored as ``peak``. None if some grey is no step towards that.

    >>> _steps_up_to([127, 255], peak=255, last_class=2)
    {127: 1, 255: 2}
    >>> _steps_up_to([100, 255], peak=255, last_class=2) is None
    True
    """
    if last_class < 1 or peak < last_class * SMALLEST_STEP:
        return None
    moves: dict[int, int] = {}
    for value in values:
        index = round(value * last_class / peak)
        if not 0 <= index <= last_class or index in moves.values():
            return None
        # Whoever made the greys rounded either each product, or the step before multiplying by it.
        is_rounded_product = abs(value - index * peak / last_class) < 1
        is_multiple_of_step = value == index * (peak // last_class)
        if not (is_rounded_product or is_multiple_of_step):
            return None
        moves[value] = index
    return moves
