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

T = TypeVar("T", bound=type[LabelTransform])

FORMAT = 1
TRANSFORMS: dict[str, type[LabelTransform]] = {
    name: item
    for module in (channels, colors, decode, packed_ids, regions, values)
    for name, item in vars(module).items()
    if isinstance(item, type) and issubclass(item, LabelTransform) and item.extend is not LabelTransform.extend
}
_registered: dict[str, type[LabelTransform]] = {}


def register_transform(transform: T) -> T:
    """Let a transform of your own be saved in a pipeline, and loaded by any process that has registered it.

    It is saved as its class's name and its fields, which must be numbers, strings, None, or lists, tuples and dicts
    of those.

    Args:
        transform: A frozen dataclass that extends ``LabelTransform``.

    Returns:
        The same class, so that this can decorate it.
    """
    if not (isinstance(transform, type) and issubclass(transform, LabelTransform)):
        raise TypeError(f"only a subclass of LabelTransform can be registered, not {transform!r}")
    name, fields = transform.__name__, {field.name for field in dataclasses.fields(transform)}
    if "__init__" in vars(transform) and "__dataclass_fields__" not in vars(transform):
        raise TypeError(f"{name} must be a dataclass, as only its fields are saved. Put @dataclass below the register.")
    if "type" in fields:
        raise ValueError(f'{name} has a field called "type", under which its own name is saved: rename the field')
    holder = TRANSFORMS.get(name) or _registered.get(name, transform)
    if (holder.__module__, holder.__qualname__) != (transform.__module__, transform.__qualname__):
        raise ValueError(f"the name {name} is taken by a transform of {holder.__module__}: rename yours")
    if name not in TRANSFORMS:
        _registered[name] = transform
    return transform


def to_data(chain: Compose) -> dict[str, Any]:
    """A step that is not registered stays an object: it replays, and the host refuses to write it to a file."""
    return {"format": FORMAT, "steps": [_data(step) for step in chain.steps]}


def _data(step: Any) -> Any:
    name = type(step).__name__
    if TRANSFORMS.get(name) is type(step):
        arguments = copy.deepcopy(step.__getstate__())
        if "regions" in arguments:  # a list, as YAML sorts keys and would reorder the channels
            arguments["regions"] = [list(pair) for pair in arguments["regions"].items()]
    elif _registered.get(name) is type(step):
        given = [field.name for field in dataclasses.fields(step) if field.init]
        arguments = {key: _tagged(getattr(step, key)) for key in given}
    else:
        return step
    return {"type": name, **arguments}


def from_data(data: Mapping[str, Any]) -> Compose:
    if data.get("format") != FORMAT:
        raise ValueError(f"the chain has format {data.get('format')!r}, and this release reads {FORMAT}")
    return Compose(_step(dict(step)) if isinstance(step, Mapping) else step for step in data["steps"])


def _step(arguments: dict[str, Any]) -> LabelTransform:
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


def _tagged(value: Any) -> Any:
    """JSON would make strings of a dict's keys and lists of tuples, and a user's step would not expect that."""
    if isinstance(value, Mapping):
        return {"dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_tagged(item) for item in value]}
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "tuple" in value:
        return tuple(_untagged(value["tuple"]))
    return dict(_untagged(value["dict"]))
