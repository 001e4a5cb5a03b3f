"""What is wrong with one label, or with a whole dataset, as it is told to the user."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from remaplabels.dtypes import Array
from remaplabels.explain.causes import Remedy

ERROR, WARNING = "error", "warning"
OUR_FAULT = "This is a fault in remaplabels, and the file may be sound. Please report it."

# Every kind of finding and its heading, the worst first.
KINDS = {
    "unreadable": "cannot be read",
    "failed": "could not be produced",
    "joined": "classes that the mapping would join",
    "stale_cache": "a stale cache",
    "scan": "an image or scan among the labels",
    "names": "labels that do not fit their names",
    "overlap": "classes that overlap",
    "class_files": "one file for each class",
    "edition": "labels of another edition",
    "mixed_editions": "mixed editions",
    "applied_twice": "a table applied twice",
    "instance_ids": "instance ids in place of classes",
    "binary255": "0/255 where indices are expected",
    "greys": "classes stored as greys",
    "stretched": "masks stretched to 255",
    "starts_at_one": "labels that start at 1",
    "bgr": "colours in BGR order",
    "palette": "a palette read the wrong way",
    "no_data": "no-data",
    "class_count": "a label equal to the class count",
    "ignore_value": "an undeclared ignore value",
    "undeclared": "undeclared values",
    "noise": "JPEG or interpolation noise",
    "scaled": "labels scaled like an image",
    "fraction": "fractions",
    "channels": "extra channels",
    "alpha": "transparency",
    "layers": "layers or one-hot channels",
    "two_foregrounds": "both 1 and 255 in a binary mask",
    "segment_names": "segment numbers that vary",
    "one_class": "only one class and ignore",
    "one_value": "one value in every label",
    "empty_channel": "a channel that is always empty",
    "narrow_dtype": "a dtype that cannot hold the classes",
    "dtype_varies": "a dtype that varies",
    "channels_vary": "a channel count that varies",
    "unpaired": "unpaired files",
    "geometry": "labels off their image's grid",
    "conflict": "outputs in the way",
    "lossy": "lossy encoding",
    "interpolation": "interpolated labels",
    "unlike": "files unlike the rest",
    "rotated": "an orientation tag",
    "inverted": "a mask that readers disagree on",
    "dropped": "metadata that was not carried over",
    "emptied": "masks that came out empty",
    "all_ignored": "everything ignored",
    "missing_class": "a common class that is missing",
    "absent_class": "classes that never occur",
}


@dataclass(slots=True)
class Finding:
    """One fault, of one file or sample, or of the whole dataset.

    Attributes:
        file: The file or sample, or the folder if it is about the whole dataset.
        severity: "error" or "warning".
        kind: A word for its cause, which stays the same between releases.
        detail: What was found.
        advice: The likely cause, and what to do.
        fix: A command to paste, or "" if none is proven.
    """

    file: str
    severity: str
    kind: str
    detail: str
    advice: str = ""
    fix: str = ""
    remedy: Remedy | None = field(default=None, repr=False, compare=False)  # from which a fix may be proven
    bad: Array | None = field(default=None, repr=False, compare=False)  # the offending pixel values, for pictures
    key: str | None = field(default=None, repr=False, compare=False)  # of the array in the file, for pictures

    @property
    def heading(self) -> str:
        return f"{self.severity}: {KINDS[self.kind]}"

    @property
    def message(self) -> str:
        return f"{self.detail}. {' '.join(self.advice.splitlines())}".strip()

    @property
    def is_error(self) -> bool:
        return self.severity == ERROR


def root_causes(findings: Iterable[Finding]) -> dict[str, Finding]:
    """One for each file: its first error, or else its first warning."""
    chosen: dict[str, Finding] = {}
    for finding in findings:
        earlier = chosen.setdefault(finding.file, finding)
        if finding.is_error and not earlier.is_error:
            chosen[finding.file] = finding
    return chosen
