"""Class tables in JSON: our own, Hugging Face's, COCO's, Mapillary's and Supervisely's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.rows import (
    BACKGROUND_ROW,
    Row,
    class_name,
    color_from,
    legend_from_rows,
    whole_number,
    with_ignore_value,
    with_implied,
)
from remaplabels.catalog.tables.source import Source, fields_of
from remaplabels.errors import ConventionError

PANOPTIC_VOID = Row(0, "void", 0, void=True)


def read_own(source: Source) -> Legend | None:
    fields = source.fields
    if "format" not in fields or isinstance(fields.get("labels"), dict):
        return None
    if source.given_name:
        fields = fields | {"name": source.given_name}
    return Legend.from_dict(fields)


def read_id2label(source: Source) -> Legend | None:
    """A model's config.json, or the bare ``{"0": "background"}``."""
    fields = source.fields
    if isinstance(fields.get("id2label"), dict):
        rows = rows_by_id(source, fields["id2label"])
    elif fields and all(key.removeprefix("-").isdecimal() for key in fields):
        rows = rows_by_id(source, source.document)
    else:
        return None
    if isinstance(fields.get("label2id"), dict):
        _require_same_ids(rows, _rows_by_name(source, fields["label2id"]))
    ignore = fields.get("semantic_loss_ignore_index")
    if ignore is not None:
        value = whole_number(ignore, source.line_of("semantic_loss_ignore_index"), "the ignore index")
        rows = [replace(row, void=row.value == value) for row in with_ignore_value(rows, value)]
    return legend_from_rows(source.name, rows)


def read_label2id(source: Source) -> Legend | None:
    """The bare ``{"background": 0}``."""
    values = list(source.fields.values())
    if 0 not in values or any(type(value) is not int for value in values):
        return None
    return legend_from_rows(source.name, _rows_by_name(source, source.document))


def read_coco(source: Source) -> Legend | None:
    """Masks hold the categories' ids. What none covers is 0: background, or void in a panoptic set."""
    categories = source.fields.get("categories")
    if _is_list_with(source.document, "supercategory", "isthing"):  # other tools' bare lists have database ids
        categories = source.document
    if not isinstance(categories, list):
        return None
    rows = []
    for category in map(fields_of, categories):
        row = _row(source, category, "name")
        rows.append(replace(row, value=whole_number(category.get("id"), row.line, f"the id of {row.name!r}")))
    unlisted = PANOPTIC_VOID if _is_list_with(categories, "isthing") else BACKGROUND_ROW
    return legend_from_rows(source.name, with_implied(rows, unlisted))


def read_mapillary(source: Source) -> Legend | None:
    """Masks hold each label's position in the list."""
    labels = source.fields.get("labels")
    if not _is_list_with(labels, "readable"):
        return None
    rows = []
    for value, label in enumerate(map(fields_of, source.fields["labels"])):
        row = _row(source, label, "readable")
        if not isinstance(label.get("evaluate"), bool):
            raise ConventionError(f"line {row.line}: 'evaluate' of {row.name!r} is neither true nor false")
        rows.append(replace(row, value=value, void=not label["evaluate"]))
    return legend_from_rows(source.name, rows)


def read_supervisely_meta(source: Source) -> Legend | None:
    """Its machine masks number the classes from 1, in three equal channels. The ids are keys of its database."""
    if not _is_list_with(source.fields.get("classes"), "title"):
        return None
    classes = map(fields_of, source.fields["classes"])
    rows = [replace(_row(source, entry, "title"), value=value) for value, entry in enumerate(classes, 1)]
    return legend_from_rows(source.name, with_implied(rows, BACKGROUND_ROW), "grey")


def read_machine_colors(source: Source) -> Legend | None:
    """``{"shed": [1, 1, 1]}``. Colours that are not all grey are a palette, which implies no background."""
    if not source.fields or not all(map(_may_be_color, source.fields.values())):
        return None
    in_color, in_grey = [], []
    for name, numbers in source.document.items():
        line = source.line_of(name)
        red, green, blue = color = color_from(numbers, line)
        in_color.append(Row(line, class_name(name, line), color=color))
        if red == green == blue:
            in_grey.append(Row(line, class_name(name, line), red))
    if len(in_grey) < len(in_color):
        return legend_from_rows(source.name, in_color, "rgb")
    return legend_from_rows(source.name, with_implied(in_grey, BACKGROUND_ROW), "grey")


def rows_by_id(source: Source, names: Mapping[str, Any]) -> list[Row]:
    rows = []
    for key, name in names.items():
        line = source.line_of(key)
        rows.append(Row(line, class_name(name, line), whole_number(key, line, "the id")))
    return rows


def _rows_by_name(source: Source, ids: Mapping[str, Any]) -> list[Row]:
    rows = []
    for name, value in ids.items():
        line = source.line_of(name)
        rows.append(Row(line, class_name(name, line), whole_number(value, line, f"the id of {name!r}")))
    return rows


def _require_same_ids(rows: list[Row], inverse: list[Row]) -> None:
    """label2id often keeps the placeholders of a model that was fine-tuned, so other names in it say nothing."""
    name_of = {row.value: row.name for row in rows}
    names = set(name_of.values())
    for row in inverse:
        if row.value not in name_of:
            problem = "which id2label lacks"
        elif row.name in names and name_of[row.value] != row.name:
            problem = f"which is {name_of[row.value]!r} in id2label"
        else:
            continue
        raise ConventionError(
            f"line {row.line}: label2id gives {row.name!r} the id {row.value}, {problem}. Mend or remove the wrong one"
        )


def _row(source: Source, entry: dict[str, Any], name_key: str) -> Row:
    """With the entry's name, and the colour in which its tool shows it."""
    if entry.get(name_key) in (None, ""):
        raise ConventionError(f"the class {str(entry)[:80]} has no {name_key!r}")
    line = source.line_of(entry[name_key])
    color = color_from(entry["color"], line) if entry.get("color") else None
    return Row(line, class_name(entry[name_key], line), color=color)


def _is_list_with(entries: object, *keys: str) -> bool:
    if not isinstance(entries, list):
        return False
    return any(isinstance(entry, dict) and not fields_of(entry).keys().isdisjoint(keys) for entry in entries)


def _may_be_color(value: object) -> bool:
    return isinstance(value, list) and any(str(item).isdecimal() for item in value)
