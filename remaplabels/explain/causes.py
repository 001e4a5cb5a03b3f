"""Recognising the usual causes of bad labels from a census of their values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import all_legends, find_legend
from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.engine.plan import Rule
from remaplabels.text import listed

INTERPOLATED = 0.25  # the share of steps; clean scene masks stay near 0, and coarse land cover reaches 0.18
NEAREST = "Resize and warp labels with nearest-neighbour interpolation"
MOST_FITS = 4


@dataclass(frozen=True)
class Cause:
    """``kind`` groups like faults in a report. Each line of ``text`` is a sentence or two."""

    kind: str
    text: str


SCAN = Cause("scan", "This looks like an image or scan, not a label: check which file or key is passed.")
SMEARED = Cause(
    "noise",
    "A black and white mask with greys at its edges was saved as JPEG or interpolated. "
    "Use the lossless original, or BinarizeLabels(128).",
)
INTERPOLATION = Cause("interpolation", f"Values between two classes come from interpolation. {NEAREST}.")


def looks_like_scan(census: Census) -> bool:
    """Many values, and most pixels unlike their neighbours. Instance masks have many values too, but in runs."""
    values = census.values
    if len(values) <= 64 or is_smeared_binary(census):
        return False
    if values.ndim == 1 and values.dtype.kind != "f" and len(values) > 2**16:
        return False  # more ids than a scanner has levels
    if values.ndim == 1 and np.count_nonzero(values < 0) >= 200:
        return True
    if values.ndim == 2:
        lit, pure = values[:, :3].max(axis=1) > 32, ((values[:, :3] <= 32) | (values[:, :3] >= 223)).all(axis=1)
        if census.counts[lit & pure].sum() > 0.8 * census.counts[lit].sum():
            return False  # a mask in pure colours, with noise on them
    return census.singles > 0.25 * (census.pixels - int(census.counts.max()))


def is_smeared_binary(census: Census) -> bool:
    """Black and white, with the grey levels that JPEG or a blur leaves along edges."""
    grey = census.values if census.values.ndim == 1 else census.values[:, :3].max(axis=1)
    darkest = census.values if census.values.ndim == 1 else census.values[:, :3].min(axis=1)
    if len(grey) < 4 or not (grey.min() >= 0 and 240 <= grey.max() <= 255):
        return False
    lit = census.counts[grey > 24].sum()
    crowded = len(grey) >= 16 or np.count_nonzero(grey >= 240) > 1
    return bool(crowded and census.counts[darkest >= 232].sum() >= 0.4 * lit and census.counts[grey <= 24].any())


def of_fraction(census: Census, bad: Array) -> Cause:
    if not (np.abs(bad.astype(np.float64)) < 2.0**63).all():
        text = "NaN, infinity and numbers past 64 bits often mark no-data"
        return Cause("fraction", f"{text}: replace them with your ignore value first.")
    values = census.values.astype(np.float64).ravel()
    for scale in (255, 65535):
        scaled = values * scale
        if 0 <= values.min() <= values.max() <= 1 and np.abs(scaled - np.rint(scaled)).max() < 1e-6 * scale:
            if looks_like_scan(census):
                return SCAN
            advice = "as ToTensor and ToDtype(scale=True) do. Keep image scaling away from the label."
            return Cause("scaled", f"The values are multiples of 1/{scale}: the label was divided by {scale}, {advice}")
    if looks_like_scan(census):
        return SCAN
    off = float(np.abs(values - np.rint(values)).max())
    if off < 0.1 and np.rint(bad).all():
        text = f"All are within {off:.2g} of a whole number, as after a scaled save."
        return Cause("fraction", f"{text} If they are labels, pass tolerance={np.ceil(off * 100 + 0.5) / 100:g}.")
    return Cause("fraction", f"Fractions come from interpolation. {NEAREST}.")


def of_color(census: Census, lead: Array, rule: Rule, bits: int | None) -> Cause:
    assert rule.colors is not None
    known = np.array(list(rule.colors))
    colors = census.values[:, :3].astype(np.int64)
    if looks_like_scan(census):
        near = np.any([np.abs(colors - color).max(axis=1) <= 24 for color in known[:256]], axis=0)
        if census.counts[near].sum() < 0.7 * census.pixels:
            return SCAN
    if colors.max() == 1 and {tuple(color) for color in (colors * 255).tolist()} <= rule.colors.keys():
        return Cause(
            "scaled", "Times 255, every colour is known: the label was scaled like an image, as ToTensor does."
        )
    if bits:
        pure = tuple(255 * bool(int(part) & bits) for part in lead)
        return Cause("undeclared", f"With each channel read as on or off it is {pure}, which is no class. {rule.fix}")
    if len(colors) <= len(known) and {tuple(color[::-1]) for color in colors.tolist()} <= rule.colors.keys():
        text = 'With red and blue swapped every colour is known: this is BGR, as OpenCV reads. Pass order="bgr"'
        return Cause("bgr", f"{text} (or drop it if you did).")
    distances = np.abs(known - lead[:3].astype(np.int64)).max(axis=1)
    nearest = f"The nearest entry is {tuple(known[distances.argmin()].tolist())}."
    if distances.min() <= 24 or len(colors) > 2 * len(known) + 8:
        text = "Near colours come from JPEG or interpolation: save labels as PNG and resize with nearest-neighbour"
        option = "unmapped" if rule.convention else "unknown"
        return Cause("noise", f'{nearest} {text}, or pass {option}="nearest".')
    return Cause("undeclared", f"{nearest} {rule.fix}")


def of_value(census: Census, bad: Array, rule: Rule, dims: int) -> Cause:
    """``census`` is of the whole numbers that reached the rule, and ``bad`` are those that it rejected."""
    if looks_like_scan(census):
        return SCAN
    if is_smeared_binary(census):
        return SMEARED
    if len(census.values) > 4096:
        return Cause("undeclared", rule.fix)
    values, strays, count = set(census.values.tolist()), set(bad.tolist()), rule.num_classes
    if reasons := [rule.reasons[value] for value in sorted(strays) if value in rule.reasons]:
        return Cause("undeclared", reasons[0])
    if count is None:
        return Cause("undeclared", rule.fix)
    if cause := _brats(values, strays, rule) or _special_values(values, strays, rule):
        return cause
    if census.step_share > INTERPOLATED and census.shows_steps:
        return INTERPOLATION
    fit = _registry(values, count, dims, rule.convention)
    if strays == {count} and rule.convention is None:
        text = f"Labels 0..{count} are {count + 1} classes: the class count may be one short (num_classes={count + 1})."
        if 0 not in values:
            text += " If your labels start at 1, shift them down with RemapLabels."
        return Cause("class_count", f"{text}\n{fit}".strip())
    return Cause("undeclared", f"{fit}\n{rule.fix}".strip())


def fitting(values: set[Any], dims: int | None) -> list[Legend]:
    """The conventions that declare all of these values or colours, the tightest first."""
    fits = [x for x in all_legends() if x.dims in (dims, None) and not x.jpeg and values <= _declared(x)]
    return sorted(fits, key=lambda legend: (len(_declared(legend)), legend.dims is not None))


def _declared(legend: Legend) -> set[Any]:
    return {*legend.by_value, *(label.color for label in legend.labels if legend.has_colors)}


def _registry(values: set[int], num_classes: int, dims: int, declared: str | None) -> str:
    fits = [legend for legend in fitting(values, dims) if legend.name != declared]
    same_count = [legend for legend in fits if legend.num_classes == num_classes]
    fits = same_count or [legend for legend in fits if len(values) >= max(4, len(legend.labels) / 2)]
    if not fits or len(fits) > MOST_FITS:
        return ""
    names = " or ".join(legend.short_name for legend in fits)
    if len(fits) == 1:
        return f'These values fit {names}. If that is your dataset, use get_convention("{names}").to_train().'
    return f"These values fit {names}, and values cannot decide: name yours in get_convention(...).to_train()."


def _brats(values: set[int], strays: set[int], rule: Rule) -> Cause | None:
    declared = rule.convention or ""
    if (
        rule.num_classes != 4
        or not values <= {0, 1, 2, 3, 4}
        or not (declared == "" or "brats" in declared or "task01" in declared)
    ):
        return None
    if strays == {3} and 4 not in values:
        text = "A 3 is enhancing tumour in BraTS 2023, and in a mask that was converted before"
        return Cause("edition", f"{text}. If so, use brats2023 for it, or leave it as it is.")
    if 3 in values and 4 in values:
        text = "Labels 0..4 are five classes, so the class count may be one short (num_classes=5)."
        return Cause(
            "edition", f"{text}\nBraTS 2024 and 2013-2016 have all five: there, 4 -> 3 would merge two classes."
        )
    if strays != {4}:
        return None
    return Cause(
        "edition",
        f"The values {listed(sorted(values))} fit BraTS 2017-2021, where 4 is enhancing tumour: "
        'get_convention("brats2021").to_train().\n'
        "In BraTS 2024, 4 is the resection cavity, a fifth class: check which edition you have.",
    )


def _special_values(values: set[int], strays: set[int], rule: Rule) -> Cause | None:
    if len(strays) == 1 and strays < {255, 65535} and values <= {0, *strays}:
        fix = 'get_convention("binary255").to_train()' if 255 in strays else "RemapLabels({65535: 1})"
        text = f"A mask of 0 and {max(strays)} is black and white, and white must become 1: {fix}."
        return Cause(
            "binary255", f"{text}\nDo not ignore {max(strays)} if it is the foreground: nothing would be learnt."
        )
    if len(strays) == 1 and strays < {255, 65535, -1, -100}:
        (value,) = strays
        fix = 'pass unmapped="ignore"' if rule.convention else f"pass ignore_index={value}, to the loss as well"
        return Cause(
            "ignore_value", f"{value} usually marks pixels to ignore, such as borders or padding. If so, {fix}."
        )
    colors = [label.color for label in find_legend("pascal_voc").labels if label.color]
    if len(values) > 2 and values <= {round(0.299 * r + 0.587 * g + 0.114 * b) for r, g, b in colors}:
        text = "These are the grey levels of the Pascal VOC palette: a palette PNG was read as greyscale."
        return Cause("palette", f'{text} Read its indices: read_labels(path), or Image.open without convert("L").')
    return None
