"""What a census says that a label looks like, whatever was expected of it."""

from __future__ import annotations

import numpy as np

from remaplabels.engine.census import Census
from remaplabels.explain.levels import WHITE

MOST_MASK_VALUES = 64  # up to this many distinct values, it is always taken for a mask
MOST_SCANNER_LEVELS = 2**16  # more integers than this are instance ids
CT_NEGATIVE_LEVELS = 200  # this many distinct values below 0 mean a scan, such as CT
DARK = 32  # a channel up to this is off
BRIGHT = 223  # and from this up it is on
PURE_SHARE = 0.8  # a colour mask with compression noise keeps more than this share of its lit pixels pure
LONE_SHARE = 0.25  # in a scan, more than this share of the foreground pixels differ from both neighbours
WHOLE_SHARE = 0.25  # a mask that was resized as floats keeps more than this share of its foreground whole

# After JPEG, the two levels of a black and white mask have spread this far.
NEAR_BLACK = 24
NEAR_WHITE = 232
PEAK_WHITE = 240  # its brightest level is at least this
WHITE_SHARE = 0.4  # and at least this share of the pixels that are not black are still white
FEWEST_SMEARED_LEVELS = 4
MANY_LEVELS = 16  # with fewer levels than this, only those from PEAK_WHITE up count as a spread of white
DARKEST_MID_GREY = 96  # from here to the next, a pixel could have been black or white
BRIGHTEST_MID_GREY = 160

# Interpolation turns more than this share of the boundaries into one-pixel steps.
# Clean scene masks stay near 0, and coarse land cover reaches 0.18.
INTERPOLATED_SHARE = 0.25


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
        brightest = census.values[:, :3].max(axis=1)
        darkest = census.values[:, :3].min(axis=1)
    peaks_at_white = PEAK_WHITE <= brightest.max() <= WHITE
    if not peaks_at_white or brightest.min() < 0:
        return False

    white_from = PEAK_WHITE
    if len(brightest) >= MANY_LEVELS:
        white_from = NEAR_WHITE
    if np.count_nonzero(brightest >= white_from) == 1:
        return False  # classes beside one white, as with an ignore value

    white_pixels = census.counts[darkest >= NEAR_WHITE].sum()
    lit_pixels = census.counts[brightest > NEAR_BLACK].sum()
    if white_pixels < WHITE_SHARE * lit_pixels:
        return False
    return bool(census.counts[brightest <= NEAR_BLACK].any())


def has_mid_greys(census: Census) -> bool:
    """Whether some pixel is so far from both black and white that a threshold would only guess at it."""
    greys = census.values
    if greys.ndim == 2:
        greys = greys[:, :3]
    return bool(((greys >= DARKEST_MID_GREY) & (greys <= BRIGHTEST_MID_GREY)).any())


def looks_interpolated(census: Census) -> bool:
    """Whether many boundaries pass through one pixel whose value lies between those on either side."""
    return census.shows_steps and census.step_share > INTERPOLATED_SHARE


def _is_numbered_points(census: Census) -> bool:
    """One pixel for each object, numbered from 1. A scan repeats its levels, or skips some."""
    values = census.values
    counts = census.counts
    if values[0] != 0 or values[-1] != len(values) - 1:
        return False
    background = counts[0]
    objects = counts[1:]
    return bool((objects == 1).all() and background > objects.sum())


def _is_blended_mask(census: Census) -> bool:
    """Areas of a few whole numbers, with fractions between them."""
    if census.values.dtype.kind != "f":
        return False
    whole_counts = np.sort(census.counts[census.values == np.rint(census.values)])
    if not 1 < len(whole_counts) <= MOST_MASK_VALUES:
        return False
    background = whole_counts[-1]
    whole_foreground = whole_counts[:-1].sum()
    return bool(whole_foreground > WHOLE_SHARE * (census.pixels - background))


def _is_mostly_pure_colors(census: Census) -> bool:
    """Whether nearly every pixel that is not black has each channel either off or on."""
    rgb = census.values[:, :3]
    lit = rgb.max(axis=1) > DARK
    pure = ((rgb <= DARK) | (rgb >= BRIGHT)).all(axis=1)
    return bool(census.counts[lit & pure].sum() > PURE_SHARE * census.counts[lit].sum())
