"""What the JSON files of a convention and of a label space have in common."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from remaplabels.errors import ConventionError


def json_by_lines(heading: Mapping[str, object], rows_key: str, rows: Iterable[object]) -> str:
    """Write a JSON object with one line for each field of ``heading``, and then one for each row."""
    fields = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in heading.items()]
    row_lines = ",\n".join(f"    {json.dumps(row)}" for row in rows)
    fields.append(f'  "{rows_key}": [\n{row_lines}\n  ]')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def require_format(found: object, supported: int) -> None:
    if found != supported:
        raise ConventionError(f"it has format {found!r}, and this release reads {supported}: upgrade remaplabels")


def with_tuples(parsed: Any) -> Any:
    """Turn each list in parsed JSON into a tuple, which a frozen record can hash."""
    if isinstance(parsed, dict):
        return {key: with_tuples(item) for key, item in parsed.items()}
    if isinstance(parsed, list):
        return tuple(map(with_tuples, parsed))
    return parsed
