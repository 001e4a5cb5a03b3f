"""A label file as a chain must see it."""

from __future__ import annotations

from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.pixel_view import PixelView


class View(PixelView):
    """The view for those who also ask about the file's names, place or header."""

    file: LabelFile
