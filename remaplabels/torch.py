"""The module that runs a chain on batches, on their own device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from remaplabels import containers, samples
from remaplabels.transforms.compose import as_chain
from remaplabels.transforms.keyed import OnKeys, Step


class LabelModule(torch.nn.Module):
    """Run a chain on a batch of labels. It has no parameters or buffers, so a checkpoint is the same without it.

    Of three or more axes, the first is the batch: it is never taken for channels, and new channels go second.

    >>> from remaplabels import OneHotLabels
    >>> LabelModule(OneHotLabels(5))(torch.zeros(3, 1, 8, 8)).shape
    torch.Size([3, 5, 8, 8])

    Args:
        transform: A transform, a chain or a list of steps. For batches that are dicts, an ``OnKeys``.
    """

    def __init__(self, transform: Step | Sequence[Step] | OnKeys) -> None:
        super().__init__()
        self.transform = transform if isinstance(transform, OnKeys) else as_chain(transform)

    def forward(self, batch: Any) -> Any:
        """Transform a tensor, the fields that ``OnKeys`` names, or each torchvision ``Mask`` in a sample."""
        if isinstance(self.transform, OnKeys) or samples.is_label(batch):
            return self._run(batch)
        return samples.map_masks(self._run, batch)

    def _run(self, batch: Any) -> Any:
        return self.transform.apply(batch, channels="batch")

    def extra_repr(self) -> str:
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
