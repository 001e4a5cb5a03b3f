"""TIFF, with GeoTIFF, ImageJ's stacks and OME-TIFF, streamed a band of rows at a time through tifffile."""

from remaplabels.formats.tiff.reader import contents, read
from remaplabels.formats.tiff.writer import write

__all__ = ["contents", "read", "write"]
