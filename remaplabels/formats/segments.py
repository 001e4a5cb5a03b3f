"""The fields in which 3D Slicer describes the segments of a .seg.nrrd."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from remaplabels.catalog.named_values import JOINED, NamedValue
from remaplabels.formats.damage import numbers_in
from remaplabels.formats.output import Output

FIELD = re.compile(r"Segment(\d+)_(.+)")
OF_ONE_SEGMENT_ALONE = ("Tags", "Extent")  # its terminology and its bounds, which a merge makes false
Segment = dict[str, str]


def named_in(fields: Mapping[str, Any]) -> list[NamedValue]:
    named = []
    for number, segment in enumerate(_segments(fields)):
        name = segment.get("Name", "").strip()
        if "LabelValue" in segment:
            layer = int(numbers_in(segment.get("Layer", "0"), int, "segment's layer", 1)[0])
            named.append(NamedValue(_value_of(segment), name, layer))
        else:  # an old file, with a layer of 0 and 1 for each
            named.append(NamedValue(1, name, number))
    return named


def by_value(named: Iterable[NamedValue]) -> dict[int, str]:
    names: dict[int, list[str]] = {}
    for value, name, _ in named:
        names.setdefault(value, []).append(name)
    return {value: JOINED.join(dict.fromkeys(of_value)) for value, of_value in names.items()}


def lines_for(fields: Mapping[str, Any], output: Output) -> list[str]:
    segments = _segments(fields)
    if output.remapped:
        segments = _moved(segments, output)
    return [
        f"Segment{number}_{name}:={text}" for number, segment in enumerate(segments) for name, text in segment.items()
    ]


def _segments(fields: Mapping[str, Any]) -> list[Segment]:
    segments: dict[int, Segment] = {}
    for name, text in fields.items():
        if found := FIELD.fullmatch(name):
            segments.setdefault(int(found[1]), {})[found[2]] = text
    return [segments[number] for number in sorted(segments)]


def _moved(segments: list[Segment], output: Output) -> list[Segment]:
    if not all("LabelValue" in segment for segment in segments):  # an old file, with a layer of 0 and 1 for each
        return []
    moved: dict[tuple[str, int], Segment] = {}
    for segment in segments:
        value = output.new_value(_value_of(segment))
        if not value:
            continue
        layer_and_value = segment.get("Layer", "0"), value
        if layer_and_value in moved:
            first = moved[layer_and_value]
            name = JOINED.join([first.get("Name", ""), segment.get("Name", "")])
            segment = {key: text for key, text in first.items() if key not in OF_ONE_SEGMENT_ALONE} | {"Name": name}
        moved[layer_and_value] = segment | {"LabelValue": str(value)}
    return list(moved.values())


def _value_of(segment: Segment) -> int:
    return int(numbers_in(segment["LabelValue"], int, "segment's value", 1)[0])
