"""Class tables in JSON: our own, Hugging Face's, COCO's, Mapillary's and Supervisely's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.rows import (
    BACKGROUND_ROW,
    NO_LINE,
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

PANOPTIC_VOID = Row(NO_LINE, "void", value=0, void=True)
IGNORE_INDEX_KEY = "semantic_loss_ignore_index"  # in a Hugging Face config


def read_own(source: Source) -> Legend | None:
    """Read what ``Convention.to_file`` writes. Its labels are a list, where those of a dataset.json are a dict."""
    fields = dict(source.fields)
    if "format" not in fields or isinstance(fields.get("labels"), dict):
        return None
    if source.given_name:
        fields["name"] = source.given_name
    return Legend.from_dict(fields)


def read_id2label(source: Source) -> Legend | None:
    """Read a model's config.json, or the bare ``{"0": "background"}``."""
    fields = source.fields
    if isinstance(fields.get("id2label"), dict):
        rows = rows_by_id(source, fields["id2label"])
    elif fields and all(key.removeprefix("-").isdecimal() for key in fields):
        rows = rows_by_id(source, source.document)
    else:
        return None
    if isinstance(fields.get("label2id"), dict):
        _require_same_ids(rows, _rows_by_name(source, fields["label2id"]))
    if fields.get(IGNORE_INDEX_KEY) is not None:
        ignore = whole_number(fields[IGNORE_INDEX_KEY], source.line_of(IGNORE_INDEX_KEY), "the ignore index")
        rows = [replace(row, void=row.value == ignore) for row in with_ignore_value(rows, ignore)]
    return legend_from_rows(source.name, rows)


def read_label2id(source: Source) -> Legend | None:
    """Read the bare ``{"background": 0}``."""
    values = list(source.fields.values())
    if 0 not in values or any(type(value) is not int for value in values):
        return None
    return legend_from_rows(source.name, _rows_by_name(source, source.document))


def read_coco(source: Source) -> Legend | None:
    """Masks hold the categories' ids. What none covers is 0: background, or void in a panoptic set."""
    categories = source.fields.get("categories")
    # A bare list must have one of COCO's own keys, because in other tools' lists the ids are keys of a database.
    if _is_list_with(source.document, "supercategory", "isthing"):
        categories = source.document
    if not isinstance(categories, list):
        return None
    rows = []
    for category in map(fields_of, categories):
        row = _row(source, category, name_key="name")
        value = whole_number(category.get("id"), row.line, f"the id of {row.name!r}")
        rows.append(replace(row, value=value))
    is_panoptic = _is_list_with(categories, "isthing")
    if is_panoptic:
        return legend_from_rows(source.name, with_implied(rows, PANOPTIC_VOID))
    return legend_from_rows(source.name, with_implied(rows, BACKGROUND_ROW))


def read_mapillary(source: Source) -> Legend | None:
    """Masks hold each label's position in the list."""
    if not _is_list_with(source.fields.get("labels"), "readable"):
        return None
    rows = []
    for value, label in enumerate(map(fields_of, source.fields["labels"])):
        row = _row(source, label, name_key="readable")
        if not isinstance(label.get("evaluate"), bool):
            raise ConventionError(f"line {row.line}: 'evaluate' of {row.name!r} is neither true nor false")
        rows.append(replace(row, value=value, void=not label["evaluate"]))
    return legend_from_rows(source.name, rows)


def read_supervisely_meta(source: Source) -> Legend | None:
    """Its machine masks number the classes from 1, in three equal channels. The ids are keys of its database."""
    if not _is_list_with(source.fields.get("classes"), "title"):
        return None
    rows = []
    for value, entry in enumerate(map(fields_of, source.fields["classes"]), start=1):
        row = _row(source, entry, name_key="title")
        rows.append(replace(row, value=value))
    return legend_from_rows(source.name, with_implied(rows, BACKGROUND_ROW), stored="grey")


def read_machine_colors(source: Source) -> Legend | None:
    """Read Supervisely's ``{"shed": [1, 1, 1]}``.

    If every colour is grey, the masks hold numbers, and 0 is background. Otherwise they hold these colours alone.
    """
    if not source.fields or not all(map(_may_be_color, source.fields.values())):
        return None
    color_rows = []
    grey_rows = []
    for key, numbers in source.document.items():
        line = source.line_of(key)
        red, green, blue = color_from(numbers, line)
        name = class_name(key, line)
        color_rows.append(Row(line, name, color=(red, green, blue)))
        if red == green == blue:
            grey_rows.append(Row(line, name, value=red))
    if len(grey_rows) < len(color_rows):
        return legend_from_rows(source.name, color_rows, stored="rgb")
    return legend_from_rows(source.name, with_implied(grey_rows, BACKGROUND_ROW), stored="grey")


def rows_by_id(source: Source, names: Mapping[str, object]) -> list[Row]:
    """Read an object from ids to names."""
    rows = []
    for key, name in names.items():
        line = source.line_of(key)
        rows.append(Row(line, class_name(name, line), value=whole_number(key, line, "the id")))
    return rows


def _rows_by_name(source: Source, ids: Mapping[str, object]) -> list[Row]:
    """Read an object from names to ids."""
    rows = []
    for name, value in ids.items():
        line = source.line_of(name)
        rows.append(Row(line, class_name(name, line), value=whole_number(value, line, f"the id of {name!r}")))
    return rows


def _require_same_ids(rows: list[Row], inverse: list[Row]) -> None:
    """Raise if label2id, whose rows are ``inverse``, contradicts id2label.

    A name that id2label lacks is no contradiction, as a fine-tuned model often keeps its placeholders in label2id.
    """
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


def _row(source: Source, entry: Mapping[str, object], name_key: str) -> Row:
    """Make a row with the entry's name and the colour in which its tool shows it, but as yet no value."""
    if entry.get(name_key) in (None, ""):
        raise ConventionError(f"the class {str(entry)[:80]} has no {name_key!r}")
    line = source.line_of(entry[name_key])
    color = None
    if entry.get("color"):
        color = color_from(entry["color"], line)
    return Row(line, class_name(entry[name_key], line), color=color)


def _is_list_with(entries: object, *keys: str) -> bool:
    """Tell whether this is a list in which some object has one of these keys."""
    if not isinstance(entries, list):
        return False
    return any(isinstance(entry, dict) and not fields_of(entry).keys().isdisjoint(keys) for entry in entries)


def _may_be_color(value: object) -> bool:
    return isinstance(value, list) and any(str(item).isdecimal() for item in value)
