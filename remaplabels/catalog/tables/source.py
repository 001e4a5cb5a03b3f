"""A table's file, in the forms in which its readers look at it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remaplabels.caching import cached_property
from remaplabels.errors import ConventionError

JSON_START = re.compile(r"\s*(\{|\[\s*\{)")
QUOTED = re.compile(r'"([^"\n]*)"')
MOST_INDEXED = 2**25  # characters; in a longer file, faults are put on line 1


@dataclass(frozen=True)
class Source:
    path: Path
    text: str  # each line ends in "\n" alone
    given_name: str | None

    @property
    def name(self) -> str:
        """For its legend."""
        return self.given_name or self.path.stem

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def lines(self) -> dict[int, str]:
        """Those that are not blank, stripped, by their numbers."""
        stripped = (line.strip() for line in self.text.split("\n"))
        return {number: line for number, line in enumerate(stripped, 1) if line}

    @property
    def is_json(self) -> bool:
        if self.suffix in (".yaml", ".yml"):
            return False
        return self.suffix == ".json" or JSON_START.match(self.text) is not None

    @cached_property
    def document(self) -> Any:
        """The parsed JSON. A fault is no ConventionError, as it is not one reader's and ends the search."""
        try:
            return json.loads(self.text, object_pairs_hook=self._without_repeats)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The JSON's outermost object, if it has one."""
        return fields_of(self.document) if isinstance(self.document, dict) else {}

    def line_of(self, text: object) -> int:
        """Where a string last stands in the JSON, as the json module keeps no positions."""
        return self._quoted.get(str(text)) or self._quoted.get(json.dumps(str(text))[1:-1], 1)

    @cached_property
    def _quoted(self) -> dict[str, int]:
        if len(self.text) > MOST_INDEXED:
            return {}
        return {quoted: number for number, line in self.lines.items() for quoted in QUOTED.findall(line)}

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any] | None:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise ValueError(f"line {self.line_of(key)}: {key!r} is given twice")
            found[key] = value
        if "image_id" in found:  # COCO's annotations would take gigabytes to keep
            return None
        return found


def fields_of(entry: object) -> dict[str, Any]:
    """A JSON object whose keys may have been typed in any letter case."""
    if not isinstance(entry, Mapping):
        raise ConventionError(f"{json.dumps(entry)[:40]} stands among its classes, and describes none")
    return {key.strip().lower(): value for key, value in entry.items()}
