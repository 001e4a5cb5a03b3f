"""The module that runs a chain on batches, on their own device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import torch

from remaplabels import containers, samples
from remaplabels.samples import AnySample
from remaplabels.transforms.compose import Compose, as_chain
from remaplabels.transforms.keyed import OnKeys
from remaplabels.transforms.running import Step

__all__ = ["LabelModule"]

Batch = TypeVar("Batch")


class LabelModule(torch.nn.Module):
    """Run a chain on a batch of labels. It has no parameters or buffers, so a checkpoint is the same without it.

    Of three or more axes, the first is the batch: it is never taken for channels, and new channels go second.

    >>> import torch
    >>> import remaplabels as rl
    >>> from remaplabels.torch import LabelModule
    >>> LabelModule(rl.OneHotLabels(5))(torch.zeros(3, 1, 8, 8)).shape
    torch.Size([3, 5, 8, 8])

    Args:
        transform: A transform, a chain or a list of steps. For batches that are dicts, an ``OnKeys``.

    Raises:
        TypeError: If a step cannot be called. Also when the module is put into Kornia's ``AugmentationSequential``,
            which would give it the image.
    """

    def __init__(self, transform: Step | Sequence[Step] | OnKeys) -> None:
        super().__init__()
        self.transform: Compose | OnKeys
        if isinstance(transform, OnKeys):
            self.transform = transform
        else:
            self.transform = as_chain(transform)

    def forward(self, batch: Batch) -> Batch:
        """Transform a tensor, the fields that ``OnKeys`` names, or each torchvision ``Mask`` in a sample.

        >>> import torch
        >>> import remaplabels as rl
        >>> module = LabelModule(rl.OnKeys("mask", rl.RemapLabels({4: 3})))
        >>> module({"mask": torch.tensor([[[0, 4]]])})
        {'mask': tensor([[[0, 3]]])}

        Args:
            batch: The labels, or a sample that holds them. It is never changed.

        Returns:
            The new labels on the same device, or a copy of the sample that holds them.

        Raises:
            LabelError: If the chain rejects a label.
            TypeError: If nothing in a sample is marked as a label.
        """
        result: Batch
        if isinstance(self.transform, OnKeys) or samples.is_label(batch):
            result = self._run(batch)
        else:
            result = samples.map_masks(self._run, batch)
        return result

    def _run(self, batch: AnySample) -> AnySample:
        return self.transform.apply(batch, channels="batch")

    def extra_repr(self) -> str:
        """What torch prints between the module's brackets.

        :meta private:
        """
        return repr(self.transform)


def _refuse_in_kornia(parent: torch.nn.Module, name: str, child: torch.nn.Module | None) -> None:
    """Kornia tells a module nothing of where it is, so the mistake can be seen only when the container is built."""
    if child is None or not containers.is_a(parent, "kornia.augmentation", "AugmentationSequential"):
        return
    if any(isinstance(module, LabelModule) for module in child.modules()):
        raise TypeError(
            "AugmentationSequential gives a plain module the image, and never the mask. Put LabelModule after it: "
            'torch.nn.Sequential(augmentations, LabelModule(remaplabels.OnKeys("mask", chain)))'
        )


torch.nn.modules.module.register_module_module_registration_hook(_refuse_in_kornia)
