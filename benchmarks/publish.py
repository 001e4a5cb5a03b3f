"""Putting a section's results into docs/benchmarks.md, between that section's markers."""

import re
from pathlib import Path

from benchmarks.results import NEAR_THE_FLOOR, Footprint

DOCS = Path(__file__).parent.parent / "docs"
CHART_MARKERS = {"512x512": "s", "street": "o", "BraTS": "D", "512x512x600": "^", "noise": "x"}
USUAL_SPEEDUP = 2  # the target for most shapes, which the chart draws as a line


def publish(section, results):
    page = DOCS / "benchmarks.md"
    markers = re.compile(rf"(?s)(<!-- {section} -->\n).*?(<!-- end -->)")
    text = markers.sub(lambda found: f"{found[1]}{table(results)}\n{found[2]}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    if section == "transforms":
        draw_chart(results)


def table(results):
    """The results as a Markdown table, in the layout that suits them."""
    if isinstance(results[0], Footprint):
        return _table_of_footprints(results)
    if results[0].column:
        return _grid_of_speedups(results)
    return _table_of_comparisons(results)


def _table_of_footprints(results):
    rows = []
    for result in results:
        memory = _marked_if_missed(f"{result.peak_memory / 1e6:.0f} MB", result)
        rows.append([result.work, _duration(result.seconds), memory])
    return _markdown(["Job", "Time", "Peak memory"], rows)


def _table_of_comparisons(results):
    rows = []
    for result in results:
        speedup = _marked_if_missed(f"{result.speedup:.3g}", result)
        rows.append([result.work, _duration(result.our_time), result.peer, _duration(result.peer_time), speedup])
    return _markdown(["Work", "Ours", "Peer", "Its time", "Speed-up"], rows)


def _grid_of_speedups(results):
    cells_by_work = {}
    for result in results:
        cells_by_work.setdefault(result.work, []).append(_grid_cell(result))
    rows = [[work, *cells] for work, cells in cells_by_work.items()]
    return _markdown(["Work", *_distinct(result.column for result in results)], rows)


def _grid_cell(result):
    if result.speedup < 10:
        text = f"{result.speedup:.2f}"
    else:
        text = f"{result.speedup:.0f}"
    # On the smallest masks the time is that of the call itself, so the floor says nothing.
    if result.floor_time is not None and result.column != "64x64":
        text += f" ({result.time_over_floor:.2f})"
    return _marked_if_missed(text, result)


def _marked_if_missed(text, result):
    if result.holds:
        return text
    return f"**{text}** ✗"


def _duration(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms"


def _markdown(heading, rows):
    rule = ["---"] * len(heading)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *rows])


def _distinct(names):
    """Each name once, in the order in which they first come."""
    return list(dict.fromkeys(names))


def draw_chart(results):
    """Draw the speed-up and the time over the floor of each work, for the main shapes of mask."""
    import matplotlib.pyplot as plt

    works = _distinct(result.work for result in results)
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 7.5), sharey=True, layout="constrained")
    for column, marker in CHART_MARKERS.items():
        chosen = [result for result in results if result.column == column]
        rows = [works.index(result.work) for result in chosen]
        left.plot([result.speedup for result in chosen], rows, marker, label=column, markersize=5)
        right.plot([result.time_over_floor for result in chosen], rows, marker, markersize=5)
    _label_axis(left, "speed-up over the fastest unchecked peer", target=USUAL_SPEEDUP)
    _label_axis(right, "time over the floor", target=NEAR_THE_FLOOR)
    left.set_yticks(range(len(works)), works)
    left.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(CHART_MARKERS))
    figure.savefig(DOCS / "benchmarks.png", dpi=90)


def _label_axis(axes, title, *, target):
    axes.set(xscale="log", xlabel=f"{title}\n(dashed: the target, {target})")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(target, color="gray", linestyle="--")
    axes.grid(alpha=0.3)
