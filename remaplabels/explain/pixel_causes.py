"""The causes that one label's pixels show by themselves: fractions, colours, scans and noise."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.engine.plan import Color, Rule
from remaplabels.explain import appearance, causes
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.evidence import FEW_PIXELS
from remaplabels.explain.levels import MID_GREY, WHITE, WHITE_OF_16_BITS
from remaplabels.explain.palettes import VOID, voc_color

INT64_LIMIT = 2.0**63  # no float from this size up fits an integer
SCALES = WHITE, WHITE_OF_16_BITS  # what image transforms divide by
SCALE_ERROR = 1e-6  # the error that float32 leaves in such a division
SMALLEST_FRACTION = 1e-20  # below this, no division or interpolation made it
NEARLY_WHOLE = 0.1  # values that all lie closer than this to whole numbers may still be labels

CHANNEL_NAMES: tuple[Literal["red", "green", "blue"], ...] = "red", "green", "blue"
ID_BASE = 256  # an id that is packed into a colour has one digit of this base in each channel
NEAR_COLOR = 24  # two colours are near if no channel differs by more than this
NEAR_SHARE = 0.7  # at least this share of a noisy mask's pixels lie near its palette, and less of a photo's
# A label with more colours than this many for each entry of its palette, and a few to spare, is taken for noisy.
COLORS_AN_ENTRY = 2
SPARE_COLORS = 8
# These bound the cost of comparing each colour with each entry.
MOST_ENTRIES_COMPARED = 256
MOST_COLORS_COMPARED = 4096


def of_fraction(census: Census, bad: Array) -> Cause:
    """Why a label is not whole numbers. ``bad`` are the values that are not whole."""
    sizes = np.abs(bad.astype(np.float64))
    if not (sizes < INT64_LIMIT).all():  # NaN fails this comparison too
        return causes.NotFinite()
    if appearance.looks_like_scan(census):
        return causes.Scan(may_be_scores=True)
    if ((sizes > 0) & (sizes < SMALLEST_FRACTION)).any():
        return causes.Garbage()

    values = census.values.astype(np.float64).ravel()
    for scale in SCALES:
        if _is_divided(values, scale):
            return causes.Divided(by=scale)

    off = float(np.abs(values - np.rint(values)).max())
    none_rounds_to_zero = np.rint(bad).all()  # or a class that was scaled down would become background
    if off < NEARLY_WHOLE and none_rounds_to_zero:
        tolerance = float(np.ceil(off * 100 + 0.5)) / 100  # in hundredths, with at least half of one to spare
        return causes.NearlyWhole(off, tolerance, remedy=Remedy(tolerance=tolerance))
    return causes.Fractions()


def _is_divided(values: Array, scale: int) -> bool:
    """Whether the values are whole numbers from 0 to ``scale`` that were divided by it."""
    if values.min() < 0 or values.max() > 1:
        return False
    multiples = np.rint(values * scale)
    if ((multiples == 0) & (values != 0)).any():
        return False
    return bool(np.abs(values * scale - multiples).max() < SCALE_ERROR * scale)


def of_grey_levels(census: Census, num_classes: int | None) -> Cause | None:
    """Why whole numbers were rejected, if they are so many that no single one matters."""
    if appearance.looks_like_scan(census):
        return causes.Scan()
    two_classes = num_classes == 2
    is_blurred = two_classes and _has_soft_edges_from_black_to_white(census)
    if not is_blurred and not appearance.is_smeared_binary(census):
        return None
    remedy = None
    if two_classes and not appearance.has_mid_greys(census):
        remedy = Remedy(threshold=MID_GREY)
    return causes.SmearedBinary(may_be_binary=num_classes in (None, 2), remedy=remedy)


def _has_soft_edges_from_black_to_white(census: Census) -> bool:
    lowest, highest = census.values[[0, -1]].tolist()
    if lowest != 0 or highest != WHITE:
        return False
    return len(census.values) >= appearance.FEWEST_SMEARED_LEVELS and appearance.looks_interpolated(census)


def of_channels(census: Census, num_classes: int | None) -> Cause:
    """Why the channels differ, where one grey mask is expected."""
    rgb = census.values[:, :3]
    if num_classes is None or rgb.shape[1] < 3 or rgb.min() < 0:
        return causes.ChannelsDiffer()

    varying = np.flatnonzero((rgb != rgb[0]).any(axis=0))
    if len(varying) == 1 and rgb[:, varying[0]].max() < num_classes:
        channel = CHANNEL_NAMES[varying[0]]
        return causes.ClassInOneChannel(channel, remedy=Remedy(channel=channel))

    lowest = _lowest_digit_of_ids(rgb, num_classes)
    if lowest is None:
        return causes.ChannelsDiffer()
    could_be_reversed = num_classes > ID_BASE**2  # then all three digits are in use, and either end may be lowest
    if could_be_reversed:
        return causes.PackedIds(lowest)
    return causes.PackedIds(lowest, remedy=Remedy(rgb_ids=lowest))


def _lowest_digit_of_ids(rgb: Array, num_classes: int) -> Literal["red", "blue"] | None:
    """The channel to read as the lowest digit so that every colour is a class, if there is one."""
    if num_classes <= ID_BASE:
        return None
    place_values = ID_BASE ** np.arange(3)
    digits = rgb.astype(np.int64)
    if (digits @ place_values).max() < num_classes:
        return "red"
    if (digits[:, ::-1] @ place_values).max() < num_classes:
        return "blue"
    return None


def of_alpha(census: Census) -> Cause:
    """The cause of transparent pixels. Dropping alpha loses nothing if each colour has only one alpha."""
    colors = np.unique(census.values[:, :3], axis=0)
    if len(colors) == len(census.values):
        return causes.Transparent(remedy=Remedy(drop_alpha=True))
    return causes.Transparent()


def of_color(census: Census, commonest: Array, rule: Rule, bits: int | None) -> Cause:
    """Why colours were rejected, of which ``commonest`` has the most pixels.

    With ``bits``, the table reads each channel as on or off, by whether it has one of those bits.
    """
    assert rule.colors is not None
    entries = np.array(list(rule.colors))
    colors = census.values[:, :3].astype(np.int64)
    if appearance.looks_like_scan(census) and not _is_mostly_near(colors, census, entries):
        return causes.Scan()
    if colors.max() == 1 and _as_set(colors * WHITE) <= rule.colors.keys():
        return causes.ScaledColors()
    if bits:
        return causes.UnknownColor(rule.fix, _on_or_off(commonest, bits), by_bits=True)
    if len(colors) <= len(entries) and _as_set(colors[:, ::-1]) <= rule.colors.keys():
        return causes.Bgr(remedy=Remedy(bgr=True))
    if _are_first_of_voc(colors, rule.colors):
        return causes.InstanceColors()

    distances = _distances(entries, commonest[:3].astype(np.int64))
    nearest = tuple(entries[distances.argmin()].tolist())
    has_few_colors = len(colors) <= COLORS_AN_ENTRY * len(entries) + SPARE_COLORS
    is_far = distances.min() > NEAR_COLOR
    if has_few_colors and (is_far or _has_twins(colors, census.counts, entries)):
        return causes.UnknownColor(rule.fix, nearest, by_bits=False)
    if _snap_surely(colors, entries):
        return causes.NoisyColors(nearest, remedy=Remedy(nearest=True))
    return causes.NoisyColors(nearest)


def _on_or_off(color: Array, bits: int) -> tuple[int, ...]:
    """The colour, with 255 in each channel that has one of these bits, and 0 in the others."""
    levels = []
    for level in color:
        if int(level) & bits:
            levels.append(WHITE)
        else:
            levels.append(0)
    return tuple(levels)


def _distances(colors: Array, color: Array) -> Array:
    """How far each of ``colors`` lies from ``color``, in the channel that differs most."""
    distances: Array = np.abs(colors - color).max(axis=-1)
    return distances


def _as_set(colors: Array) -> set[tuple[int, ...]]:
    return {tuple(color) for color in colors.tolist()}


def _is_mostly_near(colors: Array, census: Census, entries: Array) -> bool:
    """Whether most pixels lie near some entry of the palette."""
    near_each = [_distances(colors, entry) <= NEAR_COLOR for entry in entries[:MOST_ENTRIES_COMPARED]]
    near_any = np.any(near_each, axis=0)
    return bool(census.counts[near_any].sum() >= NEAR_SHARE * census.pixels)


def _are_first_of_voc(colors: Array, declared: Collection[Color]) -> bool:
    """Whether the objects have the Pascal VOC colours 1, 2, 3 and so on, of which the table declares none."""
    if len(colors) > VOID:
        return False
    objects = _as_set(colors) - {voc_color(0), voc_color(VOID)}
    if not objects or not objects.isdisjoint(declared):
        return False
    return objects == {voc_color(number) for number in range(1, len(objects) + 1)}


def _has_twins(colors: Array, counts: Array, entries: Array) -> bool:
    """Whether two colours that both fill an area are nearest to one entry. Then one is a class of its own."""
    nearest = [int(_distances(entries, color).argmin()) for color in colors[counts >= FEW_PIXELS]]
    return len(set(nearest)) < len(nearest)


def _snap_surely(colors: Array, entries: Array) -> bool:
    """Whether each colour is near one entry, and more than twice as far from any other."""
    if len(colors) > MOST_COLORS_COMPARED or len(entries) > MOST_ENTRIES_COMPARED:
        return False
    distances = _distances(colors[:, np.newaxis], entries)
    least = distances.min(axis=1, keepdims=True)
    if (least > NEAR_COLOR).any():
        return False
    candidates = np.count_nonzero(distances <= 2 * least)
    return bool(candidates == len(colors))
