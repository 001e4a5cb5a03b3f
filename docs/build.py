"""Make the parts of the manual that follow from the code: the list of datasets and the README's picture."""

from pathlib import Path

import numpy as np

import remaplabels as rl
from remaplabels.synthetic import brain

DOCS = Path(__file__).parent
INTRO = """# Datasets

This page is generated from the registry by `python docs/build.py`. `remaplabels show NAME` gives a convention's labels
and sources, and [Conventions](conventions.md) says how to use one or add your own. File patterns are the usual names,
and `--pattern` replaces them.

| Name | Dataset | Classes | Other orders | Pitfalls |
|---|---|---|---|---|
"""


def datasets_page():
    rows = []
    for c in map(rl.get_convention, rl.list_conventions()):
        names, orders = (", ".join(f"`{name}`" for name in names) for names in ((c.name, *c.aliases), c.orders))
        notes = c.pitfalls + f" Sources disagree: {c.disputed}" * bool(c.disputed)
        rows.append(f"| {names} | {c.title} | {c.num_classes} | {orders} | {notes.strip()} |\n")
    return INTRO + "".join(rows)


def before_and_after():
    import matplotlib.pyplot as plt
    from skimage.color import label2rgb

    scans, label = brain(2, (160, 160, 41))
    z = (label > 0).sum((0, 1)).argmax()
    grey, stored = scans["t1c"][..., z].T / scans["t1c"].max(), rl.RemapLabels({3: 4})(label[..., z].T)
    figure, axes = plt.subplots(1, 2, figsize=(5.4, 2.5), layout="constrained")
    panels = (stored, "red", "stored"), (rl.get_convention("brats2021").to_train()(stored), "dodgerblue", "to_train()")
    for ax, (labels, color, title) in zip(axes, panels, strict=True):
        ax.imshow(label2rgb(labels, grey, colors=["gold", "limegreen", color], alpha=0.55).clip(0, 1))
        ax.set_title(f"{title}: {', '.join(map(str, np.unique(labels)))}", fontsize=10)
        ax.axis("off")
    figure.savefig(DOCS / "before_after.png", dpi=90)


if __name__ == "__main__":
    (DOCS / "datasets.md").write_text(datasets_page(), encoding="utf-8")
    before_and_after()
