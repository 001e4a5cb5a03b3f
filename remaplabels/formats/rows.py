"""Cutting a stream of rows at other heights than those that it comes in."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from remaplabels.dtypes import Array


class Rows:
    """Hands out the rows of successive bands, any number at a time."""

    def __init__(self, bands: Iterable[Array]) -> None:
        self._bands = iter(bands)
        self._rest_of_band: Array = np.empty(0)

    def take(self, count: int) -> Array:
        """The next ``count`` rows."""
        parts = []
        while count:
            if len(self._rest_of_band) == 0:
                self._rest_of_band = next(self._bands)
            parts.append(self._rest_of_band[:count])
            self._rest_of_band = self._rest_of_band[count:]
            count -= len(parts[-1])
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)

    def finish(self) -> None:
        """Let the source reach its end, where it verifies its checksum."""
        for _ in self._bands:
            pass
