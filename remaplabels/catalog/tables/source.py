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
MOST_INDEXED = 2**25  # characters. In a longer file it would be slow to find lines, so faults are put on line 1.


@dataclass(frozen=True)
class Source:
    """A table that has been read as text. Each other form is worked out once, for all the readers."""

    path: Path
    text: str  # in which each line ends in "\n" alone
    given_name: str | None  # what the user wants the legend to be called

    @property
    def name(self) -> str:
        """The name for its legend."""
        if self.given_name:
            return self.given_name
        return self.path.stem

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def lines(self) -> dict[int, str]:
        """The lines that are not blank, stripped, by their numbers."""
        stripped = (line.strip() for line in self.text.split("\n"))
        return {number: line for number, line in enumerate(stripped, start=1) if line}

    @property
    def is_json(self) -> bool:
        if self.suffix in (".yaml", ".yml"):
            return False
        return self.suffix == ".json" or JSON_START.match(self.text) is not None

    @cached_property
    def document(self) -> Any:
        """The parsed JSON. A fault is a plain ValueError, which ends the search, as no other reader would do better."""
        try:
            return json.loads(self.text, object_pairs_hook=self._checked_object)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The JSON's outermost object, with its keys in lower case. It is empty if the JSON is no object."""
        if not isinstance(self.document, dict):
            return {}
        return fields_of(self.document)

    def line_of(self, text: object) -> int:
        """Find the line on which a string last stands in the JSON, as the json module keeps no positions."""
        if str(text) in self._lines_of_strings:
            return self._lines_of_strings[str(text)]
        escaped = json.dumps(str(text))[1:-1]
        return self._lines_of_strings.get(escaped, 1)

    @cached_property
    def _lines_of_strings(self) -> dict[str, int]:
        if len(self.text) > MOST_INDEXED:
            return {}
        line_numbers = {}
        for number, line in self.lines.items():
            for string in QUOTED.findall(line):
                line_numbers[string] = number
        return line_numbers

    def _checked_object(self, pairs: list[tuple[str, object]]) -> dict[str, object] | None:
        """Make one object of the JSON. Left to itself, the json module would keep the last of two equal keys."""
        found: dict[str, object] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise ValueError(f"line {self.line_of(key)}: {key!r} is given twice")
            found[key] = value
        if "image_id" in found:
            return None  # It is one of COCO's annotations, which would take gigabytes to keep.
        return found


def fields_of(entry: object) -> dict[str, Any]:
    """Give a JSON object with its keys in lower case, as they may have been typed in any."""
    if not isinstance(entry, Mapping):
        raise ConventionError(f"{json.dumps(entry)[:40]} stands among its classes, and describes none")
    return {key.strip().lower(): value for key, value in entry.items()}
