"""Finding the class table that a tool exported with its masks, for a user who has named none."""

from __future__ import annotations

import os
import shlex

from remaplabels.catalog.files import read_legend
from remaplabels.errors import ConventionError

# As CVAT, nnU-Net, LabelMe, Roboflow and datasets on Kaggle name theirs.
TABLE_NAMES = "labelmap.txt", "dataset.json", "class_names.txt", "_classes.csv", "class_dict.csv"


def table_hint(root: str) -> str | None:
    """A sentence on the table that lies in this folder of labels or beside it, if there is one that can be read."""
    if not os.path.isdir(root):
        return None
    for folder in root, os.path.join(root, os.pardir):
        for name in TABLE_NAMES:
            path = os.path.normpath(os.path.join(folder, name))
            if _is_table(path):
                return f"There is a class table here. If it is theirs, pass --convention {shlex.quote(path)}"
    return None


def _is_table(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        read_legend(path)
    except ConventionError:
        return False
    return True
