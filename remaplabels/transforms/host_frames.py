"""What a host's ``Compose`` knows and does not pass to its steps, which only its own frame can tell."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from remaplabels.engine.axes import Channels

MONAI = "monai.transforms.transform"
CHANNEL_FIRST_HOSTS = frozenset({MONAI, "torchio.transforms.augmentation.composition"})
HOST_DEPTH = 2  # frames up: past the function here, and the step's ``__call__``


def host_channels() -> Channels:
    """For a step's ``__call__``: where its caller keeps channels. A bare array in MONAI or TorchIO does not say."""
    return "first" if sys._getframe(HOST_DEPTH).f_globals.get("__name__") in CHANNEL_FIRST_HOSTS else None


def lazy_overrides() -> Mapping[Any, Any]:
    """For a step's ``__call__``: the ``overrides`` with which a MONAI ``Compose`` will resample, if one called it."""
    frame = sys._getframe(HOST_DEPTH)
    if frame.f_globals.get("__name__") != MONAI:
        return {}
    return frame.f_locals.get("overrides") or {}
