"""Running a chain on some fields of a dict."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from remaplabels import containers, samples
from remaplabels.containers import AnyLabel
from remaplabels.engine.axes import Channels
from remaplabels.samples import Fields
from remaplabels.transforms.compose import Compose, as_chain
from remaplabels.transforms.running import Step

SameMapping = TypeVar("SameMapping", bound=Fields)
# What a user may give as a chain: one step, a list of steps, or a dict of those from which a sample's field picks.
Chains: TypeAlias = Step | Sequence[Step] | Mapping[Any, Step | Sequence[Step]]


def as_chains(transform: Chains, by: Hashable | None) -> Compose | dict[Hashable, Compose]:
    """One chain or, with ``by``, one for each value of that field."""
    samples.check_choices(transform, by)
    if isinstance(transform, Mapping):
        return {name: as_chain(steps) for name, steps in transform.items()}
    return as_chain(transform)


def chain_for(chains: Compose | dict[Hashable, Compose], sample: Fields, by: Hashable | None) -> Compose:
    """The chain that this sample is given."""
    if isinstance(chains, dict):
        return samples.chosen(chains, sample, by)
    return chains


def by_argument(by: Hashable | None) -> str:
    """The end of a ``repr``'s arguments, which shows ``by`` only if it was given."""
    if by is None:
        return ""
    return f", by={by!r}"


class OnKeys:
    """Run a chain on the labels of a plain dict, as torchgeo and Hugging Face give, and return a new dict.

    >>> import remaplabels as rl
    >>> rl.OnKeys("mask", rl.RemapLabels({4: 3}))({"id": 4, "mask": 4})
    {'id': 4, 'mask': 3}

    With ``by``, each sample picks its own chain:

    >>> chains = {"old": rl.RemapLabels({4: 3}), "new": rl.AssertLabelRange(4)}
    >>> rl.OnKeys("mask", chains, by="edition")({"edition": "old", "mask": 4})
    {'edition': 'old', 'mask': 3}

    Args:
        keys: The key of the label, or several. A list of pictures or arrays under a key is taken one at a time.
        transform: A transform, a chain or a list of steps. With ``by``, a dict of those.
        allow_missing_keys: Whether to pass over a key that a sample lacks, as when predicting.
        by: The field of each sample whose value picks its chain from the dict, such as ``"dataset"``.

    Raises:
        ValueError: If ``keys`` is empty.
        TypeError: If only one of ``by`` and a dict of chains is given. In a call, if the sample is not a mapping, or
            a key holds something that is not a label.
        KeyError: In a call, if the sample lacks one of ``keys``.
        ConventionError: In a call, if the sample's field ``by`` is missing or names no chain.
        LabelError: In a call, if the chain rejects a label. The message names its file or its key.
    """

    def __init__(
        self,
        keys: Hashable | Sequence[Hashable],
        transform: Chains,
        allow_missing_keys: bool = False,
        *,
        by: Hashable | None = None,
    ) -> None:
        if isinstance(keys, list | tuple | set):
            self.keys = tuple(dict.fromkeys(keys))  # each once, in the order given
        else:
            self.keys = (keys,)
        if not self.keys:
            raise ValueError('give the key of at least one label, as in OnKeys("mask", chain)')
        self.transform = as_chains(transform, by)
        self.allow_missing_keys = allow_missing_keys
        self.by = by

    def __call__(self, sample: SameMapping) -> SameMapping:
        """Transform the labels of one sample, or of a batch.

        Args:
            sample: A dict, or another mapping. It is never changed.

        Returns:
            A shallow copy with the new labels, in which a picture has become an array. A subclass of ``dict`` or
            ``UserDict`` and an xarray ``Dataset`` keep their class, and any other mapping becomes a dict.
        """
        return self.apply(sample)

    def apply(
        self, sample: SameMapping, *, channels: Literal["first", "bands", "last", "batch", "none"] | None = None
    ) -> SameMapping:
        """Transform the labels of one sample, saying where they keep their channels.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> batch = {"mask": np.zeros((5, 8, 8), np.uint8)}
        >>> rl.OnKeys("mask", rl.OneHotLabels(2)).apply(batch, channels="batch")["mask"].shape
        (5, 2, 8, 8)

        Args:
            sample: A dict, or another mapping. It is never changed.
            channels: Where each label keeps its channels, as in ``LabelTransform.apply``. It does not reach the
                labels of a list, whose shapes decide.

        Returns:
            A shallow copy with the new labels, as a call gives.

        Raises:
            LabelError: If the chain rejects a label. The class lists the errors about the sample itself.
        """
        if not isinstance(sample, Mapping):
            raise TypeError(f"OnKeys takes a dict, not a {type(sample).__name__}. A lone label needs only the chain.")
        if not self.allow_missing_keys:
            samples.require_keys(self.keys, sample)
        changed = samples.copied(sample)
        for key in self.keys:
            if key in sample:
                changed[key] = self._transform_field(sample, key, channels)
        return changed  # type: ignore[no-any-return]

    def _transform_field(self, sample: Fields, key: Hashable, channels: Channels) -> object:
        """Transform the label under ``key``, or each label of a list there."""
        value = sample[key]
        if not isinstance(value, list | tuple) or containers.is_lone_label(value):
            return self._transform_label(value, sample, f"sample[{key!r}]", channels)
        labels = []
        for index, label in enumerate(value):
            row = self._row(sample, index, len(value))
            labels.append(self._transform_label(label, row, f"sample[{key!r}][{index}]", channels=None))
        if isinstance(value, tuple):
            return tuple(labels)
        return labels

    def _row(self, batch: Fields, index: int, count: int) -> Fields:
        """What picks the chain for one of ``count`` labels. In a dict of lists, each has its own value of ``by``."""
        choices = batch.get(self.by)
        if isinstance(choices, list | tuple) and len(choices) == count:
            return {self.by: choices[index]}
        return batch

    def _transform_label(self, label: AnyLabel, sample: Fields, where: str, channels: Channels) -> object:
        """``where`` says where the label lies in the sample, for an error about a label that names no file."""
        if not containers.is_lone_label(label):
            raise TypeError(
                f"{where} is a {type(label).__name__}, not a label. For a path, use remaplabels.read_labels(path)."
            )
        chain = chain_for(self.transform, sample, self.by)
        name = containers.file_name(label)
        if name is None:
            name = where
        return chain.apply(label, channels=channels, name=name)

    def __repr__(self) -> str:
        return f"OnKeys({list(self.keys)}, {self.transform!r}{by_argument(self.by)})"
