"""Running steps on a tensor, on its own device."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import numpy as np

from remaplabels import containers, private_api
from remaplabels.dtypes import BFLOAT16_LIMIT, FLOAT32
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import Fused
from remaplabels.errors import LabelDtypeError, placed

if TYPE_CHECKING:
    import torch


def run_on_tensor(fused: Fused, tensor: torch.Tensor, channels: Channels, name: str | None) -> torch.Tensor:
    torch = sys.modules["torch"]
    pixels = containers.unwrap_tensor(tensor)
    with private_api.without_subclass_hooks():
        if tensor.dtype == torch.bfloat16:
            _refuse_rounded(fused, torch.as_tensor(pixels), channels, name)
    if type(pixels) is np.ndarray:
        return containers.rewrap_tensor(fused.run(pixels, channels, name), tensor)
    from remaplabels.engine.gpu.runner import run_on_device

    return containers.rewrap_tensor(run_on_device(fused, pixels, channels, name), tensor)


def _refuse_rounded(fused: Fused, values: torch.Tensor, channels: Channels, name: str | None) -> None:
    """Raise for values so large that bfloat16 may have rounded them. A plan sees float32, and would trust them."""
    first_pass = fused.passes(FLOAT32, tuple(values.shape), channels, name)[0]
    are_scores = first_pass.plan.threshold is not None
    if are_scores or values.is_meta:  # a tensor on the meta device has no values
        return
    rounded = (values.abs() >= BFLOAT16_LIMIT) & values.isfinite()
    if not rounded.any():
        return
    from remaplabels.explain import causes, options
    from remaplabels.explain.faults import unit_for
    from remaplabels.text import counted

    position = tuple(rounded.nonzero()[0].tolist())
    count = counted(int((values == values[position]).sum()), unit_for(values.shape))
    cause = causes.Rounded("bfloat16", BFLOAT16_LIMIT)
    headline = f"value {int(values[position])} {cause.verdict} ({count}, first at {position})"
    error = LabelDtypeError(f"{headline}\n{cause.advice(options.IN_A_TRANSFORM)}")
    raise placed(error, name, first_pass.parts[0].caption)
