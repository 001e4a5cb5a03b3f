"""Reading the tables that users already have."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import find_legend
from remaplabels.catalog.rows import Row, fields_from_rows, whole_number
from remaplabels.catalog.sheets import read_rows
from remaplabels.errors import ConventionError
from remaplabels.text import printable

MAX_BYTES = 2**25
QUOTED = re.compile(r'"([^"]*)"')


def resolve_legend(given: str | os.PathLike[str]) -> Legend:
    """A name, unless it is a file or is plainly meant as one."""
    path = Path(given)
    is_path = (
        not isinstance(given, str)
        or path.suffix.lower() in (".json", ".csv", ".txt")
        or len(path.parts) > 1
        or path.is_file()
    )
    return read_legend(path) if is_path else find_legend(str(given))


def read_legend(path: str | os.PathLike[str], name: str | None = None) -> Legend:
    path = Path(path)
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise ConventionError(f"it is over {MAX_BYTES // 2**20} MB, the limit for a label table")
        text = unicodedata.normalize("NFC", raw.decode("utf-8-sig"))
        if "\0" in text:
            raise UnicodeError
        if path.suffix.lower() != ".json" and not text.lstrip().startswith("{"):
            return Legend(name or path.stem, **fields_from_rows(read_rows(text)))
        return _from_json(text, name, path.stem)
    except UnicodeError:
        problem = "it is not UTF-8 text. Save it with that encoding ('CSV UTF-8' in a spreadsheet)"
    except OSError as error:
        problem = str(error.strerror)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}: not valid JSON: {error.msg}"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise ConventionError(printable(f"{path}: {problem}"))


def _from_json(text: str, name: str | None, stem: str) -> Legend:
    # Where each quoted string last stands, as the json module keeps no positions.
    lines = {quoted: n for n, line in enumerate(text.split("\n"), 1) for quoted in QUOTED.findall(line)}

    def line_of(key: str) -> int:
        return lines.get(key) or lines.get(json.dumps(key)[1:-1], 1)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise ConventionError(f"line {line_of(key)}: {key!r} is given twice")
            found[key] = value
        return found

    document = json.loads(text, object_pairs_hook=without_repeats)
    fields = {key.strip().lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    labels = fields.get("labels")
    if "format" in fields and not isinstance(labels, dict):
        return Legend.from_dict(fields | ({"name": name} if name else {}))
    if not isinstance(labels, dict) or not labels:
        raise ConventionError('expected a remaplabels convention, or a dataset.json with a "labels" object')
    if all(isinstance(value, str) and key.strip().isdecimal() for key, value in labels.items()):  # the Decathlon's
        table = fields_from_rows([Row(line_of(key), label.strip(), int(key)) for key, label in labels.items()])
    else:
        table = _nnunet_fields(labels, fields.get("regions_class_order", []), line_of)
    title = fields["name"] if isinstance(fields.get("name"), str) else ""
    return Legend(name or title or stem, **table, patterns=("labels*/*",))


def _nnunet_fields(labels: dict[str, Any], order: Any, line_of: Callable[[str], int]) -> dict[str, Any]:
    def numbers(key: str, value: Any) -> tuple[int, ...]:
        return tuple(whole_number(item, line_of(key), key) for item in (value if isinstance(value, list) else [value]))

    groups = {key.strip(): numbers(key, value) for key, value in labels.items()}
    rows = [Row(line_of(key), key, group[0]) for key, group in groups.items() if len(group) == 1]
    if len(rows) == len(groups):
        return fields_from_rows(rows)
    regions = {key: group for key, group in groups.items() if any(group) and key.lower() != "ignore"}
    values = numbers("regions_class_order", order)
    if values and len(values) != len(regions):
        raise ConventionError(f"regions_class_order has {len(values)} entries for {len(regions)} regions")
    for value, (region, group) in zip(values, regions.items(), strict=False):
        if value not in group:
            problem = f"regions_class_order paints {region!r} as {value}, which it does not hold"
            raise ConventionError(f"line {line_of(region)}: {problem}. Were the keys sorted? Their order matters")
    names = dict(zip(values, regions, strict=False))
    unnamed = {value for group in regions.values() for value in group} - {row.value for row in rows}
    rows += [Row(line_of("labels"), names.get(value, f"label_{value}"), value) for value in unnamed]
    return {**fields_from_rows(rows), "regions": regions, "region_values": dict(zip(regions, values, strict=False))}
