"""The causes that one label's pixels show by themselves: fractions, colours, scans and noise."""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.engine.plan import Rule
from remaplabels.explain import appearance, causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.evidence import FEW_PIXELS
from remaplabels.explain.palettes import VOID, voc_color

SCALES = 255, 65535  # that image transforms divide by
SCALE_ERROR = 1e-6  # what float32 leaves of such a division
SMALLEST_FRACTION = 1e-20  # below this, no division or interpolation made it
NEARLY_WHOLE = 0.1

CHANNEL_NAMES, BASE = ("red", "green", "blue"), 256
NEAR_COLOR = 24  # in the farthest channel
NEAR_SHARE = 0.7  # of a noisy mask's pixels that lie near its palette; a photo has fewer
MOST_COLORS_COMPARED = 256
MOST_NOISE_COLORS = 4096  # that are compared with the palette one by one


def of_fraction(census: Census, bad: Array) -> Cause:
    """``bad`` are the values that are not whole."""
    sizes = np.abs(bad.astype(np.float64))
    if not (sizes < 2.0**63).all():
        return causes.NotFinite()
    if appearance.looks_like_scan(census):
        return causes.Scan()
    if ((sizes > 0) & (sizes < SMALLEST_FRACTION)).any():
        return causes.Garbage()
    values = census.values.astype(np.float64).ravel()
    for scale in SCALES:
        if _is_divided(values, scale):
            return causes.Divided(scale)
    off = float(np.abs(values - np.rint(values)).max())
    if off < NEARLY_WHOLE and np.rint(bad).all():
        tolerance = float(np.ceil(off * 100 + 0.5)) / 100
        return causes.NearlyWhole(off, tolerance, remedy=Remedy(tolerance=tolerance))
    return causes.Fractions()


def _is_divided(values: Array, scale: int) -> bool:
    if values.min() < 0 or values.max() > 1:
        return False
    multiples = np.rint(values * scale)
    if ((multiples == 0) & (values != 0)).any():
        return False
    return bool(np.abs(values * scale - multiples).max() < SCALE_ERROR * scale)


def of_grey_levels(census: Census, num_classes: int | None) -> Cause | None:
    """Of rejected whole numbers, if they are so many that no single one matters."""
    if appearance.looks_like_scan(census):
        return causes.Scan()
    is_black_and_white = num_classes == 2 and census.values[[0, -1]].tolist() == [0, 255]
    if not appearance.is_smeared_binary(census) and not (is_black_and_white and _has_soft_edges(census)):
        return None
    remedy = None
    if num_classes == 2 and not appearance.has_mid_greys(census):
        remedy = Remedy(threshold=causes.MID_GREY)
    return causes.SmearedBinary(may_be_binary=num_classes in (None, 2), remedy=remedy)


def _has_soft_edges(census: Census) -> bool:
    return len(census.values) > 3 and appearance.looks_interpolated(census)


def of_channels(census: Census, num_classes: int | None) -> Cause:
    """Of channels that differ, where one is expected."""
    rgb = census.values[:, :3]
    if num_classes is None or rgb.shape[1] < 3 or rgb.min() < 0:
        return causes.ChannelsDiffer()
    varying = np.flatnonzero((rgb != rgb[0]).any(axis=0))
    if len(varying) == 1 and rgb[:, varying[0]].max() < num_classes:
        channel = CHANNEL_NAMES[varying[0]]
        return causes.ClassInOneChannel(channel, remedy=Remedy(channel=channel))
    for lowest, digits in ("red", rgb), ("blue", rgb[:, ::-1]):
        if num_classes > BASE and (digits.astype(np.int64) @ BASE ** np.arange(3)).max() < num_classes:
            could_be_reversed = num_classes > BASE**2
            return causes.PackedIds(lowest, remedy=None if could_be_reversed else Remedy(rgb_ids=lowest))
    return causes.ChannelsDiffer()


def of_alpha(census: Census) -> Cause:
    """Dropping alpha loses nothing if each colour has only one."""
    colors = np.unique(census.values[:, :3], axis=0)
    if len(colors) == len(census.values):
        return causes.Transparent(remedy=Remedy(drop_alpha=True))
    return causes.Transparent()


def of_color(census: Census, lead: Array, rule: Rule, bits: int | None) -> Cause:
    """``lead`` is the commonest colour that was rejected."""
    assert rule.colors is not None
    known = np.array(list(rule.colors))
    colors = census.values[:, :3].astype(np.int64)
    if appearance.looks_like_scan(census) and not _is_mostly_near(colors, census, known):
        return causes.Scan()
    if colors.max() == 1 and _as_set(colors * 255) <= rule.colors.keys():
        return causes.ScaledColors()
    if bits:
        pure = tuple(255 if int(part) & bits else 0 for part in lead)
        return causes.UnknownColor(rule.fix, pure, by_bits=True)
    if len(colors) <= len(known) and _as_set(colors[:, ::-1]) <= rule.colors.keys():
        return causes.Bgr(remedy=Remedy(bgr=True))
    if _are_first_of_voc(colors, rule):
        return causes.InstanceColors()

    distances = _distances(known, lead[:3].astype(np.int64))
    nearest = tuple(known[distances.argmin()].tolist())
    crowded = len(colors) > 2 * len(known) + 8
    if not crowded and (distances.min() > NEAR_COLOR or _has_twins(colors, census.counts, known)):
        return causes.UnknownColor(rule.fix, nearest, by_bits=False)
    return causes.NoisyColors(nearest, remedy=Remedy(nearest=True) if _snap_surely(colors, known) else None)


def _distances(colors: Array, color: Array) -> Array:
    distances: Array = np.abs(colors - color).max(axis=-1)
    return distances


def _as_set(colors: Array) -> set[tuple[int, ...]]:
    return {tuple(color) for color in colors.tolist()}


def _is_mostly_near(colors: Array, census: Census, known: Array) -> bool:
    near = np.any([_distances(colors, color) <= NEAR_COLOR for color in known[:MOST_COLORS_COMPARED]], axis=0)
    return bool(census.counts[near].sum() >= NEAR_SHARE * census.pixels)


def _are_first_of_voc(colors: Array, rule: Rule) -> bool:
    assert rule.colors is not None
    if len(colors) > VOID:
        return False
    objects = _as_set(colors) - {voc_color(0), voc_color(VOID)}
    if not objects or not objects.isdisjoint(rule.colors):
        return False
    return objects == {voc_color(number) for number in range(1, len(objects) + 1)}


def _has_twins(colors: Array, counts: Array, known: Array) -> bool:
    """Whether two colours that both fill an area are nearest to one entry. Then one is a class of its own."""
    entries = [int(_distances(known, color).argmin()) for color in colors[counts >= FEW_PIXELS]]
    return len(set(entries)) < len(entries)


def _snap_surely(colors: Array, known: Array) -> bool:
    """Whether each colour is near one entry, and twice as far from any other."""
    if len(colors) > MOST_NOISE_COLORS or len(known) > MOST_COLORS_COMPARED:
        return False
    distances = _distances(colors[:, np.newaxis], known)
    least = distances.min(axis=1, keepdims=True)
    return bool((least <= NEAR_COLOR).all() and np.count_nonzero(distances <= 2 * least) == len(colors))
