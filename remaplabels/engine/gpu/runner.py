"""Running passes on a tensor: with the Triton kernel where it can run, and otherwise with torch's operations."""

from __future__ import annotations

import importlib.util
import warnings
import weakref

import torch

from remaplabels.dtypes import as_dtype
from remaplabels.engine.axes import Channels
from remaplabels.engine.gpu import torch_operations
from remaplabels.engine.gpu.tables import DeviceTables
from remaplabels.engine.passes import Fused, Pass
from remaplabels.engine.plan import Plan

OLDEST_TRITON = (3, 3)
OLDEST_CARD = (8, 0)  # the compute capability that Triton supports; on an older one its compiler may end the process

_triton_runs_on: dict[torch.device, bool] = {}
_device_passes: weakref.WeakKeyDictionary[Pass, DevicePass] = weakref.WeakKeyDictionary()


def run_on_device(fused: Fused, tensor: torch.Tensor, channels: Channels, name: str | None) -> torch.Tensor:
    """Run every pass, and synchronise at most once, to ask whether any of them rejected a pixel.

    If one did, the steps run again on the CPU, which raises the error, or snaps colours to the nearest.
    """
    result = tensor
    rejection_flags = []
    for this_pass in fused.passes(as_dtype(tensor.dtype), tuple(tensor.shape), channels, name):
        if this_pass not in _device_passes:
            _device_passes[this_pass] = DevicePass(this_pass.plan)
        result, rejection_flag = _device_passes[this_pass](result)
        if rejection_flag is not None:
            rejection_flags.append(rejection_flag)
    if not rejection_flags or tensor.is_meta:  # a meta tensor has no values to reject
        return result

    if len(rejection_flags) == 1:
        any_rejected = rejection_flags[0]
    else:
        any_rejected = torch.stack([flag.bool() for flag in rejection_flags]).any()
    if any_rejected.item():
        return torch.from_numpy(fused.run(tensor.cpu().numpy(), channels, name)).to(tensor.device)
    return result


class DevicePass:
    """Runs one plan on tensors, without ever waiting for their device."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.can_reject = plan.can_reject
        self._tables_on_cpu = DeviceTables.of(plan)
        self._table_copies: dict[tuple[torch.device, torch.Stream | None], DeviceTables] = {}

    def __call__(self, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The result and, if a pixel can be rejected, a flag on the device that says whether one was."""
        plan = self.plan
        output_shape = plan.shape_for(tensor.shape)
        if not plan.writes_output and not self.can_reject:
            return tensor.reshape(output_shape), None
        if not tensor.numel():
            return tensor.new_empty(output_shape, dtype=getattr(torch, plan.dtype.name)), None

        tables = self._tables_on(tensor.device)
        outcome = self._try_triton(tables, tensor)
        if outcome is None:
            outcome = torch_operations.run(plan, tables, tensor)
        output, rejection_flag = outcome
        if not plan.writes_output:
            output = tensor
        if not self.can_reject:
            rejection_flag = None
        return output.reshape(output_shape), rejection_flag

    def _tables_on(self, device: torch.device) -> DeviceTables:
        """Each stream has its own copy. Another's might not have arrived yet, or be freed while this one reads it."""
        stream = None
        if device.type == "cuda":
            stream = torch.cuda.current_stream(device)
        if (device, stream) not in self._table_copies:
            self._table_copies[device, stream] = self._tables_on_cpu.to(device)
        return self._table_copies[device, stream]

    def _try_triton(self, tables: DeviceTables, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor] | None:
        """The Triton kernel's result and flag, or None if it cannot run on the tensor's device.

        Only a launch shows whether Triton has all that it needs, such as a C compiler and Python's headers.
        """
        device = tensor.device
        try:
            if device not in _triton_runs_on:
                _triton_runs_on[device] = triton_supports(device)
            if not _triton_runs_on[device]:
                return None
            from remaplabels.engine.gpu import triton_kernel

            return triton_kernel.run(self.plan, tables, tensor, self.can_reject)
        except torch.cuda.OutOfMemoryError:  # which is no fault of Triton's
            raise
        except Exception as error:
            _triton_runs_on[device] = False
            message = f"Triton cannot run on {device}, so remaplabels uses torch's operations there: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            return None


def triton_supports(device: torch.device) -> bool:
    """Whether Triton is installed, and both it and the device are new enough."""
    if device.type != "cuda" or importlib.util.find_spec("triton") is None:
        return False
    import triton

    version = tuple(int(part) for part in triton.__version__.split(".")[:2])
    return bool(version >= OLDEST_TRITON and torch.cuda.get_device_capability(device) >= OLDEST_CARD)
