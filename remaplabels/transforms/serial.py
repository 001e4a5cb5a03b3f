"""Chains as plain data, for the hosts that save pipelines."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from remaplabels.transforms import channels, colors, decode, packed_ids, regions, values
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.compose import Compose

FORMAT = 1
TRANSFORMS: dict[str, type[LabelTransform]] = {
    name: item
    for module in (channels, colors, decode, packed_ids, regions, values)
    for name, item in vars(module).items()
    if isinstance(item, type) and issubclass(item, LabelTransform) and item.extend is not LabelTransform.extend
}


def to_data(chain: Compose) -> dict[str, Any]:
    """A step that is not one of ours stays an object: it replays, and the host refuses to write it to a file."""
    return {"format": FORMAT, "steps": [_data(s) if type(s) in TRANSFORMS.values() else s for s in chain.steps]}


def _data(step: LabelTransform) -> dict[str, Any]:
    arguments = copy.deepcopy(step.__getstate__())
    if "regions" in arguments:  # a list, as YAML sorts keys and would reorder the channels
        arguments["regions"] = [list(pair) for pair in arguments["regions"].items()]
    return {"type": type(step).__name__, **arguments}


def from_data(data: Mapping[str, Any]) -> Compose:
    if data.get("format") != FORMAT:
        raise ValueError(f"the chain has format {data.get('format')!r}, and this release reads {FORMAT}")
    return Compose(_step(dict(step)) if isinstance(step, Mapping) else step for step in data["steps"])


def _step(arguments: dict[str, Any]) -> LabelTransform:
    if (name := arguments.pop("type", None)) not in TRANSFORMS:
        raise ValueError(f"the chain has a step of type {name!r}, which this release does not know")
    if "regions" in arguments:
        arguments["regions"] = dict(arguments["regions"])
    return TRANSFORMS[name](**arguments)
