"""The data.yaml of Ultralytics. It is read as text, so a class called ``no`` or ``010`` keeps its name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.rows import Row, class_name, legend_from_rows, whole_number, with_ignore_value
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError

if TYPE_CHECKING:
    from yaml import Node

NAMES_KEY = re.compile(r"""^["']?names["']?[ \t]*:""", re.MULTILINE | re.IGNORECASE)
CLASS_KEY = re.compile(r"(^|\W)\d+$")  # An outermost key that ends in a number is a class that lost its indent.
MAX_CHARACTERS = 2**20  # YAML is slow to parse, and 20,000 classes take half of this.


def read(source: Source) -> Legend | None:
    if source.suffix not in (".yaml", ".yml") and not NAMES_KEY.search(source.text):
        return None
    fields = _fields(source.text)
    if "names" not in fields:
        raise ConventionError("it has no 'names', under which Ultralytics lists the classes")
    if "label_mapping" in fields:
        raise ConventionError(
            "it has a label_mapping, so its masks do not hold the ids under 'names'. "
            "Name the dataset's own convention, or write a CSV with 'id', 'name' and 'train_id' columns"
        )
    rows = _rows(fields["names"])
    if "nc" in fields:
        line = _line(fields["nc"])
        count = whole_number(_text(fields["nc"]), line, "nc")
        if count != len(rows):
            raise ConventionError(f"line {line}: nc is {count}, and 'names' lists {len(rows)}")
    if "masks_dir" in fields:  # Then the masks are in Ultralytics' own format, in which 255 is ignored.
        rows = with_ignore_value(rows)
    return legend_from_rows(source.name, rows)


def _fields(text: str) -> dict[str, Node]:
    """Give the node under each outermost key. Unlike values, nodes know their lines and keep a key that is repeated."""
    import yaml  # It is slow to import.

    if len(text) > MAX_CHARACTERS:
        raise ConventionError(f"it is over {MAX_CHARACTERS // 2**20} MB, the limit for a table in YAML")
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        on_one_line = " ".join(str(error).split())
        raise ConventionError(f"not valid YAML: {on_one_line[:200]}") from None
    if root is None or root.id != "mapping":
        return {}
    fields = {}
    for key, node in root.value:
        name = _text(key).lower()
        if CLASS_KEY.search(name):
            raise ConventionError(f"line {_line(key)}: class {name} is not indented under 'names'")
        if name in fields and name in ("names", "nc"):
            raise ConventionError(f"line {_line(key)}: {name!r} is given twice")
        fields[name] = node
    return fields


def _rows(names: Node) -> list[Row]:
    if names.id == "sequence":
        entries = list(enumerate(names.value))
    elif names.id == "mapping":
        entries = [(whole_number(_text(key), _line(key), "the id"), node) for key, node in names.value]
    else:
        raise ConventionError(f"line {_line(names)}: 'names' is neither a list nor lines such as '0: shed'")
    rows = []
    for value, node in entries:
        name = class_name(_text(node), _line(node))
        if node.end_mark.line > node.start_mark.line and not names.flow_style:
            raise ConventionError(f"line {_line(node)}: {name[:60]!r} runs over several lines: check its indentation")
        rows.append(Row(_line(node), name, value=value))
    return rows


def _text(node: Node) -> str:
    if node.id != "scalar":
        raise ConventionError(f"line {_line(node)}: a {node.id} stands where one name or number should")
    return str(node.value)


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1
