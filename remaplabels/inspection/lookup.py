"""What a chain makes of each value of a census."""

from __future__ import annotations

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.explain.faults import FLAT_SHAPE, Fault, trace
from remaplabels.explain.snapping import snapped
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose


class Lookup:
    """A chain of one pass for flat pixels, and its twin for pixels with their channels last."""

    def __init__(self, plain: Compose, with_channels: Compose) -> None:
        self.plain = plain
        self.with_channels = with_channels

    @classmethod
    def of_one_channel(cls, chain: Compose, squeeze: LabelTransform | None = None) -> Lookup:
        """From a chain for one channel. ``squeeze`` makes one of several, and by default requires them to be equal."""
        if squeeze is None:
            squeeze = SqueezeLabelChannel(axis=-1)
        return cls(chain, Compose([squeeze, chain]))

    def chain(self, channels: bool) -> Compose:
        """The chain for pixels that have channels, or that have none."""
        if channels:
            return self.with_channels
        return self.plain

    def follow(self, census: Census, dims: int) -> Fault | Array:
        """A result for each of the census's values, with colours packed, or the first fault."""
        values = census.values
        chain = self.chain(channels=values.ndim == 2)
        first, *rest = chain.parts(values.dtype, FLAT_SHAPE + values.shape[1:])
        if first.snaps:
            first = snapped(first, values)
        return trace([first, *rest], census, dims)
