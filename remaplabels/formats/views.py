"""A label file as a chain must see it."""

from __future__ import annotations

from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.pixel_view import PixelView


class View(PixelView):
    """A ``PixelView`` whose ``file`` is known to be a whole ``LabelFile``, with its names, place and header.

    ``PixelView`` cannot say so itself, because ``LabelFile`` imports it.
    """

    file: LabelFile
