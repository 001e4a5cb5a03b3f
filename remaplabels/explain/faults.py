"""Finding the first step of a pass that rejects a label, and wording its error.

All of it works on a census, so one code serves an array, a sample and a file that is read in pieces.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census, first_position, matches, tally
from remaplabels.engine.plain import keys_of, whole_numbers
from remaplabels.engine.plan import Plan
from remaplabels.engine.table import REJECT
from remaplabels.errors import LabelError, LabelFractionError, LabelShapeError
from remaplabels.explain import causes
from remaplabels.explain.causes import Cause
from remaplabels.text import counted, listed


@dataclass(frozen=True, eq=False)
class Fault:
    error: type[LabelError]
    part: int  # which of the plans rejected
    noun: str
    verdict: str
    bad: Array  # the source's distinct pixels that are at fault
    lead: Array  # those of them that hold the commonest offender
    offenders: Array  # as the failing step saw them, commonest first
    counts: Array
    cause: Cause
    unlisted: int = 0  # pixels of further offenders

    def position(self, pieces: Iterable[Piece]) -> tuple[int, ...]:
        return first_position(pieces, self.lead)

    def headline(self, position: Sequence[int], unit: str) -> str:
        where = f" ({counted(int(self.counts[0]), unit)}, first at {tuple(position)})" if position else ""
        return f"{self.noun} {shown(self.offenders[0])} {self.verdict}{where}"

    def others(self, unit: str) -> str:
        if len(self.offenders) == 1:
            return ""
        pixels = counted(int(self.counts.sum()) + self.unlisted, unit)
        if self.unlisted:
            return f"also over {len(self.offenders) - 1:,} others: {pixels} in all"
        rest = [
            f"{shown(v)} ({counted(int(n), unit)})" for v, n in zip(self.offenders[1:4], self.counts[1:4], strict=True)
        ]
        total = f"{counted(len(self.offenders), self.noun)} on {pixels} in all"
        return f"also {listed(rest, total=len(self.offenders) - 1)}: {total}"

    def as_error(self, position: Sequence[int], unit: str) -> LabelError:
        return self.error("\n".join([self.headline(position, unit), self.others(unit), self.cause.text]))


def shown(value: Array) -> str:
    if np.ndim(value):
        return f"({', '.join(map(shown, value))})"
    return str(int(value)) if np.isfinite(value) and value == int(value) and abs(int(value)) < 2**64 else f"{value:.7g}"


def spatial_dims(shape: Sequence[int]) -> int:
    return sum(length > 1 for length in shape)


def unit_for(shape: Sequence[int]) -> str:
    return "voxel" if spatial_dims(shape) > 2 else "pixel" if len(shape) > 1 else "element"


def trace(parts: Sequence[Plan], census: Census, dims: int) -> Fault | Array:
    """What each of the census's values becomes through the plans of one pass, or the first fault."""
    first = parts[0]

    def fault(error: type[LabelError], verdict: str, bad: Array, seen: Array, cause: Cause, part: int = 0) -> Fault:
        offenders, counts = tally(seen[bad], census.counts[bad])
        order = np.argsort(-counts, kind="stable")
        noun = "value" if error is LabelFractionError else "colour" if seen.ndim > 1 else "label"
        lead = census.values[bad][matches(seen[bad], offenders[order[:1]])]
        return Fault(error, part, noun, verdict, census.values[bad], lead, offenders[order], counts[order], cause)

    numbers, fine = whole_numbers(census.values.reshape(len(census.values), -1), first)
    if (bad := np.asarray(~fine.all(axis=1))).any():
        cause = causes.of_fraction(census, census.values[bad])
        return replace(
            fault(LabelFractionError, "is not a whole number", bad, census.values, cause), unlisted=census.unlisted
        )
    keys, sound, opaque = keys_of(numbers, first)
    if not sound.all():
        verdict, cause = _channel_fault(first, census)
        return fault(LabelShapeError, verdict, ~sound, numbers, cause)
    if not opaque.all():
        cause = Cause("alpha", 'The mask may be drawn in the alpha channel. If it is not, pass alpha="ignore".')
        return fault(LabelShapeError, "has an alpha that is not opaque", ~opaque, numbers, cause)
    for index, part in enumerate(parts):
        actions, results = part.table.at(keys)
        if (bad := actions == REJECT).any():
            if part.rule.colors is not None:
                keys = numbers[:, :3]
                cause = causes.of_color(census, keys[bad][census.counts[bad].argmax()], part.rule, part.bits)
            else:
                values, counts = tally(keys, census.counts)
                cause = causes.of_value(replace(census, values=values, counts=counts), keys[bad], part.rule, dims)
            return fault(part.rule.error, part.rule.verdict, bad, keys, cause, index)
        keys = results
    return keys


def _channel_fault(plan: Plan, census: Census) -> tuple[str, Cause]:
    assert plan.merge is not None
    if plan.merge.shifts is None:
        text = "These are colours or separate layers, not one grey mask. For colours, use RGBToClassIndex(palette)."
        return "has channels that differ", causes.SCAN if causes.looks_like_scan(census) else Cause("channels", text)
    text = "Colours must have 8 bits a channel." if plan.rule.colors else plan.rule.fix
    return f"has a channel outside 0..{plan.merge.limit}", Cause("channels", text)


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
