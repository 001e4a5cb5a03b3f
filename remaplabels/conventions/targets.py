"""What a label space computes in torch's own operations, on any device. None of its targets synchronises."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
import torch

from remaplabels import private_api
from remaplabels.conventions.logits import NOT_FINITE, require_class_axis
from remaplabels.dtypes import Array
from remaplabels.errors import LabelDtypeError, LabelError, LabelRangeError, LabelShapeError
from remaplabels.transforms.values import AssertLabelRange

HUGE_PAGES_FROM = 2**22  # NumPy asks for huge pages for an array of this many bytes.
NO_ID = -1  # Looking it up fails.

TableName = Literal["bias", "target", "valid"]


class Targets:
    """Makes each target by a look-up in a table that has a row for each class and a column for each id.

    The table ``bias`` is added to logits before a softmax. ``target`` and ``valid`` are what ``binary`` gives.
    """

    def __init__(self, sets: Array) -> None:
        self.num_ids, self.num_classes = sets.shape
        may_be = torch.from_numpy(np.ascontiguousarray(sets.T))
        is_surely = may_be & (may_be.sum(0) == 1)
        self._tables = {"bias": may_be, "target": is_surely, "valid": is_surely | ~may_be}
        self._copies: dict[tuple[TableName, torch.dtype, torch.device, torch.Stream | None], torch.Tensor] = {}

    def soft(self, ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Make the target that ``LabelSpace.soft_targets`` describes."""
        logits = _plain(logits)
        ids = _plain(ids)
        require_class_axis(logits.shape, self.num_classes)
        if ids.ndim == logits.ndim and ids.shape[1] == 1:
            ids = ids.squeeze(1)
        expected = (logits.shape[0], *logits.shape[2:])
        if ids.shape != expected:
            raise LabelShapeError(
                f"ids of shape {tuple(ids.shape)} do not fit logits of shape {tuple(logits.shape)}\n"
                f"They must be {expected}, with or without a channel axis of length 1."
            )
        if ids.device != logits.device:
            ids = ids.to(logits.device, non_blocking=logits.is_cuda)
        dtype = torch.promote_types(logits.dtype, torch.float32)
        (scores,) = self._look_up(ids, dtype, "bias")
        scores += logits
        return torch.softmax(scores, 1, out=scores)

    def binary(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Make the target and the mask that ``LabelSpace.binary_targets`` describes."""
        ids = _plain(ids)
        if ids.ndim == 0:
            raise LabelShapeError("ids need a batch axis")
        if ids.ndim > 2 and ids.shape[1] == 1:
            ids = ids.squeeze(1)
        target, valid = self._look_up(ids, torch.float32, "target", "valid")
        return target, valid

    def _look_up(self, ids: torch.Tensor, dtype: torch.dtype, *names: TableName) -> list[torch.Tensor]:
        """From each of the named tables, take the column of each pixel's id, as (batch, classes, ...)."""
        batch, *spatial_shape = ids.shape
        shape = batch, self.num_classes, *spatial_shape
        index = _as_index(ids).reshape(batch, 1, math.prod(spatial_shape)).expand(-1, self.num_classes, -1)
        results = []
        for name in names:
            table = self._table(name, dtype, ids.device).expand(batch, -1, -1)
            try:
                result = torch.gather(table, 2, index, out=_room_for(index, dtype))
            except (RuntimeError, IndexError):
                if ids.is_cpu:
                    self._raise_for_bad_ids(ids)
                raise
            results.append(result.view(shape))
        return results

    def _table(self, name: TableName, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
        """Give a table on a device. Each stream queues its own copy, so that not even a first call waits."""
        stream = None
        if device.type == "cuda":
            stream = torch.cuda.current_stream(device)
        key = name, dtype, device, stream
        if key not in self._copies:
            table = self._tables[name].to(dtype)
            if name == "bias":
                table = table.log()  # This is 0 in the set, and minus infinity outside it.
            self._copies[key] = table.to(device, non_blocking=stream is not None)
        return self._copies[key]

    def _raise_for_bad_ids(self, ids: torch.Tensor) -> None:
        """Raise the error that names the value, if the ids are why a look-up failed."""
        try:
            AssertLabelRange(self.num_ids, tolerance=0).apply(ids)
        except LabelRangeError as error:
            headline = str(error).partition("\n")[0]
            raise LabelRangeError(
                f"{headline}\n  Those are the ids of this space. Make them with space.encode(), not to_train(), "
                "and pad with space.unknown_id."
            ) from None


def least_probable_in_torch(logits: torch.Tensor, sets: Array, results: Array) -> torch.Tensor:
    """For each pixel, give the result for the row of ``sets`` whose classes have the least softmax probability."""
    logits = _plain(logits)
    dtype = torch.promote_types(logits.dtype, torch.float32)
    members = torch.from_numpy(sets).to(logits.device, dtype)
    with torch.autocast(logits.device.type, enabled=False):
        totals = torch.tensordot(torch.softmax(logits, 1, dtype=dtype), members, dims=([1], [1]))
    least, rows = totals.min(dim=-1)
    if least.isnan().any():
        raise LabelError(NOT_FINITE)
    return torch.from_numpy(results).to(logits.device)[rows]


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    """Detach a tensor, and unwrap a MetaTensor or a Mask, whose hooks would run on every operation."""
    if type(tensor) is torch.Tensor:
        if tensor.requires_grad:
            return tensor.detach()
        return tensor
    if not isinstance(tensor, torch.Tensor):
        raise LabelDtypeError(f"targets are made from tensors, not {type(tensor).__name__}: use torch.as_tensor")
    with private_api.without_subclass_hooks():
        return tensor.detach().as_subclass(torch.Tensor)


def _as_index(ids: torch.Tensor) -> torch.Tensor:
    """Cast ids to int64.

    A fraction, as interpolation makes, becomes an index that no table has. The look-up then fails, and nothing has to
    search for fractions, which would synchronise.
    """
    if not ids.is_floating_point():
        return ids.long()
    return torch.where(ids == ids.round(), ids, NO_ID).long()


def _room_for(index: torch.Tensor, dtype: torch.dtype) -> torch.Tensor | None:
    """Allocate a large result on the CPU with NumPy, or give None to leave it to torch.

    Faulting in its pages takes longer than filling them, unless they are the huge pages that NumPy asks for.
    """
    size = index.numel() * dtype.itemsize
    if size < HUGE_PAGES_FROM or not index.is_cpu:
        return None
    return torch.from_numpy(np.empty(size, np.uint8)).view(dtype).view(index.shape)
