"""Finding the first step of a pass that rejects a label, and wording its error.

All of it works on a census, so one code serves an array, a sample and a file that is read in pieces.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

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

MOST_VALUES = 4096  # of one label that are remembered, and searched for a cause
OTHERS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Fault:
    """``cause`` is None where whole numbers were rejected, whose cause the other labels of a dataset help to tell."""

    error: type[LabelError]
    part: int  # which of the plans rejected
    noun: str
    verdict: str
    bad: Array  # the source's distinct pixels that are at fault
    lead: Array  # those of them that hold the commonest offender
    offenders: Array  # as the failing step saw them, commonest first
    counts: Array
    cause: Cause | None
    rule: Rule | None = None
    seen: LabelValues | None = None  # all that reached the failing step
    unlisted: int = 0  # pixels of further offenders

    def position(self, pieces: Iterable[Piece]) -> tuple[int, ...]:
        return first_position(pieces, self.lead)

    def cause_alone(self, name: str | None) -> Cause:
        """The likely cause, with no other label to go by."""
        if self.cause is not None:
            return self.cause
        assert self.rule is not None and self.seen is not None
        return cause_of_lone_values(self.seen._replace(name=name or ""), self.rule)

    def headline(self, position: Sequence[int], unit: str) -> str:
        text = f"{self.noun} {shown(self.offenders[0])} {self.verdict}"
        if position:
            text += f" ({counted(int(self.counts[0]), unit)}, first at {tuple(position)})"
        return text

    def others(self, unit: str) -> str:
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
        """With so few offenders that many such faults can be kept."""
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
    if np.ndim(value):
        return f"({', '.join(map(shown, value))})"
    if np.isfinite(value) and value == int(value) and abs(int(value)) < 2**64:
        return str(int(value))
    return f"{value:.7g}"


def spatial_dims(shape: Sequence[int]) -> int:
    return len(shape) - list(shape).count(1)


def unit_for(shape: Sequence[int]) -> str:
    if spatial_dims(shape) > 2:
        return "voxel"
    return "pixel" if len(shape) > 1 else "element"


def trace(parts: Sequence[Plan], census: Census, dims: int) -> Fault | Array:
    """What each of the census's values becomes through the plans of one pass, or the first fault."""
    first = parts[0]
    pixels = census.values.reshape(len(census.values), -1)
    numbers, whole = whole_numbers(pixels, first)
    bad = np.asarray(~(whole | too_large(pixels[:, : whole.shape[1]])).all(axis=1))
    if bad.any():
        cause = pixel_causes.of_fraction(census, census.values[bad])
        fault = fault_of(census, bad, census.values, LabelFractionError, "is not a whole number", cause)
        return replace(fault, noun="value", unlisted=census.unlisted)
    bad = np.asarray(~whole.all(axis=1))
    if bad.any():
        rounded = causes.Rounded.by(pixels.dtype)
        return replace(fault_of(census, bad, census.values, LabelDtypeError, rounded.verdict, rounded), noun="value")

    keys, sound, opaque = keys_of(numbers, first)
    if not sound.all():
        return fault_of(census, ~sound, numbers, LabelShapeError, *_channel_fault(parts, census))
    if not opaque.all():
        verdict = "has an alpha that is not opaque"
        return fault_of(census, ~opaque, numbers, LabelShapeError, verdict, pixel_causes.of_alpha(census))

    for index, part in enumerate(parts):
        actions, results = part.table.at(keys)
        bad = actions == REJECT
        if not bad.any():
            keys = results
            continue
        if part.rule.colors is None:
            return replace(value_fault(census, bad, keys, part.rule, dims), part=index)
        colors = numbers[:, :3]
        cause = pixel_causes.of_color(census, colors[bad][census.counts[bad].argmax()], part.rule, part.bits)
        fault = fault_of(census, bad, colors, part.rule.error, part.rule.verdict, cause)
        return replace(fault, part=index, rule=part.rule)
    return keys


def fault_of(
    census: Census, bad: Array, seen: Array, error: type[LabelError], verdict: str, cause: Cause | None
) -> Fault:
    """``seen`` is what the failing step saw of each of the census's values, and ``bad`` says which it rejected."""
    offenders, counts = tally(seen[bad], census.counts[bad])
    order = np.argsort(-counts, kind="stable")
    noun = "colour" if seen.ndim > 1 else "label"
    lead = census.values[bad][matches(seen[bad], offenders[order[:1]])]
    return Fault(error, 0, noun, verdict, census.values[bad], lead, offenders[order], counts[order], cause)


def value_fault(census: Census, bad: Array, seen: Array, rule: Rule, dims: int) -> Fault:
    """The same, for whole numbers that a rule rejects."""
    values, counts = tally(seen, census.counts)
    reached = replace(census, values=values, counts=counts)
    cause = pixel_causes.of_grey_levels(reached, rule.num_classes)
    label = None
    if cause is None and len(values) > MOST_VALUES:
        cause = causes.Undeclared(rule.fix)
    elif cause is None:
        strays, interpolated = frozenset(seen[bad].tolist()), appearance.looks_interpolated(census)
        label = LabelValues("", tuple(values.tolist()), tuple(counts.tolist()), strays, dims, interpolated)
    return replace(fault_of(census, bad, seen, rule.error, rule.verdict, cause), rule=rule, seen=label)


def cause_of_lone_values(label: LabelValues, rule: Rule) -> Cause:
    legend = None
    if rule.convention is not None:
        legend = next((known for known in all_legends() if known.name == rule.convention), None)
    return ValueCauses(Evidence([label], rule, legend=legend))(label)


def _channel_fault(parts: Sequence[Plan], census: Census) -> tuple[str, Cause]:
    plan = parts[0]
    assert plan.merge is not None
    if plan.merge.shifts is None:
        count = next((part.rule.num_classes for part in parts if part.rule.num_classes), None)
        cause = pixel_causes.of_grey_levels(census, None) or pixel_causes.of_channels(census, count)
        return "has channels that differ", cause
    reason = "Colours must have 8 bits a channel." if plan.rule.colors else plan.rule.fix
    return f"has a channel outside 0..{plan.merge.limit}", causes.WideChannels(reason)


def snapped(plan: Plan, pixels: Array) -> Plan:
    """The plan, with an entry for each of these colours: that of the nearest colour in the palette."""
    assert plan.rule.colors is not None
    colors = whole_numbers(pixels, plan)[0]
    keys = keys_of(colors, plan)[0]
    channels = colors[:, :3].T.astype(np.int32)
    least, targets = np.full(len(keys), 2**30), np.zeros(len(keys), plan.table.values.dtype)
    for color, target in plan.rule.colors.items():
        distance = sum((channel - part) ** 2 for channel, part in zip(channels, color, strict=True))
        targets[distance < least] = target
        least = np.minimum(least, distance)
    return replace(plan, table=plan.table.with_mapping(dict(zip(keys.tolist(), targets.tolist(), strict=True))))
