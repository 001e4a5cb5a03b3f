"""Make the parts of the manual that follow from the code: the datasets, the vocabulary and the README's picture."""

from pathlib import Path

import numpy as np

import remaplabels as rl
from remaplabels.catalog.vocabulary import topics
from remaplabels.synthetic import brain

DOCS = Path(__file__).parent
INTRO = """# Datasets

This page is generated from the registry by `python docs/build.py`. `remaplabels show NAME` gives a convention's labels
and sources, and [Load a dataset's labels](conventions.md) says how to use one or add your own.
File patterns are the usual names, and `--pattern` replaces them.

| Name | Dataset | Classes | Other class orders | Pitfalls |
|---|---|---|---|---|
"""
VOCABULARY_INTRO = """# Vocabulary

This page is generated from `remaplabels/catalog/relations/` by `python docs/build.py`. It lists the classes that
`keep`, `to` and [label spaces](spaces.md) rest on. A class of your own that has one of these names is that class.

A class that *is* some parts is nothing but those, and one that *has* them is more. It *may have* a part on which the
tables in the last column disagree. Where `model` is among the sources, all or part of the relation is model-labelled,
from the meaning of the words. `remaplabels show NAME` gives the relations that hold for one dataset only.
"""
VERBS = {"also_called": "is also called", "is": "is", "has": "has", "may_have": "may have"}


def vocabulary_page():
    lines = [VOCABULARY_INTRO]
    sources = {}
    for topic in topics():
        sources |= topic["sources"]
        lines += [f"## {topic['title']}", "", "| Class | Relation | Classes | Sources |", "|---|---|---|---|"]
        for relation in topic["relations"]:
            (kind,) = relation.keys() & VERBS.keys()
            others = ", ".join(relation[kind])
            cited = ", ".join(relation["sources"])
            lines.append(f"| `{relation['class']}` | {VERBS[kind]} | {others} | {cited} |")
        lines += ["", f"These have no parts, and are part of nothing: {', '.join(topic['unrelated'])}.", ""]
    lines += ["## Sources", "", "| Source | Where |", "|---|---|"]
    lines += [f"| `{name}` | {where} |" for name, where in sorted(sources.items())]
    return "\n".join(lines) + "\n"


def as_code(names):
    return ", ".join(f"`{name}`" for name in names)


def datasets_page():
    rows = []
    for convention in map(rl.get_convention, rl.list_conventions()):
        notes = convention.pitfalls
        if convention.disputed:
            notes += f" Sources disagree: {convention.disputed}"
        names = as_code([convention.name, *convention.aliases])
        cells = [names, convention.title, str(convention.num_classes), as_code(convention.orders), notes.strip()]
        rows.append(f"| {' | '.join(cells)} |\n")
    return INTRO + "".join(rows)


def draw_labels(panel, labels, scan, title, last_color):
    from skimage.color import label2rgb

    picture = label2rgb(labels, scan, colors=["gold", "limegreen", last_color], alpha=0.55)
    values = ", ".join(map(str, np.unique(labels)))
    panel.imshow(picture.clip(0, 1))
    panel.set_title(f"{title}: {values}", fontsize=10)
    panel.axis("off")


def before_and_after():
    import matplotlib.pyplot as plt

    scans, label = brain(2, (160, 160, 41))
    largest_slice = (label > 0).sum((0, 1)).argmax()
    scan = scans["t1c"][..., largest_slice].T / scans["t1c"].max()
    stored = rl.RemapLabels({3: 4})(label[..., largest_slice].T)
    classes = rl.get_convention("brats2021").to_train()(stored)

    figure, (left, right) = plt.subplots(1, 2, figsize=(5.4, 2.5), layout="constrained")
    draw_labels(left, stored, scan, "stored", last_color="red")
    draw_labels(right, classes, scan, "to_train()", last_color="dodgerblue")
    figure.savefig(DOCS / "before_after.png", dpi=90)


PAGES = {"datasets.md": datasets_page, "vocabulary.md": vocabulary_page}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (DOCS / name).write_text(make(), encoding="utf-8")
    before_and_after()
