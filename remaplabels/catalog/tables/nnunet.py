"""The dataset.json of nnU-Net v2, and that of the Medical Segmentation Decathlon."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.rows import Row, class_name, legend_from_rows, whole_number
from remaplabels.catalog.tables.documents import rows_by_id
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError


def read(source: Source) -> Legend | None:
    labels, title = source.fields.get("labels"), source.fields.get("name")
    if not isinstance(labels, dict):
        return None
    if all(isinstance(value, str) and key.strip().isdecimal() for key, value in labels.items()):  # the Decathlon's
        legend = legend_from_rows(source.name, rows_by_id(source, labels))
    else:
        legend = _by_name(source, labels)
    if title and isinstance(title, str) and not source.given_name:
        legend = replace(legend, name=title)
    return replace(legend, patterns=("labels*/*",))


def _by_name(source: Source, labels: dict[str, Any]) -> Legend:
    line_of = source.line_of
    groups = [(class_name(key, line_of(key)), _numbers(value, line_of(key), key)) for key, value in labels.items()]
    rows = [Row(line_of(name), name, group[0]) for name, group in groups if len(group) == 1]
    if len(rows) == len(groups):
        return legend_from_rows(source.name, rows)

    regions = {name: group for name, group in groups if any(group) and name.lower() != "ignore"}
    painted = _painted_values(source, regions)
    names = {value: region for region, value in painted.items()}
    unnamed = {value for group in regions.values() for value in group} - {row.value for row in rows}
    rows += [Row(line_of("labels"), names.get(value, f"label_{value}"), value) for value in unnamed]
    return replace(legend_from_rows(source.name, rows), regions=regions, region_values=painted)


def _painted_values(source: Source, regions: dict[str, tuple[int, ...]]) -> dict[str, int]:
    key = "regions_class_order"
    if not source.fields.get(key):
        return {}
    values = _numbers(source.fields[key], source.line_of(key), key)
    if len(values) != len(regions):
        raise ConventionError(f"{key} has {len(values)} entries for {len(regions)} regions")
    painted = dict(zip(regions, values, strict=True))
    for region, value in painted.items():
        if value not in regions[region]:
            problem = f"{key} paints {region!r} as {value}, which it does not hold"
            raise ConventionError(
                f"line {source.line_of(region)}: {problem}. Were the keys sorted? Their order matters"
            )
    return painted


def _numbers(value: object, line: int, what: str) -> tuple[int, ...]:
    items = value if isinstance(value, list) and value else [value]
    return tuple(whole_number(item, line, what) for item in items)
