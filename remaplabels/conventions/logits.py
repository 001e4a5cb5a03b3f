"""What can be done with a model's scores without importing torch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.errors import LabelError, LabelShapeError

NOT_FINITE = "the logits hold NaN or infinity, so some pixel has no most probable label"


def require_class_axis(shape: Sequence[int], num_classes: int) -> None:
    """Raise unless logits of this shape have the classes of a space on axis 1."""
    if len(shape) < 2 or shape[1] != num_classes:
        raise LabelShapeError(
            f"logits of shape {tuple(shape)} do not have the space's {num_classes} classes on axis 1\n"
            "Give the model space.num_classes output channels, and keep its batch axis."
        )


def least_probable_in_numpy(logits: Array, sets: Array, results: Array) -> Array:
    """For each pixel, give the result for the row of ``sets`` whose classes have the least softmax probability."""
    weights = logits.astype(np.promote_types(logits.dtype, np.float32))
    highest = weights.max(axis=1, keepdims=True)
    if not np.isfinite(highest).all():
        raise LabelError(NOT_FINITE)
    weights -= highest
    np.exp(weights, out=weights)  # Dividing by their sum would not change which is least.
    totals = np.tensordot(weights, sets.astype(weights.dtype), axes=(1, 1))
    rows: Array = totals.argmin(axis=-1)
    return np.take(results, rows)
