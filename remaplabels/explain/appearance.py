"""What a census says that a label looks like, whatever was expected of it."""

from __future__ import annotations

import numpy as np

from remaplabels.engine.census import Census

MOST_MASK_VALUES = 64  # up to this many distinct values, it is always taken for a mask
MOST_SCANNER_LEVELS = 2**16  # more integers than this are instance ids
CT_NEGATIVE_LEVELS = 200  # this many distinct values below 0 mean a scan, such as CT
DARK, BRIGHT = 32, 223  # a channel this close to 0 or 255 is off or on
PURE_SHARE = 0.8  # of the lit pixels, in a colour mask with compression noise
LONE_SHARE = 0.25  # of the foreground pixels that differ from both neighbours, in a scan
WHOLE_SHARE = 0.25  # of the foreground pixels, in a mask that was resized as floats

BLACK, WHITE, PEAK_WHITE = 24, 232, 240  # grey levels of a black and white mask after JPEG
WHITE_SHARE = 0.4  # of the pixels that are not black
FEWEST_SMEARED_LEVELS, MANY_LEVELS = 4, 16
MID_GREYS = 96, 160  # a pixel in this range could have been black or white

INTERPOLATED = 0.25  # the share of steps; clean scene masks stay near 0, and coarse land cover reaches 0.18


def looks_like_scan(census: Census) -> bool:
    """Many values, and most pixels unlike their neighbours. Instance masks have many values too, but in runs."""
    values = census.values
    if len(values) <= MOST_MASK_VALUES or is_smeared_binary(census):
        return False
    if values.ndim == 1:
        if values.dtype.kind != "f" and len(values) > MOST_SCANNER_LEVELS:
            return False
        if np.count_nonzero(values < 0) >= CT_NEGATIVE_LEVELS:
            return True
        if _is_numbered_points(census) or _is_blended_mask(census):
            return False
    elif _is_mostly_pure_colors(census):
        return False
    foreground = census.pixels - int(census.counts.max())
    return census.singles > LONE_SHARE * foreground


def is_smeared_binary(census: Census) -> bool:
    """Black and white, with the grey levels that JPEG or a blur leaves along edges."""
    if len(census.values) < FEWEST_SMEARED_LEVELS:
        return False
    brightest = darkest = census.values
    if census.values.ndim == 2:
        brightest, darkest = census.values[:, :3].max(axis=1), census.values[:, :3].min(axis=1)
    if not (PEAK_WHITE <= brightest.max() <= 255 and brightest.min() >= 0):
        return False
    near_white = WHITE if len(brightest) >= MANY_LEVELS else PEAK_WHITE
    if np.count_nonzero(brightest >= near_white) == 1:
        return False  # classes beside one white, as with an ignore value
    white, lit = census.counts[darkest >= WHITE].sum(), census.counts[brightest > BLACK].sum()
    return bool(white >= WHITE_SHARE * lit and census.counts[brightest <= BLACK].any())


def has_mid_greys(census: Census) -> bool:
    greys = census.values if census.values.ndim == 1 else census.values[:, :3]
    return bool(((greys >= MID_GREYS[0]) & (greys <= MID_GREYS[1])).any())


def looks_interpolated(census: Census) -> bool:
    return census.shows_steps and census.step_share > INTERPOLATED


def _is_numbered_points(census: Census) -> bool:
    """One pixel for each object, numbered from 1. A scan repeats its levels, or skips some."""
    values, counts = census.values, census.counts
    if values[0] != 0 or values[-1] != len(values) - 1:
        return False
    return bool((counts[1:] == 1).all() and counts[0] > counts[1:].sum())


def _is_blended_mask(census: Census) -> bool:
    """Areas of a few whole numbers, with fractions between them."""
    if census.values.dtype.kind != "f":
        return False
    whole = np.sort(census.counts[census.values == np.rint(census.values)])
    if not 1 < len(whole) <= MOST_MASK_VALUES:
        return False
    return bool(whole[:-1].sum() > WHOLE_SHARE * (census.pixels - whole[-1]))


def _is_mostly_pure_colors(census: Census) -> bool:
    rgb = census.values[:, :3]
    lit = rgb.max(axis=1) > DARK
    pure = ((rgb <= DARK) | (rgb >= BRIGHT)).all(axis=1)
    return bool(census.counts[lit & pure].sum() > PURE_SHARE * census.counts[lit].sum())
