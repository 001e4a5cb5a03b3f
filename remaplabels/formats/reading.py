"""Reading a label: as its file stores it, or by the names of its classes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from remaplabels.dtypes import Array, smallest
from remaplabels.errors import LabelFileError, LabelFractionError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import StrPath, naming_the_file, open_labels
from remaplabels.transforms.values import CastLabelDtype

if TYPE_CHECKING:
    from remaplabels.catalog.legend import Legend
    from remaplabels.conventions.convention import Convention


def read_labels(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    key: str | None = None,
    by_name: Convention | str | os.PathLike[str] | None = None,
    overlap: Literal["error", "first", "last", "channels"] | Sequence[str] = "error",
) -> LabelFile:
    """Read the stored labels: a palette's indices, all 16 bits, the whole numbers behind a NIfTI's scaling.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.write_labels("mask.png", np.uint16([[0, 1, 300]]))
    >>> np.asarray(rl.read_labels("mask.png"))
    array([[  0,   1, 300]], dtype=uint16)

    With ``by_name``, a folder that has a file for each class is read as one label. A pixel that two classes claim is
    an error, until ``overlap`` says which of them wins:

    >>> rl.write_labels("case/liver.png", np.uint8([[0, 1, 1]]))
    >>> rl.write_labels("case/tumor.png", np.uint8([[0, 0, 1]]))
    >>> organs = rl.Convention.from_names(["background", "liver", "tumor"])
    >>> np.asarray(rl.read_labels("case", by_name=organs, overlap="last")).tolist()
    [[0, 1, 2]]

    Args:
        path: The file. Its extension says what format it is. With ``by_name``, it may also be a folder or a list
            that has a file for each class, named after it.
        key: The array to read from an ``.npz`` or HDF5 file. By default it is the only one, or the only one that is
            named like a label.
        by_name: A convention, its name or the path of its table. Each class is then found by its name, whatever its
            number in the file, and comes out as that convention stores it.
        overlap: What becomes of a pixel that several classes claim: ``"error"``; the ``"first"`` or the ``"last"`` of
            them in the convention's order; or the first of them in a list of names. ``"channels"`` keeps them all,
            and gives a last axis with a channel of 0 and 1 for each class.

    Returns:
        A ``LabelFile``, which any transform takes. ``np.asarray`` of it is the array, in the axis order of the
        format's usual library.

    Raises:
        LabelFileError: If the file is damaged, or holds something that would be lost. The message names it.
        LabelError: With ``by_name``, for a name that the convention lacks, files on different grids, or an overlap.
        LabelFractionError: If a NIfTI's scaling gives values that are not whole numbers.
        ValueError: If ``overlap`` is given without ``by_name``.
        TypeError: If several paths are given without ``by_name``, or that is not a convention.
    """
    if by_name is not None:
        return _read_by_name(path, by_name, overlap, key)
    if overlap != "error":
        raise ValueError("overlap= is for classes that are found by name: pass by_name= too")
    if not isinstance(path, str | os.PathLike):
        raise TypeError("several files are read as one label only by name: pass by_name=, or one path")
    with naming_the_file(path):
        if os.path.isdir(path):
            raise LabelFileError("it is a folder. If it has a file for each class, pass by_name=")
        file = open_labels(path, key)
        array = file.array
    if file.scaled:
        array = _whole_numbers(array, str(path))
        file.dtype = smallest(int(array.min()), int(array.max()))
        file.array = array.astype(file.dtype)
    return file


def _whole_numbers(array: Array, name: str) -> Array:
    """The whole numbers behind a file's scaling.

    The cast's own error would advise a tolerance, which ``read_labels`` does not take, so another is raised.
    """
    try:
        whole: Array = CastLabelDtype(array.dtype).apply(array, name=name)
    except LabelFractionError:
        from remaplabels.explain.rejections import fractions_in_a_file

        raise fractions_in_a_file(array, name) from None
    return whole


def _read_by_name(
    path: StrPath | Iterable[StrPath], table: Legend | StrPath, overlap: str | Sequence[str], key: str | None
) -> LabelFile:
    from remaplabels.catalog.files import resolve_legend  # Most programs need none of these modules.
    from remaplabels.catalog.legend import Legend
    from remaplabels.formats.by_name.cases import one_case
    from remaplabels.formats.by_name.merging import merge
    from remaplabels.formats.by_name.winners import winners

    if not isinstance(table, Legend | str | os.PathLike):
        raise TypeError(f"by_name takes a convention, such as Convention.from_names([...]), not {table!r:.60}")
    if isinstance(table, Legend):
        legend = table
    else:
        legend = resolve_legend(table)
    winners(overlap, legend)  # This raises for a mistake in ``overlap`` before any file is read.
    return merge(one_case(path, legend), legend, key=key).label(overlap)
