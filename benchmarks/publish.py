"""Putting a section's results into docs/benchmarks.md, between its markers."""

import re
from pathlib import Path

from benchmarks.timing import Figure

DOCS = Path(__file__).parent.parent / "docs"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def table(results):
    def marked(text, result):
        return text if result.holds else f"**{text}** ✗"

    if isinstance(results[0], Figure):
        head = ["Job", "Time", "Peak memory"]
        rows = [[r.work, duration(r.seconds), marked(f"{r.peak / 1e6:.0f} MB", r)] for r in results]
    elif not results[0].column:
        head = ["Work", "Ours", "Peer", "Its time", "Speed-up"]
        rows = [[r.work, duration(r.ours), r.peer_name, duration(r.peer), marked(f"{r.ratio:.3g}", r)] for r in results]
    else:
        head, cells = ["Work", *dict.fromkeys(r.column for r in results)], {}
        for r in results:
            floor = f" ({r.ours / r.floor:.2f})" if r.floor and r.column != "64x64" else ""
            cells.setdefault(r.work, []).append(marked(f"{r.ratio:.{2 if r.ratio < 10 else 0}f}{floor}", r))
        rows = [[work, *row] for work, row in cells.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def chart(results):
    import matplotlib.pyplot as plt

    works = list(dict.fromkeys(r.work for r in results))
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 7.5), sharey=True, layout="constrained")
    for column, marker in {"512x512": "s", "street": "o", "BraTS": "D", "512x512x600": "^", "noise": "x"}.items():
        chosen = [r for r in results if r.column == column]
        rows = [works.index(r.work) for r in chosen]
        left.plot([r.ratio for r in chosen], rows, marker, label=column, markersize=5)
        right.plot([r.ours / r.floor for r in chosen], rows, marker, markersize=5)
    for axes, line, title in (
        (left, 2, "speed-up over the fastest unchecked peer"),
        (right, 1.25, "time over the floor"),
    ):
        axes.set(xscale="log", xlabel=f"{title}\n(dashed: the target, {line})")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.axvline(line, color="gray", linestyle="--")
        axes.grid(alpha=0.3)
    left.set_yticks(range(len(works)), works)
    left.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=5)
    figure.savefig(DOCS / "benchmarks.png", dpi=90)


def publish(section, results):
    page = DOCS / "benchmarks.md"
    marks = re.compile(rf"(?s)(<!-- {section} -->\n).*?(<!-- end -->)")
    page.write_text(
        marks.sub(lambda found: f"{found[1]}{table(results)}\n{found[2]}", page.read_text("utf-8")), "utf-8"
    )
    if section == "transforms":
        chart(results)
