"""The Pascal VOC palette, which most annotation tools use, and what is left of it when it is read the wrong way."""

from __future__ import annotations

import functools
import math

VOC_CLASSES, VOID = 21, 255
LUMA = 0.299, 0.587, 0.114


def voc_color(index: int) -> tuple[int, int, int]:
    """The bits of the index are dealt to red, green and blue in turn, from the top bit of each down.

    >>> voc_color(1), voc_color(15), voc_color(255)
    ((128, 0, 0), (192, 128, 128), (224, 224, 192))
    """
    channels = [0, 0, 0]
    for bit in range(8):
        if index >> bit & 1:
            channels[bit % 3] |= 128 >> bit // 3
    red, green, blue = channels
    return red, green, blue


@functools.cache
def voc_greys() -> frozenset[int]:
    """Pillow rounds a colour's brightness, and OpenCV rounds it down."""
    greys = set()
    for index in (*range(VOC_CLASSES), VOID):
        brightness = sum(weight * part for weight, part in zip(LUMA, voc_color(index), strict=True))
        greys |= {math.floor(brightness), round(brightness)}
    return frozenset(greys)


@functools.cache
def voc_channel_levels() -> frozenset[int]:
    return frozenset(part for index in (*range(VOC_CLASSES), VOID) for part in voc_color(index))
