"""What a host's ``Compose`` knows and does not pass to its steps, which only its own frame can tell.

Each function here must be called directly from a step's ``__call__``, as it counts frames from there.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any

from remaplabels.engine.axes import Channels

# The modules from which each host calls a step.
MONAI = "monai.transforms.transform"
TORCHIO = "torchio.transforms.augmentation.composition"
CHANNEL_FIRST_HOSTS = frozenset({MONAI, TORCHIO})

HOST_DEPTH = 2  # frames up: past the function here, and the step's ``__call__``


def host_channels() -> Channels:
    """Where the step's caller keeps channels. A bare array in MONAI or TorchIO does not say so itself."""
    caller = sys._getframe(HOST_DEPTH).f_globals.get("__name__")
    if caller in CHANNEL_FIRST_HOSTS:
        return "first"
    return None


def lazy_overrides() -> Mapping[Hashable, Any]:
    """The ``overrides`` with which a MONAI ``Compose`` will resample, if one called the step."""
    frame = sys._getframe(HOST_DEPTH)
    if frame.f_globals.get("__name__") != MONAI:
        return {}
    overrides: Mapping[Hashable, Any] | None = frame.f_locals.get("overrides")
    if overrides is None:
        return {}
    return overrides
