"""Running a chain on some fields of a dict."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from remaplabels import containers, samples
from remaplabels.engine.axes import Channels
from remaplabels.transforms.compose import Compose, as_chain

Step = Callable[[Any], Any]
Chains = Step | Sequence[Step] | Mapping[Any, Step | Sequence[Step]]


def as_chains(transform: Chains, by: Hashable | None) -> Compose | dict[Any, Compose]:
    """One chain or, with ``by``, one for each value of that field."""
    samples.check_choices(transform, by)
    if isinstance(transform, Mapping):
        return {name: as_chain(steps) for name, steps in transform.items()}
    return as_chain(transform)


def chain_for(chains: Compose | dict[Any, Compose], sample: Mapping[Any, Any], by: Hashable | None) -> Compose:
    if isinstance(chains, dict):
        return samples.chosen(chains, sample, by)
    return chains


class OnKeys:
    """Run a chain on the labels of a plain dict, as torchgeo and Hugging Face give, and return a new dict.

    >>> from remaplabels import RemapLabels
    >>> OnKeys("mask", RemapLabels({4: 3}))({"id": 4, "mask": 4})
    {'id': 4, 'mask': 3}

    Args:
        keys: The key of the label, or several. A list of pictures or arrays under a key is taken one at a time.
        transform: A transform, a chain or a list of steps. With ``by``, a dict of those.
        allow_missing_keys: Whether to pass over a key that a sample lacks, as when predicting.
        by: The field of each sample whose value picks its chain from the dict, such as ``"dataset"``.
    """

    def __init__(
        self,
        keys: Hashable | Sequence[Hashable],
        transform: Chains,
        allow_missing_keys: bool = False,
        *,
        by: Hashable | None = None,
    ) -> None:
        self.keys = tuple(dict.fromkeys(keys)) if isinstance(keys, list | tuple | set) else (keys,)
        if not self.keys:
            raise ValueError('give the key of at least one label, as in OnKeys("mask", chain)')
        self.transform = as_chains(transform, by)
        self.allow_missing_keys = allow_missing_keys
        self.by = by

    def __call__(self, sample: Mapping[Any, Any]) -> Any:
        return self.apply(sample)

    def apply(self, sample: Mapping[Any, Any], *, channels: Channels = None) -> Any:
        """Transform one sample. Adapters say with ``channels`` where their host keeps them."""
        if not isinstance(sample, Mapping):
            raise TypeError(f"OnKeys takes a dict, not a {type(sample).__name__}. A lone label needs only the chain.")
        if not self.allow_missing_keys:
            samples.require_keys(self.keys, sample)
        changed = samples.copied(sample)
        for key in self.keys:
            if key in sample:
                changed[key] = self._field(sample, key, channels)
        return changed

    def _field(self, sample: Mapping[Any, Any], key: Hashable, channels: Channels) -> Any:
        value = sample[key]
        if not isinstance(value, list | tuple) or containers.is_lone_label(value):
            return self._label(value, sample, f"sample[{key!r}]", channels)
        labels = [
            self._label(label, self._row(sample, index, len(value)), f"sample[{key!r}][{index}]", None)
            for index, label in enumerate(value)
        ]
        return tuple(labels) if isinstance(value, tuple) else labels

    def _row(self, batch: Mapping[Any, Any], index: int, count: int) -> Mapping[Any, Any]:
        """In a dict of lists, each label has its own value of ``by``."""
        choices = batch.get(self.by)
        if isinstance(choices, list | tuple) and len(choices) == count:
            return {self.by: choices[index]}
        return batch

    def _label(self, label: Any, sample: Mapping[Any, Any], where: str, channels: Channels) -> Any:
        if not containers.is_lone_label(label):
            raise TypeError(
                f"{where} is a {type(label).__name__}, not a label. For a path, use remaplabels.read_labels(path)."
            )
        chain = chain_for(self.transform, sample, self.by)
        return chain.apply(label, channels=channels, name=containers.file_name(label) or where)

    def __repr__(self) -> str:
        by = "" if self.by is None else f", by={self.by!r}"
        return f"OnKeys({list(self.keys)}, {self.transform!r}{by})"
