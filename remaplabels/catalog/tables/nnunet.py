"""The dataset.json of nnU-Net v2, and that of the Medical Segmentation Decathlon."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import IGNORE, Legend
from remaplabels.catalog.rows import Row, class_name, legend_from_rows, whole_number
from remaplabels.catalog.tables.documents import rows_by_id
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError

LABEL_FOLDERS = "labels*/*"  # such as labelsTr
PAINTED_KEY = "regions_class_order"  # lists the value that each region paints


class _Entry(NamedTuple):
    """One entry of nnU-Net's "labels": a class if it has one value, and a region if it has several."""

    name: str
    values: tuple[int, ...]


def read(source: Source) -> Legend | None:
    labels = source.fields.get("labels")
    if not isinstance(labels, dict):
        return None
    is_decathlon = all(key.strip().isdecimal() and isinstance(name, str) for key, name in labels.items())
    if is_decathlon:
        legend = legend_from_rows(source.name, rows_by_id(source, labels))
    else:
        legend = _nnunet_legend(source, labels)
    title = source.fields.get("name")
    if title and isinstance(title, str) and not source.given_name:
        legend = replace(legend, name=title)
    return replace(legend, patterns=(LABEL_FOLDERS,))


def _nnunet_legend(source: Source, labels: Mapping[str, object]) -> Legend:
    entries = []
    for key, given in labels.items():
        line = source.line_of(key)
        entries.append(_Entry(class_name(key, line), _numbers(given, line, what=key)))
    rows = [Row(source.line_of(name), name, value=values[0]) for name, values in entries if len(values) == 1]
    if len(rows) == len(entries):
        return legend_from_rows(source.name, rows)

    # Once one entry is a region, nnU-Net takes all for regions, but for the background and the ignored label.
    regions = {name: values for name, values in entries if any(values) and name.lower() != IGNORE}
    painted = _painted_values(source, regions)
    rows += _rows_of_unnamed_values(source, rows, regions, painted)
    return replace(legend_from_rows(source.name, rows), regions=regions, region_values=painted)


def _rows_of_unnamed_values(
    source: Source, rows: list[Row], regions: Mapping[str, tuple[int, ...]], painted: Mapping[str, int]
) -> list[Row]:
    """A value that occurs only in regions is named after the one that paints it, or else after its number."""
    in_regions: set[int] = set()
    in_regions.update(*regions.values())
    unnamed = in_regions.difference(row.value for row in rows)
    painters = {value: region for region, value in painted.items()}
    line = source.line_of("labels")
    return [Row(line, painters.get(value, f"label_{value}"), value=value) for value in unnamed]


def _painted_values(source: Source, regions: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    if not source.fields.get(PAINTED_KEY):
        return {}
    values = _numbers(source.fields[PAINTED_KEY], source.line_of(PAINTED_KEY), what=PAINTED_KEY)
    if len(values) != len(regions):
        raise ConventionError(f"{PAINTED_KEY} has {len(values)} entries for {len(regions)} regions")
    painted = dict(zip(regions, values, strict=True))
    for region, value in painted.items():
        if value not in regions[region]:
            raise ConventionError(
                f"line {source.line_of(region)}: {PAINTED_KEY} paints {region!r} as {value}, which it does not hold. "
                "Were the keys sorted? Their order matters"
            )
    return painted


def _numbers(given: object, line: int, what: str) -> tuple[int, ...]:
    """Read one number, or a list of at least one."""
    if isinstance(given, list) and given:
        return tuple(whole_number(item, line, what) for item in given)
    return (whole_number(given, line, what),)
