"""Finding the classes of a label space that no label tells apart, so that a model could learn either for the other."""

from __future__ import annotations

from remaplabels.conventions.space_tables import SpaceTables
from remaplabels.text import listed, printable

MOST_CONFUSIONS = 6  # in the warning


def warning_of_confusions(tables: SpaceTables) -> str | None:
    """Write the warning, or give None if every class can be told from the others."""
    confusions = _described_confusions(tables)
    if not confusions:
        return None
    shown = "; ".join(confusions[:MOST_CONFUSIONS])
    if len(confusions) > MOST_CONFUSIONS:
        shown += f"; and {len(confusions) - MOST_CONFUSIONS} more"
    return (
        f"these datasets cannot tell apart {printable(shown)}. "
        "Every label that may be the one may be the other, so a model can learn either in its place. "
        'Add a dataset that labels them apart, or choose coarser classes, with a list or classes="shared".'
    )


def _described_confusions(tables: SpaceTables) -> list[str]:
    """Describe each as in "left_kidney from right_kidney", and leave out the same the other way round."""
    names = tables.class_names
    descriptions = []
    described_pairs: set[tuple[int, int]] = set()
    for index, others in _confusable(tables).items():
        if all((other, index) in described_pairs for other in others):
            continue
        other_names = listed([names[other] for other in others], most=3)
        descriptions.append(f"{names[index]} from {other_names}")
        described_pairs.update((index, other) for other in others)
    return descriptions


def _confusable(tables: SpaceTables) -> dict[int, list[int]]:
    """For each class that is never without certain others in a label's set, list those others."""
    used_ids: set[int] = set()
    for dataset in tables.datasets.values():
        used_ids.update(dataset.ids)
    used_sets = [tables.sets[set_id] for set_id in used_ids]

    always_with: dict[int, set[int]] = {}
    for classes in map(set, sorted(used_sets, key=len)):  # The smallest come first, so that little is copied.
        for index in classes:
            if index in always_with:
                always_with[index] = always_with[index] & classes  # This makes a new set, as the old one is shared.
            else:
                always_with[index] = classes
    return {index: sorted(classes - {index}) for index, classes in sorted(always_with.items()) if len(classes) > 1}
