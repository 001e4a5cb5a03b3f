"""What shows only across a whole dataset."""

from __future__ import annotations

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import all_legends
from remaplabels.explain.causes import INTERPOLATED, INTERPOLATION, fitting
from remaplabels.jobs.expect import MOST_VALUES, Expectation, Summary
from remaplabels.jobs.report import ERROR, WARNING, Finding
from remaplabels.text import counted, listed

TRAITS = "dtype", "channel count", "number of axes", "palette"
SUSPECT_STEPS = 0.1  # a share that stands out only where the other files are clean


def usual(traits: Sequence[Any]) -> tuple[Any, int] | None:
    """The commonest trait and its count, unless too few share it to tell."""
    (first, count), *_ = Counter(traits).most_common(1) or [(None, 0)]
    return (first, count) if count > 1 else None


def class_pixels(summaries: Sequence[Summary], expected: Expectation) -> tuple[Counter[Any], dict[str, int]]:
    """The pixels of each class index (or each value, with nothing expected), and the same by name."""
    totals: Counter[Any] = Counter()
    for summary in summaries:
        for key, count in zip(summary.classes or summary.values or (), summary.counts, strict=True):
            totals[key] += count
    names: dict[Any, str] = {i: f"{i} {name}" for i, name in enumerate(expected.class_names)}
    keys = [*names, *sorted(totals.keys() - names.keys() - {None}, key=lambda key: (isinstance(key, tuple), key))]
    names |= {expected.ignore: "ignored", None: "undeclared"}
    if None in totals:
        keys.append(None)
    by_name = {names.get(key, str(key)): totals[key] for key in keys}
    if no_data := sum(summary.no_data_pixels for summary in summaries):
        by_name["no-data"] = no_data
    return totals, by_name


def of_classes(
    where: str, summaries: Sequence[Summary], expected: Expectation, totals: Counter[Any]
) -> Iterator[Finding]:
    """Classes that are missing from the whole dataset. One label may lack any."""
    present, count = totals.keys() - {None, expected.ignore}, expected.num_classes
    if len(present) == 1 and expected.ignore is not None and totals[expected.ignore] and count != 1:
        advice = (
            f"A model that predicts one class has a perfect loss. If {expected.ignore} is the foreground, use the "
            "binary255 convention. If the labels were shifted down by one, do not shift them."
        )
        yield Finding(
            where, ERROR, "one_class", f"there is only class {min(present)} and ignore ({expected.ignore})", advice
        )
    elif count and count <= MOST_VALUES and all(summary.values is not None for summary in summaries):
        absent = [i for i in range(count) if i not in present and i != expected.ignore]
        alike = len(summaries) > 1 and len(absent) <= 2 and len({summary.classes for summary in summaries}) == 1
        if absent and None not in totals and (alike or len(summaries) >= max(4, count / 4)):
            names = [f"{i} ({expected.class_names[i]})" if expected.class_names else i for i in absent]
            advice = "The labels may have been remapped or shifted twice, or the class count may be too high."
            yield Finding(where, WARNING, "absent_class", f"no label has class {listed(names)}", advice)


def of_interpolation(summaries: Sequence[Summary]) -> Iterator[Finding]:
    scored = {s.name: s.step_share for s in summaries if s.step_share is not None and not s.findings}
    typical = statistics.median(scored.values()) if len(scored) > 2 else None
    limit = INTERPOLATED
    if typical is not None and typical <= INTERPOLATED:  # coarse land cover is all high, and clean scenes all low
        limit = max(SUSPECT_STEPS, 2 * typical, min(5 * typical, INTERPOLATED))
    for name, share in scored.items():
        if share > limit:
            others = "" if typical is None else f", and typically {typical:.0%} here"
            detail = f"{share:.0%} of its class boundaries are one-pixel steps{others}"
            yield Finding(name, WARNING, "interpolation", detail, INTERPOLATION.text)


def of_odd_files(summaries: Sequence[Summary], expected: Expectation) -> Iterator[Finding]:
    labels = [summary for summary in summaries if summary.traits]
    advice = "It was probably made another way, so look at it. Mixed dtypes can corrupt a batch: use CastLabelDtype."
    norms = [usual([summary.traits[i] for summary in labels]) for i in range(len(TRAITS))]
    colors: dict[int, list[bytes]] = {}
    for index, color in (entry for summary in labels for entry in summary.colors):
        colors.setdefault(index, []).append(color)
    usual_colors = {index: norm[0] for index, found in colors.items() if (norm := usual(found))}
    binary = {s.name for s in labels if s.values == (0, 255)}
    rest = [s.values for s in labels if s.values and s.values != (0,) and s.name not in binary]
    among_indices = len(rest) >= len(binary) and not any(255 in values for values in rest)
    for summary in labels:
        odd = [
            f"its {name} is {trait}, and {norm[0]} in {counted(norm[1], 'file')}"
            for name, trait, norm in zip(TRAITS, summary.traits, norms, strict=True)
            if norm and trait != norm[0]
        ]
        odd += [
            f"its palette gives index {index} the colour {tuple(color)}, and most give it {tuple(usual_colors[index])}"
            for index, color in summary.colors
            if usual_colors.get(index, color) != color
        ][:1]
        if among_indices and summary.name in binary and not summary.findings and not expected.convention:
            odd.append("it holds only 0 and 255, among masks of indices")
        if odd:
            yield Finding(summary.name, WARNING, "unlike", "; ".join(odd), advice)


def of_segment_names(summaries: Sequence[Summary]) -> Iterator[Finding]:
    values: dict[str, Counter[int]] = {}
    for value, name in (entry for summary in summaries for entry in summary.names):
        values.setdefault(name, Counter())[value] += 1
    for summary in summaries:
        own = Counter(name for _, name in summary.names)
        for value, name in summary.names:
            if own[name] == 1 and value != (common := values[name].most_common(1)[0][0]):
                advice = "Slicer renumbers a segment that is deleted and made again. Remap these files to agree."
                yield Finding(
                    summary.name, ERROR, "segment_names", f"{name!r} is {value} here, and {common} elsewhere", advice
                )


def of_editions(where: str, summaries: Sequence[Summary], expected: Expectation) -> Iterator[Finding]:
    """Two editions of one family that each explain files which the other cannot."""
    sets = Counter(frozenset(s.values) for s in summaries if s.values is not None)
    dims, named = Counter(s.dims for s in summaries).most_common(1)[0][0], expected.convention
    family = [x for x in all_legends() if x.family and (x.family == named.family if named else x.dims == dims)]
    if expected.strict and not named and not any(None in summary.classes for summary in summaries):
        return
    family.sort(key=lambda legend: (not named or legend.name != named.name, len(legend.labels)))
    for first, second in itertools.combinations(family, 2):
        fit: Counter[tuple[bool, bool]] = Counter()
        for values, count in sets.items():
            fit[values <= first.by_value.keys(), values <= second.by_value.keys()] += count
        if first.family == second.family and fit[True, False] and fit[False, True] and not fit[False, False]:
            detail = (
                f"{counted(fit[True, False], 'file')} fit {first.short_name} and not {second.short_name}, "
                f"and {fit[False, True]:,} the reverse"
            ) + f"; {fit[True, True]:,} fit both, and we cannot tell their edition" * bool(fit[True, True])
            whole = [x.short_name for x in family if all(values <= x.by_value.keys() for values in sets)]
            advice = (
                f"Values cannot tell that from {' or '.join(whole)} with classes missing: check the source."
                * bool(whole)
            )
            yield Finding(where, WARNING, "mixed_editions", detail, advice)
            return


def describe(summaries: Sequence[Summary], totals: Counter[Any]) -> tuple[list[str], list[Legend]]:
    """What is there, and the conventions that fit it."""
    labels = [summary for summary in summaries if summary.traits]
    if not labels:
        return [], []
    dims = Counter(summary.dims for summary in labels).most_common(1)[0][0]
    kinds = Counter(f"{s.dims}D {s.traits[0]}" + f" with {s.traits[1]} channels" * (s.traits[1] > 1) for s in labels)
    lines = [f"They are {listed([f'{kind} ({count:,})' for kind, count in kinds.most_common()], 4)}."]
    if (most := max(summary.distinct for summary in labels)) > MOST_VALUES:
        return [*lines, f"One has {most:,} distinct values."], []
    values = sorted(totals, key=lambda key: (isinstance(key, tuple), key))
    fits = fitting(set(values), dims) if values else []
    lines.append(f"Values: {listed(values, 8 if values and isinstance(values[-1], tuple) else 24)}.")
    if fits:
        names = listed([legend.short_name for legend in fits], 10)
        lines.append(f"They fit {names}. Values alone cannot tell which dataset this is: pass --convention.")
    else:
        lines.append("They fit no registered convention: pass --num-classes, or your own table as --convention.")
    return lines, fits
