"""The colour of each value on a page, and the key that tells a picture's colours."""

from __future__ import annotations

import colorsys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from remaplabels.catalog.legend import BLACK
from remaplabels.dtypes import Array
from remaplabels.reporting.subject import Color, Declared, KeyEntry
from remaplabels.text import listed

MOST_VALUES = 64  # A mask with more values is drawn as a photo is.
MOST_BAD_VALUES = 4  # A key lists this many.
LEAST_RANGE = 1e-9  # This stands in for the range of a picture of one value, which cannot be divided by.

RED = (255, 0, 0)
# These show both alone and over a photo. None is red or yellow, which mark faults.
FIRST_COLORS = [
    (0, 160, 255),  # sky blue
    (60, 200, 60),  # green
    (200, 90, 230),  # orchid
    (240, 160, 50),  # orange
    (120, 240, 230),  # turquoise
    (80, 70, 220),  # indigo
    (255, 190, 215),  # pink
    (0, 125, 115),  # teal
    (140, 100, 60),  # brown
    (200, 200, 200),  # grey
]
# Further colours are spread over the hues from green to violet, in a few shades.
FIRST_HUE = 0.25
HUE_RANGE = 0.6
GOLDEN_RATIO = 0.618034  # Steps of this size keep each hue far from those just before it.
LIGHTNESSES = (0.3, 0.55, 0.8)
SATURATION = 0.7


class Colored(NamedTuple):
    """A mask in colour."""

    pixels: Array  # RGB in bytes
    color_key: list[KeyEntry]


class Coloring:
    """The colours of one page. A value is given the next free colour when it is first drawn, and keeps it."""

    def __init__(self, declared: Declared) -> None:
        self._declared = declared
        self._colors: dict[str, Color] = {}  # by the value as it is written, so that 1 and 1.0 are one

    @property
    def expects_colors(self) -> bool:
        convention = self._declared.convention
        return convention is not None and convention.has_colors

    @property
    def reads_palettes_as_colors(self) -> bool:
        convention = self._declared.convention
        return convention is not None and convention.stored == "rgb"

    def color_of(self, value: np.generic) -> Color:
        if value == 0:
            return BLACK
        return self._colors.setdefault(_written(value), _nth_color(len(self._colors)))

    def entry_of(self, value: np.generic, own_names: Mapping[int, str]) -> KeyEntry:
        """The line of a key for one value. ``own_names`` are those that its file gives."""
        return KeyEntry(self.color_of(value), _written(value), self._name_of(value.item(), own_names))

    def color(self, mask: Array, is_bad: Array, own_names: Mapping[int, str]) -> Colored:
        """Colour a mask. Its bad pixels are left for the caller to mark, and are not in the key."""
        if mask.ndim == 2:
            return self._by_value(mask, is_bad, own_names)
        has_no_colors = mask.shape[2] < 3 or (mask[..., :3] == mask[..., :1]).all()
        is_rgb = mask.shape[2] >= 3 and mask.dtype == np.uint8
        if is_rgb and (self.expects_colors or not has_no_colors):
            return self._in_own_colors(mask[..., :3], is_bad)
        if has_no_colors:
            return self._by_value(mask[..., 0], is_bad, own_names)
        return _without_classes(mask)

    def _by_value(self, mask: Array, is_bad: Array, own_names: Mapping[int, str]) -> Colored:
        values, places = np.unique(mask[~is_bad], return_inverse=True)
        if len(values) > MOST_VALUES:
            return _without_classes(mask)
        colors = np.array([self.color_of(value) for value in values], np.uint8).reshape(-1, 3)
        pixels = np.zeros((*mask.shape, 3), np.uint8)
        pixels[~is_bad] = colors[places]
        return Colored(pixels, [self.entry_of(value, own_names) for value in values])

    def _in_own_colors(self, mask: Array, is_bad: Array) -> Colored:
        colors = np.unique(mask[~is_bad], axis=0)
        if len(colors) > MOST_VALUES:
            return _without_classes(mask)
        color_key = []
        for row in colors:
            color = tuple(row.tolist())
            color_key.append(KeyEntry(color, _written(row), self._name_of_color(color)))
        return Colored(mask.copy(), color_key)

    def _name_of(self, value: int, own_names: Mapping[int, str]) -> str:
        convention = self._declared.convention
        if convention is not None and value in convention.by_value:
            return convention.by_value[value].name
        if value == self._declared.ignore_value:
            return "ignored"
        return own_names.get(value, "")

    def _name_of_color(self, color: Color) -> str:
        convention = self._declared.convention
        if convention is None or not convention.has_colors:
            return ""
        return next((label.name for label in convention.labels if label.color == color), "")


def entry_of_bad(pixels: Array) -> KeyEntry:
    """The line of a key for the bad pixels, which are given in a row."""
    values = [_written(value) for value in np.unique(pixels, axis=0)]
    return KeyEntry(RED, listed(list(dict.fromkeys(values)), MOST_BAD_VALUES), "bad", is_marked=True)


def as_photo(plane: Array) -> Array:
    """Stretch the pixels to RGB in bytes."""
    channels = np.atleast_3d(np.nan_to_num(plane.astype(np.float64), posinf=0, neginf=0))
    if channels.shape[2] >= 3:
        rgb = channels[..., :3]
    else:
        rgb = channels[..., [0, 0, 0]]
    stretched = (rgb - rgb.min()) / max(np.ptp(rgb), LEAST_RANGE)
    return np.asarray(stretched * 255, np.uint8)


def _without_classes(mask: Array) -> Colored:
    return Colored(as_photo(mask), [KeyEntry(None, "", "drawn as a photo, with no colour for each value")])


def _nth_color(number: int) -> Color:
    if number < len(FIRST_COLORS):
        return FIRST_COLORS[number]
    hue = FIRST_HUE + HUE_RANGE * (number * GOLDEN_RATIO % 1)
    lightness = LIGHTNESSES[number % len(LIGHTNESSES)]
    return tuple(round(255 * share) for share in colorsys.hls_to_rgb(hue, lightness, SATURATION))


def _written(value: Array | np.generic) -> str:
    """A pixel's number or colour, as a key gives it."""
    if isinstance(value, np.ndarray):
        return f"({', '.join(map(_written, value))})"
    if isinstance(value, np.floating) and not float(value).is_integer():
        return str(value)
    return str(int(value.item()))
