"""Laying out a table in the form that is fastest to look up. ``kernel.look_up`` has the code that reads each form.

The forms of ``by_vectors`` look up a whole vector of keys at once, but suit only simple tables. Those of ``by_runs``
look up one key for each run of equal keys.
"""

from __future__ import annotations

from remaplabels.dtypes import DType
from remaplabels.engine.cpu.table_forms.by_runs import as_dense, as_hashed
from remaplabels.engine.cpu.table_forms.by_vectors import as_ranges, as_shuffle, as_spans
from remaplabels.engine.cpu.table_forms.segments import LaidOutTable, Segments
from remaplabels.engine.table import Table


def fastest_form(table: Table, key_dtype: DType, *, can_shuffle: bool) -> LaidOutTable:
    """Lay out a table for keys of one dtype. ``can_shuffle`` says whether the processor can shuffle bytes."""
    segments = Segments(table, key_dtype)
    spans = as_spans(segments)
    if spans is not None:
        return spans

    candidates = [as_ranges(segments)]
    if can_shuffle:
        candidates.append(as_shuffle(segments))
    possible_forms = [form for form in candidates if form is not None]
    if possible_forms:
        return min(possible_forms, key=lambda form: form.size)  # a range costs about as much as a group

    dense = as_dense(segments)
    if dense is not None:
        return dense
    return as_hashed(segments)
