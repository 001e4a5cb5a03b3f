"""Chains as plain data, for the hosts that save pipelines."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from remaplabels.transforms import channels, colors, decode, packed_ids, regions, values
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.running import Step

TransformClass = TypeVar("TransformClass", bound=type[LabelTransform])

FORMAT = 1  # the version of the saved form


def _built_in_transforms() -> dict[str, type[LabelTransform]]:
    """Each transform of this package, by name. A base class, which has no ``extend`` of its own, is left out."""
    found = {}
    for module in (channels, colors, decode, packed_ids, regions, values):
        for name, item in vars(module).items():
            is_transform = isinstance(item, type) and issubclass(item, LabelTransform)
            if is_transform and item.extend is not LabelTransform.extend:
                found[name] = item
    return found


TRANSFORMS = _built_in_transforms()
_registered: dict[str, type[LabelTransform]] = {}  # the user's own


def register_transform(transform: TransformClass) -> TransformClass:
    """Let a transform of your own be saved in a pipeline, and loaded by any process that has registered it.

    It is saved as its class's name and its fields, which must be numbers, strings, None, or lists, tuples and dicts
    of those.

    >>> from dataclasses import dataclass
    >>> import remaplabels as rl
    >>> @rl.register_transform
    ... @dataclass(frozen=True, eq=False, repr=False)
    ... class DropLabel(rl.LabelTransform):
    ...     label: int
    ...
    ...     def extend(self, plan):
    ...         return plan.remap({self.label: 0}, "keep", plan.dtype)
    >>> import albumentations as A
    >>> from remaplabels.albumentations import MaskOnly
    >>> A.save(MaskOnly(DropLabel(7)), "pipeline.json")
    >>> A.load("pipeline.json")
    MaskOnly(Compose([DropLabel(label=7)]))

    Args:
        transform: A frozen dataclass that extends ``LabelTransform``.

    Returns:
        The same class, so that this can decorate it.

    Raises:
        TypeError: If it is not a subclass of ``LabelTransform``, or has an ``__init__`` and is not a dataclass.
        ValueError: If another transform has its name, or it has a field called ``type``.
    """
    if not (isinstance(transform, type) and issubclass(transform, LabelTransform)):
        raise TypeError(f"only a subclass of LabelTransform can be registered, not {transform!r}")
    name = transform.__name__
    has_own_init = "__init__" in vars(transform)
    is_own_dataclass = "__dataclass_fields__" in vars(transform)  # is_dataclass is true of every subclass
    if has_own_init and not is_own_dataclass:
        raise TypeError(f"{name} must be a dataclass, as only its fields are saved. Put @dataclass below the register.")
    if any(field.name == "type" for field in dataclasses.fields(transform)):
        raise ValueError(f'{name} has a field called "type", under which its own name is saved: rename the field')
    _refuse_taken_name(transform)
    if name not in TRANSFORMS:
        _registered[name] = transform
    return transform


def _refuse_taken_name(transform: type[LabelTransform]) -> None:
    """A class that is defined again in the same place, as when a notebook's cell is run twice, may keep its name."""
    name = transform.__name__
    if name in TRANSFORMS:
        holder = TRANSFORMS[name]
    elif name in _registered:
        holder = _registered[name]
    else:
        return
    if (holder.__module__, holder.__qualname__) != (transform.__module__, transform.__qualname__):
        raise ValueError(f"the name {name} is taken by a transform of {holder.__module__}: rename yours")


def to_data(chain: Compose) -> dict[str, object]:
    """A chain as what JSON and YAML can hold.

    A step that is not registered stays an object: it replays, and the host refuses to write it to a file.
    """
    return {"format": FORMAT, "steps": [_step_to_data(step) for step in chain.steps]}


def _step_to_data(step: Any) -> object:
    name = type(step).__name__
    if TRANSFORMS.get(name) is type(step):
        arguments: dict[str, Any] = copy.deepcopy(step.__getstate__())
        if "regions" in arguments:  # a list, as YAML sorts keys and would reorder the channels
            arguments["regions"] = [list(pair) for pair in arguments["regions"].items()]
    elif _registered.get(name) is type(step):
        parameters = [field.name for field in dataclasses.fields(step) if field.init]
        arguments = {parameter: _tagged(getattr(step, parameter)) for parameter in parameters}
    else:
        return step
    return {"type": name, **arguments}


def from_data(data: Mapping[str, Any]) -> Compose:
    """The chain that ``to_data`` described."""
    if data.get("format") != FORMAT:
        raise ValueError(f"the chain has format {data.get('format')!r}, and this release reads {FORMAT}")
    return Compose(map(_step_from_data, data["steps"]))


def _step_from_data(data: Mapping[str, Any] | Step) -> Step:
    if not isinstance(data, Mapping):
        return data  # it was not registered, and stayed an object
    arguments = dict(data)
    name = arguments.pop("type", None)
    if name in _registered:
        return _registered[name](**{key: _untagged(value) for key, value in arguments.items()})
    if name not in TRANSFORMS:
        raise ValueError(
            f"the chain has a step of type {name!r}, which this release does not know. "
            "If it is your own, pass its class to remaplabels.register_transform before loading."
        )
    if "regions" in arguments:
        arguments["regions"] = dict(arguments["regions"])
    return TRANSFORMS[name](**arguments)


def _tagged(value: object) -> object:
    """Mark dicts and tuples. JSON would make strings of keys and lists of tuples, which a user's step may not take."""
    if isinstance(value, Mapping):
        return {"dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_tagged(item) for item in value]}
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value


def _untagged(value: object) -> Any:
    """Undo ``_tagged``."""
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "tuple" in value:
        return tuple(_untagged(value["tuple"]))
    return dict(_untagged(value["dict"]))
