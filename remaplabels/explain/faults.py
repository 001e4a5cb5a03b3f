"""Finding the first step of a pass that rejects a label, and wording its error.

All of it works on a census, so one code serves an array, a sample and a file that is read in pieces.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import all_legends
from remaplabels.dtypes import Array
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census, first_position, matches, tally
from remaplabels.engine.numpy_pass import keys_of, too_large, whole_numbers
from remaplabels.engine.plan import Plan, Rule
from remaplabels.engine.table import REJECT
from remaplabels.errors import LabelDtypeError, LabelError, LabelFractionError, LabelShapeError
from remaplabels.explain import appearance, causes, pixel_causes
from remaplabels.explain.causes import Cause
from remaplabels.explain.evidence import Evidence, LabelValues
from remaplabels.explain.value_causes import ValueCauses
from remaplabels.text import counted, listed

MOST_VALUES = 4096  # up to this many of a label's values are remembered, and searched for a cause
OTHERS_SHOWN = 3  # a message lists this many offenders after the commonest
LARGEST_SHOWN_WHOLE = 2**64 - 1  # a larger float fits no integer, and is shown with an exponent
FLAT_SHAPE = (2,)  # a census's values are planned as this shape, so that one plan serves any number of them


@dataclass(frozen=True, eq=False)
class Fault:
    """What a step rejected in one label."""

    error: type[LabelError]
    part: int  # the index of the plan that rejected, among those of the pass
    noun: str  # what the message calls an offender: "label", "value" or "colour"
    verdict: str  # what the message says of it, such as "is outside 0..3"
    bad: Array  # the source's distinct pixels that are at fault
    lead: Array  # those of them that hold the commonest offender
    offenders: Array  # what was rejected, as the failing step saw it, commonest first
    counts: Array  # the pixels of each offender
    cause: Cause | None  # None for rejected whole numbers, whose cause the other labels of a dataset help to tell
    rule: Rule | None = None  # of the table that rejected, or None if the pixels never reached one
    seen: LabelValues | None = None  # all that reached the failing step, where the cause is still to be found
    unlisted: int = 0  # the pixels of further offenders, which were too many to keep

    def position(self, pieces: Iterable[Piece]) -> tuple[int, ...]:
        """Where the commonest offender first occurs in the label, which is given in pieces."""
        return first_position(pieces, self.lead)

    def cause_alone(self, name: str | None) -> Cause:
        """The likely cause, with no other label to go by."""
        if self.cause is not None:
            return self.cause
        assert self.rule is not None
        assert self.seen is not None
        label = self.seen
        if name is not None:
            label = label._replace(name=name)
        evidence = Evidence([label], self.rule, legend=_registered_legend(self.rule.convention))
        return ValueCauses(evidence)(label)

    def headline(self, position: Sequence[int], unit: str) -> str:
        """The first line of the message, which is about the commonest offender."""
        text = f"{self.noun} {shown(self.offenders[0])} {self.verdict}"
        if position:
            text += f" ({counted(int(self.counts[0]), unit)}, first at {tuple(position)})"
        return text

    def others(self, unit: str) -> str:
        """A line on the other offenders, or nothing if there are none."""
        if len(self.offenders) == 1:
            return ""
        pixels = counted(int(self.counts.sum()) + self.unlisted, unit)
        if self.unlisted:
            return f"also over {len(self.offenders) - 1:,} others: {pixels} in all"
        following = slice(1, 1 + OTHERS_SHOWN)
        rest = [
            f"{shown(value)} ({counted(int(count), unit)})"
            for value, count in zip(self.offenders[following], self.counts[following], strict=True)
        ]
        total = f"{counted(len(self.offenders), self.noun)} on {pixels} in all"
        return f"also {listed(rest, total=len(self.offenders) - 1)}: {total}"

    def shortened(self) -> Fault:
        """The same fault with at most ``MOST_VALUES`` offenders, so that one can be kept for each of many files."""
        if len(self.bad) <= MOST_VALUES:
            return self
        kept = slice(MOST_VALUES)
        unlisted = self.unlisted + int(self.counts[MOST_VALUES:].sum())
        return replace(
            self, bad=self.bad[kept], offenders=self.offenders[kept], counts=self.counts[kept], unlisted=unlisted
        )

    def as_error(self, position: Sequence[int], unit: str, advice: str) -> LabelError:
        return self.error("\n".join([self.headline(position, unit), self.others(unit), advice]))


def shown(value: Array) -> str:
    """A value or a colour, for a message. A whole number has no decimal point, whatever its dtype."""
    if np.ndim(value):
        return f"({', '.join(map(shown, value))})"
    is_whole = np.isfinite(value) and value == int(value)
    if is_whole and abs(int(value)) <= LARGEST_SHOWN_WHOLE:
        return str(int(value))
    return f"{value:.7g}"


def spatial_dims(shape: Sequence[int]) -> int:
    """The number of axes, less those of length 1."""
    return len(shape) - list(shape).count(1)


def unit_for(shape: Sequence[int]) -> str:
    """What a message calls one element of an array of this shape."""
    if spatial_dims(shape) > 2:
        return "voxel"
    if len(shape) > 1:
        return "pixel"
    return "element"


def trace(parts: Sequence[Plan], census: Census, dims: int) -> Fault | Array:
    """What each of the census's values becomes through the plans of one pass, or the first fault."""
    first = parts[0]
    pixels = census.values.reshape(len(census.values), -1)
    numbers, whole = whole_numbers(pixels, first)
    if not whole.all():
        return _float_fault(census, pixels, whole)

    keys, sound, opaque = keys_of(numbers, first)
    if not sound.all():
        return _channel_fault(census, ~sound, numbers, parts)
    if not opaque.all():
        verdict = "has an alpha that is not opaque"
        return fault_of(census, ~opaque, numbers, LabelShapeError, verdict, pixel_causes.of_alpha(census))

    for index, part in enumerate(parts):
        actions, results = part.table.at(keys)
        bad = actions == REJECT
        if bad.any():
            if part.rule.colors is None:
                fault = value_fault(census, bad, keys, part.rule, dims)
            else:
                fault = _color_fault(census, bad, numbers[:, :3], part)
            return replace(fault, part=index)
        keys = results
    return keys


def fault_of(
    census: Census, bad: Array, seen: Array, error: type[LabelError], verdict: str, cause: Cause | None
) -> Fault:
    """The fault of a step that saw ``seen`` for each of the census's values, and rejected those that ``bad`` marks."""
    offenders, counts = tally(seen[bad], census.counts[bad])
    by_count = np.argsort(-counts, kind="stable")
    holds_commonest = matches(seen[bad], offenders[by_count[:1]])
    noun = "label"
    if seen.ndim > 1:
        noun = "colour"
    return Fault(
        error=error,
        part=0,
        noun=noun,
        verdict=verdict,
        bad=census.values[bad],
        lead=census.values[bad][holds_commonest],
        offenders=offenders[by_count],
        counts=counts[by_count],
        cause=cause,
    )


def value_fault(census: Census, bad: Array, seen: Array, rule: Rule, dims: int) -> Fault:
    """The fault of whole numbers that a rule rejects. ``bad`` and ``seen`` are as in ``fault_of``."""
    values, counts = tally(seen, census.counts)
    cause = pixel_causes.of_grey_levels(replace(census, values=values, counts=counts), rule.num_classes)
    if cause is None and len(values) > MOST_VALUES:
        cause = causes.Undeclared(rule.fix)

    label = None
    if cause is None:
        label = LabelValues(
            name="",
            values=tuple(values.tolist()),
            counts=tuple(counts.tolist()),
            strays=frozenset(seen[bad].tolist()),
            dims=dims,
            interpolated=appearance.looks_interpolated(census),
        )
    fault = fault_of(census, bad, seen, rule.error, rule.verdict, cause)
    return replace(fault, rule=rule, seen=label)


def _float_fault(census: Census, pixels: Array, whole: Array) -> Fault:
    """The fault of floats that are fractions or, if none is, that may have been rounded.

    ``pixels`` has a row of channels for each of the census's values, and ``whole`` marks the channels that passed.
    """
    channels_read = pixels[:, : whole.shape[1]]
    is_fraction = np.asarray(~(whole | too_large(channels_read)).all(axis=1))
    if is_fraction.any():
        cause = pixel_causes.of_fraction(census, census.values[is_fraction])
        fault = fault_of(census, is_fraction, census.values, LabelFractionError, "is not a whole number", cause)
        return replace(fault, noun="value", unlisted=census.unlisted)

    is_too_large = np.asarray(~whole.all(axis=1))
    rounded = causes.Rounded.by(pixels.dtype)
    fault = fault_of(census, is_too_large, census.values, LabelDtypeError, rounded.verdict, rounded)
    return replace(fault, noun="value")


def _channel_fault(census: Census, bad: Array, numbers: Array, parts: Sequence[Plan]) -> Fault:
    """The fault of channels that cannot be read as one number: they differ, or one is too large to be packed."""
    plan = parts[0]
    assert plan.merge is not None
    if plan.merge.shifts is None:
        cause = pixel_causes.of_grey_levels(census, num_classes=None)
        if cause is None:
            cause = pixel_causes.of_channels(census, _first_class_count(parts))
        return fault_of(census, bad, numbers, LabelShapeError, "has channels that differ", cause)

    reason = plan.rule.fix
    if plan.rule.colors:
        reason = "Colours must have 8 bits a channel."
    verdict = f"has a channel outside 0..{plan.merge.limit}"
    return fault_of(census, bad, numbers, LabelShapeError, verdict, causes.WideChannels(reason))


def _color_fault(census: Census, bad: Array, colors: Array, plan: Plan) -> Fault:
    """The fault of colours that a palette lacks."""
    commonest = colors[bad][census.counts[bad].argmax()]
    cause = pixel_causes.of_color(census, commonest, plan.rule, plan.bits)
    fault = fault_of(census, bad, colors, plan.rule.error, plan.rule.verdict, cause)
    return replace(fault, rule=plan.rule)


def _first_class_count(parts: Sequence[Plan]) -> int | None:
    for part in parts:
        if part.rule.num_classes:
            return part.rule.num_classes
    return None


def _registered_legend(name: str | None) -> Legend | None:
    if name is None:
        return None
    for legend in all_legends():
        if legend.name == name:
            return legend
    return None
