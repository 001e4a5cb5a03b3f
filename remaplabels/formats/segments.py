"""The fields in which 3D Slicer describes the segments of a .seg.nrrd."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from remaplabels.catalog.named_values import JOINED, NamedValue
from remaplabels.formats.damage import number_in
from remaplabels.formats.output import Output

FIELD = re.compile(r"Segment(?P<number>\d+)_(?P<name>.+)")
OF_ONE_SEGMENT_ALONE = ("Tags", "Extent")  # its terminology and its bounds, which a merge makes false

# The fields of one segment, without the "Segment0_" before their names. In an old file a segment has no LabelValue,
# but a layer of 0 and 1 to itself.
Segment = dict[str, str]


def named_in(fields: Mapping[str, object]) -> list[NamedValue]:
    """The value, name and layer of each segment in the fields of a header."""
    named = []
    for number, segment in enumerate(_segments(fields)):
        name = segment.get("Name", "").strip()
        if "LabelValue" in segment:
            layer = number_in(segment.get("Layer", "0"), int, "segment's layer")
            named.append(NamedValue(value=_value_of(segment), name=name, layer=layer))
        else:
            named.append(NamedValue(value=1, name=name, layer=number))
    return named


def by_value(named: Iterable[NamedValue]) -> dict[int, str]:
    """The name of each value. Where layers use one value, their names are joined."""
    names: dict[int, list[str]] = {}
    for segment in named:
        names.setdefault(segment.value, []).append(segment.name)
    return {value: JOINED.join(dict.fromkeys(of_value)) for value, of_value in names.items()}


def lines_for(fields: Mapping[str, object], output: Output) -> list[str]:
    """The lines that describe the output's segments, from the fields of its original."""
    segments = _segments(fields)
    if output.remapped:
        segments = _moved(segments, output)
    lines = []
    for number, segment in enumerate(segments):
        lines += [f"Segment{number}_{name}:={text}" for name, text in segment.items()]
    return lines


def _segments(fields: Mapping[str, object]) -> list[Segment]:
    segments: dict[int, Segment] = {}
    for name, text in fields.items():
        match = FIELD.fullmatch(name)
        if match:
            segment = segments.setdefault(int(match["number"]), {})
            segment[match["name"]] = str(text)
    return [segments[number] for number in sorted(segments)]


def _moved(segments: list[Segment], output: Output) -> list[Segment]:
    """The segments with their new values. One that became background is dropped, as are all those of an old file."""
    if not all("LabelValue" in segment for segment in segments):
        return []
    moved: dict[tuple[str, int], Segment] = {}
    for segment in segments:
        value = output.new_value(_value_of(segment))
        if value is None or value == 0:
            continue
        layer_and_value = segment.get("Layer", "0"), value
        if layer_and_value in moved:
            segment = _merged(moved[layer_and_value], segment)
        moved[layer_and_value] = {**segment, "LabelValue": str(value)}
    return list(moved.values())


def _merged(first: Segment, second: Segment) -> Segment:
    merged = {name: text for name, text in first.items() if name not in OF_ONE_SEGMENT_ALONE}
    merged["Name"] = JOINED.join([first.get("Name", ""), second.get("Name", "")])
    return merged


def _value_of(segment: Segment) -> int:
    return number_in(segment["LabelValue"], int, "segment's value")
