"""What is wrong with one label, or with a whole dataset, as it is told to the user."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from remaplabels.dtypes import Array
from remaplabels.explain.causes import WRITE_AGAIN, Remedy

Severity = Literal["error", "warning"]
ERROR: Severity = "error"
WARNING: Severity = "warning"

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

    ``audit``, ``convert`` and ``check_dataset`` make them, and list them in ``Report.findings``.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> np.save("mask.npy", np.uint8([[0, 1], [1, 9]]))
    >>> (finding,) = rl.audit("mask.npy", num_classes=2).findings
    >>> finding.file, finding.severity, finding.kind
    ('mask.npy', 'error', 'undeclared')
    >>> finding.detail
    'label 9 is outside 0..1 (1 pixel, first at (1, 1))'

    In a program, go by ``kind`` and ``severity``. The wording of the other fields may change between releases.

    Args:
        file: The file or sample, or the folder if it is about the whole dataset.
        severity: An ``"error"`` makes the report fail, and a ``"warning"`` does not.
        kind: A word for its cause, which stays the same between releases.
        detail: What was found.
        advice: The likely cause, and what to do. It may have several lines.
        fix: A command to paste, or ``""`` if none is proven to work.
        remedy: Internal. What would undo the fault, from which ``fix`` is worked out.
        bad: Internal. The values or colours at fault, which the HTML page highlights.
        key: Internal. The name of the label's array in its file, by which the HTML page reads it again.
    """

    file: str
    severity: Literal["error", "warning"]
    kind: str
    detail: str
    advice: str = ""
    fix: str = ""
    remedy: Remedy | None = field(default=None, repr=False, compare=False)
    bad: Array | None = field(default=None, repr=False, compare=False)
    key: str | None = field(default=None, repr=False, compare=False)

    @property
    def heading(self) -> str:
        """The title under which a report groups it, such as ``"error: undeclared values"``."""
        return f"{self.severity}: {KINDS[self.kind]}"

    @property
    def message(self) -> str:
        """The detail and the advice, on one line."""
        advice = " ".join(self.advice.splitlines())
        return f"{self.detail}. {advice}".strip()

    @property
    def is_error(self) -> bool:
        """Whether it is an error, and so makes ``Report.ok`` false."""
        return self.severity == ERROR


def root_causes(findings: Iterable[Finding]) -> dict[str, Finding]:
    """One for each file: its first error, or else its first warning.

    An error that any conversion mends, such as equal channels, gives way to one that needs a certain conversion.
    """
    chosen: dict[str, Finding] = {}
    for finding in findings:
        earlier = chosen.setdefault(finding.file, finding)
        is_more_specific = earlier.remedy == WRITE_AGAIN and finding.remedy is not None
        if finding.is_error and (is_more_specific or not earlier.is_error):
            chosen[finding.file] = finding
    return chosen
