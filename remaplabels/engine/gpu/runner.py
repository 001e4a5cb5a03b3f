"""Choosing between the Triton kernel and torch's operations. Neither synchronises."""

from __future__ import annotations

import importlib.util
import warnings
import weakref

import torch

from remaplabels.dtypes import as_dtype
from remaplabels.engine.axes import Channels
from remaplabels.engine.gpu import torch_operations
from remaplabels.engine.gpu.tables import Tables
from remaplabels.engine.passes import Fused, Pass
from remaplabels.engine.plan import Plan

OLDEST_TRITON = (3, 3)
OLDEST_CARD = (8, 0)  # the compute capability that Triton supports; on an older one its compiler may end the process

_triton_runs_on: dict[torch.device, bool] = {}
_device_passes: weakref.WeakKeyDictionary[Pass, DevicePass] = weakref.WeakKeyDictionary()


def run_on_device(fused: Fused, tensor: torch.Tensor, channels: Channels, name: str | None) -> torch.Tensor:
    """Run every pass, and synchronise once to ask whether any rejected a pixel. If so, the CPU says why."""
    result, flags = tensor, []
    for one in fused.passes(as_dtype(tensor.dtype), tuple(tensor.shape), channels, name):
        if one not in _device_passes:
            _device_passes[one] = DevicePass(one.plan)
        result, flag = _device_passes[one](result)
        if flag is not None:
            flags.append(flag)
    if not flags or tensor.is_meta:
        return result
    rejected = flags[0] if len(flags) == 1 else torch.stack([flag.bool() for flag in flags]).any()
    if rejected.item():
        return torch.from_numpy(fused.run(tensor.cpu().numpy(), channels, name)).to(tensor.device)
    return result


class DevicePass:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.can_fail = plan.can_fail
        self._tables = Tables.of(plan)
        self._copies: dict[tuple[torch.device, torch.Stream | None], Tables] = {}

    def __call__(self, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The result and, if a pixel can be rejected, a flag on the device that says whether one was."""
        plan = self.plan
        shape = plan.shape_for(tensor.shape)
        if not plan.writes and not self.can_fail:
            return tensor.reshape(shape), None
        if not tensor.numel():
            return tensor.new_empty(shape, dtype=getattr(torch, plan.dtype.name)), None
        tables = self._tables_on(tensor.device)
        out, flag = self._try_triton(tables, tensor) or torch_operations.run(plan, tables, tensor)
        if not plan.writes:
            out = tensor
        return out.reshape(shape), flag if self.can_fail else None

    def _tables_on(self, device: torch.device) -> Tables:
        """A copy for each stream. Another's might not have arrived yet, or be freed while this stream reads it."""
        stream = torch.cuda.current_stream(device) if device.type == "cuda" else None
        if (device, stream) not in self._copies:
            self._copies[device, stream] = self._tables.to(device)
        return self._copies[device, stream]

    def _try_triton(self, tables: Tables, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor] | None:
        """Only a launch shows whether Triton has all that it needs, such as a C compiler and Python's headers."""
        device = tensor.device
        try:
            if device not in _triton_runs_on:
                _triton_runs_on[device] = triton_supports(device)
            if not _triton_runs_on[device]:
                return None
            from remaplabels.engine.gpu import triton_kernel

            return triton_kernel.run(self.plan, tables, tensor, self.can_fail)
        except torch.cuda.OutOfMemoryError:
            raise
        except Exception as error:
            _triton_runs_on[device] = False
            message = f"Triton cannot run on {device}, so remaplabels uses torch's operations there: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            return None


def triton_supports(device: torch.device) -> bool:
    if device.type != "cuda" or importlib.util.find_spec("triton") is None:
        return False
    import triton

    version = tuple(int(part) for part in triton.__version__.split(".")[:2])
    return bool(version >= OLDEST_TRITON and torch.cuda.get_device_capability(device) >= OLDEST_CARD)
