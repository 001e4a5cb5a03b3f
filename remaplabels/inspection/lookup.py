"""What a chain makes of each value of a census."""

from __future__ import annotations

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census
from remaplabels.explain.faults import Fault, snapped, trace
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose


class Lookup:
    """A chain of one pass for flat pixels, and its twin for pixels with their channels last."""

    def __init__(self, plain: Compose, with_channels: Compose) -> None:
        self.plain = plain
        self.with_channels = with_channels

    @classmethod
    def of_one_channel(cls, chain: Compose, squeeze: SqueezeLabelChannel | None = None) -> Lookup:
        """Equal channels are read as one."""
        return cls(chain, Compose([squeeze or SqueezeLabelChannel(-1), chain]))

    def chain(self, channels: bool) -> Compose:
        return self.with_channels if channels else self.plain

    def follow(self, census: Census, dims: int) -> Fault | Array:
        """A result for each of the census's values, with colours packed, or the first fault."""
        values = census.values
        first, *rest = self.chain(values.ndim == 2).parts(values.dtype, (2, *values.shape[1:]))
        if first.snaps:
            first = snapped(first, values)
        return trace([first, *rest], census, dims)
