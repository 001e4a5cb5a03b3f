"""The Pascal VOC palette, which most annotation tools use, and what is left of it when it is read the wrong way."""

from __future__ import annotations

import functools
import math

from remaplabels.engine.plan import Color

VOC_CLASSES = 21
VOID = 255  # the index of the borders around objects
USED_INDICES = (*range(VOC_CLASSES), VOID)
LUMA = 0.299, 0.587, 0.114  # how much red, green and blue each add to a colour's brightness


def voc_color(index: int) -> Color:
    """The bits of the index are dealt to red, green and blue in turn, from the top bit of each down.

    >>> voc_color(1), voc_color(15), voc_color(255)
    ((128, 0, 0), (192, 128, 128), (224, 224, 192))
    """
    channels = [0, 0, 0]
    for bit in range(8):
        if (index >> bit) & 1:
            turn, channel = divmod(bit, 3)
            channels[channel] |= 128 >> turn
    red, green, blue = channels
    return red, green, blue


@functools.cache
def voc_greys() -> frozenset[int]:
    """What the colours become when they are read as grey. Pillow rounds the brightness, and OpenCV rounds it down."""
    greys = set()
    for index in USED_INDICES:
        brightness = sum(weight * part for weight, part in zip(LUMA, voc_color(index), strict=True))
        greys |= {math.floor(brightness), round(brightness)}
    return frozenset(greys)


@functools.cache
def voc_channel_levels() -> frozenset[int]:
    """The values that a single channel of the colours can hold."""
    levels: set[int] = set()
    for index in USED_INDICES:
        levels.update(voc_color(index))
    return frozenset(levels)
