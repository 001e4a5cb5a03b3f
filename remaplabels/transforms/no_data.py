"""Running steps on a label of which its file marks some pixels as no-data."""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import Fused
from remaplabels.errors import UnknownLabelError, placed
from remaplabels.no_data import WITHOUT_CLASSES, NoDataFound


def run_around_no_data(
    fused: Fused, filled: Array, missing: Array, found: NoDataFound, channels: Channels, name: str | None
) -> Array:
    """``filled`` holds the first step's stand-in where it is ``missing``. The later steps see what no-data becomes."""
    step = fused.steps[0]
    rule = step.no_data_rule()
    if rule.result is None:
        from remaplabels.explain.faults import unit_for

        if rule is WITHOUT_CLASSES:
            advice = "Start with a convention's to_train(), or give the chain read_labels(path).filled(ignore_index)."
        else:
            advice = (
                "This chain has no ignore value to send it to. Use to_train(ignore_index=255), and tell the loss. "
                "For regions, use to_regions(valid_channel=True)."
            )
        error = UnknownLabelError(f"{found.headline(unit_for(missing.shape))}\n{advice}")
        raise placed(error, name, f"{fused.numbers[0]}{step!r}")
    first, rest = fused.first_and_rest
    labels = first.run(filled, channels, name)
    np.copyto(labels, np.array(rule.result, labels.dtype), where=missing)
    return rest.run(labels, channels, name)
