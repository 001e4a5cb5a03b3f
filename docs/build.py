"""Make the parts of the manual that follow from the code: the datasets, the vocabulary and the README's picture."""

from pathlib import Path

import numpy as np

import remaplabels as rl
from remaplabels.catalog.vocabulary import topics
from remaplabels.synthetic import brain

DOCS = Path(__file__).parent
INTRO = """# Datasets

This page is generated from the registry by `python docs/build.py`. `remaplabels show NAME` gives a convention's labels
and sources, and [Conventions](conventions.md) says how to use one or add your own. File patterns are the usual names,
and `--pattern` replaces them.

| Name | Dataset | Classes | Other orders | Pitfalls |
|---|---|---|---|---|
"""
VOCABULARY_INTRO = """# Vocabulary

This page is generated from `remaplabels/catalog/relations/` by `python docs/build.py`. It lists the classes that
[meanings](conventions.md#meanings) rest on. A class of your own that has one of these names is that class.

A class that *is* some parts is nothing but those, and one that *has* them is more. It *may have* a part on which the
tables in the last column disagree. Where `model` is among the sources, all or part of the relation is model-labelled,
from the meaning of the words. `remaplabels show NAME` gives the relations that hold for one dataset only.
"""
VERBS = {"also_called": "is also called", "is": "is", "has": "has", "may_have": "may have"}


def vocabulary_page():
    lines, sources = [VOCABULARY_INTRO], {}
    for topic in topics():
        sources |= topic["sources"]
        lines += [f"## {topic['title']}", "", "| Class | Relation | Classes | Sources |", "|---|---|---|---|"]
        for relation in topic["relations"]:
            (kind,) = relation.keys() & VERBS.keys()
            others, cited = ", ".join(relation[kind]), ", ".join(relation["sources"])
            lines.append(f"| `{relation['class']}` | {VERBS[kind]} | {others} | {cited} |")
        lines += ["", f"These have no parts, and are part of nothing: {', '.join(topic['unrelated'])}.", ""]
    lines += ["## Sources", "", "| Source | Where |", "|---|---|"]
    lines += [f"| `{name}` | {where} |" for name, where in sorted(sources.items())]
    return "\n".join(lines) + "\n"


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


PAGES = {"datasets.md": datasets_page, "vocabulary.md": vocabulary_page}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (DOCS / name).write_text(make(), encoding="utf-8")
    before_and_after()
