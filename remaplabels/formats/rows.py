"""Cutting a stream of rows at other heights than those that it comes in."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from remaplabels.dtypes import Array


class Rows:
    def __init__(self, bands: Iterable[Array]) -> None:
        self._bands = iter(bands)
        self._left: Array = np.empty(0)

    def take(self, count: int) -> Array:
        """The next ``count`` rows."""
        parts = []
        while count:
            if not len(self._left):
                self._left = next(self._bands)
            parts.append(self._left[:count])
            self._left = self._left[count:]
            count -= len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def finish(self) -> None:
        """Let the source reach its end, where it verifies its checksum."""
        for _ in self._bands:
            pass
