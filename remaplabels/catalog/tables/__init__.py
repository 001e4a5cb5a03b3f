"""A reader for each tool's class table.

A reader returns None for a file that is not of its kind, and raises for one that is but is not sound. It accounts
for every row, so that it cannot succeed on part of another tool's file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.tables import documents, lines, nnunet, qgis, sheets, ultralytics
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError

__all__ = ["Source", "read_table"]


class Reader(NamedTuple):
    title: str  # for the message about a file that two readers take differently
    read: Callable[[Source], Legend | None]
    suffix: str | None = None  # A file with this extension is its own, whoever else could read it.


JSON_READERS = [
    Reader("a remaplabels convention", documents.read_own),
    Reader("a dataset.json", nnunet.read),
    Reader("Hugging Face's id2label", documents.read_id2label),
    Reader("Hugging Face's label2id", documents.read_label2id),
    Reader("COCO's categories", documents.read_coco),
    Reader("Mapillary's config.json", documents.read_mapillary),
    Reader("Supervisely's meta.json", documents.read_supervisely_meta),
    Reader("Supervisely's machine colours", documents.read_machine_colors),
]
TEXT_READERS = [
    Reader("an Ultralytics data.yaml", ultralytics.read, suffix=".yaml"),
    Reader("a QGIS style", qgis.read_style, suffix=".qml"),
    Reader("a CSV table", sheets.read),
    Reader("CVAT's labelmap.txt", lines.read_cvat),
    Reader("an ITK-SNAP label file", lines.read_itk_snap, suffix=".label"),
    Reader("a FreeSurfer or Slicer table", lines.read_freesurfer, suffix=".ctbl"),
    Reader("a QGIS colour map", qgis.read_color_map, suffix=".clr"),
    Reader("LabelMe's list of names", lines.read_names),
]
NO_JSON_TABLE = "it is no class table that we read. docs/tables.md lists them"
NO_TEXT_TABLE = (
    "found no header row with a 'name' column and 'id', 'r,g,b' or 'color' columns, and it is no table of a tool in "
    "docs/tables.md. A bare list of names must start with 'background', or its first value is unknown"
)


def read_table(source: Source) -> Legend:
    """Read a table with whichever reader knows it."""
    if source.is_json:
        return _read_with(JSON_READERS, source, if_unknown=NO_JSON_TABLE)
    return _read_with(TEXT_READERS, source, if_unknown=NO_TEXT_TABLE)


def _read_with(readers: list[Reader], source: Source, if_unknown: str) -> Legend:
    """Try every reader, so that a file which could be read in two ways is never taken for the wrong one."""
    legends: dict[Reader, Legend] = {}
    faults: dict[Reader, ConventionError] = {}
    for reader in readers:
        try:
            legend = reader.read(source)
        except ConventionError as fault:
            faults[reader] = fault
        else:
            if legend is not None:
                legends[reader] = legend

    for reader in readers:
        if reader.suffix == source.suffix:
            if reader in faults:
                raise faults[reader]
            if reader in legends:
                return legends[reader]
    if legends:
        return _agreed_legend(legends)
    if faults:
        first_fault, *_ = faults.values()
        raise first_fault
    raise ConventionError(if_unknown)


def _agreed_legend(legends: dict[Reader, Legend]) -> Legend:
    """Give the first reader's legend, and raise if another reader found different labels."""
    (reader, legend), *others = legends.items()
    for rival, other in others:
        if other.labels != legend.labels:
            fix = "Remove the one that is not meant, or write the classes as a CSV with 'id' and 'name' columns"
            if reader.suffix and rival.suffix:
                fix = f"Say which by its extension: {reader.suffix} for the first, or {rival.suffix} for the second"
            raise ConventionError(f"it reads both as {reader.title} and as {rival.title}, and they differ. {fix}")
    return legend
