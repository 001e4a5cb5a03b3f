"""A report as HTML."""

from __future__ import annotations

import functools
import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from remaplabels.dtypes import Array
from remaplabels.inspection.findings import Finding
from remaplabels.reporting.subject import Declared, Figure, KeyEntry, Subject
from remaplabels.text import install_hint, printable

Painter = Callable[[Subject], Figure | None]  # It gives None for a mask that cannot be drawn.

# These limits keep the page of a large dataset small. The first four are for each kind of finding.
MOST_ROWS = 200
OPEN_ROWS = 5  # The other rows are folded away.
MOST_PICTURES = 8
MOST_ADVICE = 3
MOST_CLASSES = 200
OPEN_KEY_ENTRIES = 12  # The rest of a picture's key is folded away.

FULL_BAR_PIXELS = 300  # The bar of a class that fills the dataset is this wide.
# The masks of these kinds of finding are worth seeing, even with no bad pixels to mark.
ALWAYS_DRAWN = {"interpolation", "unlike", "lossy", "scan", "all_ignored", "channels", "geometry", "missing_class"}
TWO_FOREGROUNDS = (1, 255)

STYLE = """<style>
.rl {font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: auto; overflow-wrap: anywhere}
.rl section {border-left: 4px solid #d97706; padding: 0 1em; margin: 1.5em 0}
.rl section.error {border-color: #dc2626}
.rl h2 {font-size: 1.1em; margin: .3em 0}
.rl pre {background: #8882; padding: .5em; white-space: pre-wrap}
.rl figure {display: inline-block; vertical-align: top; width: 236px; margin: 0 12px 12px 0; font-size: 12px}
.rl img {width: 236px; height: 236px; object-fit: contain; image-rendering: pixelated; background: #111}
.rl .key {list-style: none; margin: .2em 0 0; padding: 0}
.rl .swatch {display: inline-block; width: .9em; height: .9em; margin-right: .5em; border: 1px solid #888}
.rl .swatch.clear {border-style: dashed}
.rl td, .rl th {padding: 0 1em 0 0; text-align: right; white-space: nowrap}
.rl td:first-child, .rl th:first-child {text-align: left}
.rl .bar {background: #2563eb; height: .8em; min-width: 1px}
</style>"""


class ClassRow(NamedTuple):
    """A line of the table of classes."""

    name: str
    pixels: int
    weights: Sequence[float] = ()  # by each of the table's methods; ignored and undeclared pixels have none


class ClassTable(NamedTuple):
    rows: Sequence[ClassRow]
    methods: Sequence[str] = ()  # of weighting, which are none if the weights are not shown


def whole_page(body: str) -> str:
    """Wrap a fragment as a page that can load nothing and run no script."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    return f'<!doctype html><html lang="en">{head}<title>Label report</title><body>{body}</html>'


def load_painter(declared: Declared) -> Painter:
    """Make the function that draws the masks of one page, or say how to install what it needs."""
    try:
        from remaplabels.reporting.coloring import Coloring
        from remaplabels.reporting.pictures import draw
    except ModuleNotFoundError as error:
        raise ValueError(f"the HTML report needs scikit-image: {install_hint('html')}") from error
    return functools.partial(draw, coloring=Coloring(declared))


def fragment(
    *,
    verdict: str,
    summary: Sequence[str],
    groups: Sequence[Sequence[Finding]],
    classes: ClassTable,
    pairs: Mapping[str, Subject],
    draw: Painter | None,
) -> str:
    """A report as HTML, for a page or a notebook. The arguments are as in ``Report``. Without ``draw`` it is text."""
    parts = [f"<h1>{verdict}</h1>{_paragraph(summary)}"]
    bad_values = _bad_values(groups)
    for findings in groups:
        subjects = _subjects_of(findings[:MOST_PICTURES], pairs, bad_values)
        parts += _section(findings, list(_figures(subjects, draw)))
    step = max(1, len(pairs) // MOST_PICTURES)
    samples = [subject._replace(bad=bad_values.get(subject.file)) for subject in list(pairs.values())[::step]]
    figures = list(_figures(samples, draw))
    if figures:
        parts += ["<h2>Some of the masks, over their images</h2>", *figures]
    return f'{STYLE}<div class="rl">{"".join(parts)}{_class_table(classes)}</div>'


def _bad_values(groups: Sequence[Sequence[Finding]]) -> dict[str, Array]:
    """The bad values of each file. Every picture of it marks them, so that they have one colour."""
    bad_values: dict[str, Array] = {}
    for findings in groups:
        for finding in findings:
            if finding.bad is not None:
                bad_values.setdefault(finding.file, finding.bad)
    return bad_values


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _paragraph(lines: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(_escaped, lines))}</p>"


def _section(findings: Sequence[Finding], figures: Sequence[str]) -> Iterator[str]:
    """The findings of one kind: their advice, their fixes, some pictures, and the files."""
    first = findings[0]
    yield f'<section class="{first.severity}"><h2>{first.heading} ({len(findings):,})</h2>'
    distinct_advice = list(dict.fromkeys(finding.advice for finding in findings))
    for advice in distinct_advice[:MOST_ADVICE]:
        yield _paragraph(advice.splitlines())
    for fix in dict.fromkeys(finding.fix for finding in findings if finding.fix):
        yield f"<pre>{_escaped(fix)}</pre>"
    yield from figures
    yield from _file_lists(findings)
    yield "</section>"


def _subjects_of(
    findings: Sequence[Finding], pairs: Mapping[str, Subject], bad_values: Mapping[str, Array]
) -> list[Subject]:
    subjects = []
    for finding in findings:
        without_image = Subject(finding.file, finding.key)
        subject = pairs.get(finding.file, without_image)
        if finding.bad is not None:
            subjects.append(subject._replace(bad=finding.bad))
        elif finding.kind == "two_foregrounds":
            subjects.append(subject._replace(bad=bad_values.get(finding.file), rivals=TWO_FOREGROUNDS))
        elif finding.kind in ALWAYS_DRAWN:
            subjects.append(subject._replace(bad=bad_values.get(finding.file)))
    return subjects


def _figures(subjects: Sequence[Subject], draw: Painter | None) -> Iterator[str]:
    if draw is None:
        return
    for subject in subjects[:MOST_PICTURES]:
        figure = draw(subject)
        if figure is not None:
            caption = f"<figcaption>{_escaped(figure.caption)}{_color_key(figure.color_key)}</figcaption>"
            yield f'<figure><img alt="mask" src="{figure.address}">{caption}</figure>'


def _color_key(entries: Sequence[KeyEntry]) -> str:
    marked_first = sorted(entries, key=lambda entry: not entry.is_marked)  # so that they are never folded away
    rows = [_key_row(entry) for entry in marked_first]
    key = f'<ul class="key">{"".join(rows[:OPEN_KEY_ENTRIES])}</ul>'
    if len(rows) > OPEN_KEY_ENTRIES:
        key += f'<details><summary>The rest</summary><ul class="key">{"".join(rows[OPEN_KEY_ENTRIES:])}</ul></details>'
    return key


def _key_row(entry: KeyEntry) -> str:
    if entry.color is None:
        swatch = '<span class="swatch clear"></span>'
    else:
        swatch = f'<span class="swatch" style="background:#{bytes(entry.color).hex()}"></span>'
    return f"<li>{swatch}<b>{_escaped(entry.value)}</b> {_escaped(entry.name)}</li>"


def _file_lists(findings: Sequence[Finding]) -> Iterator[str]:
    rows = [f"<li><b>{_escaped(finding.file)}</b>: {_escaped(finding.detail)}</li>" for finding in findings[:MOST_ROWS]]
    if len(findings) > MOST_ROWS:
        rows.append(f"<li>and {len(findings) - MOST_ROWS:,} more</li>")
    yield f"<ul>{''.join(rows[:OPEN_ROWS])}</ul>"
    if len(rows) > OPEN_ROWS:
        yield f"<details><summary>The rest</summary><ul>{''.join(rows[OPEN_ROWS:])}</ul></details>"


def _class_table(table: ClassTable) -> str:
    total = sum(row.pixels for row in table.rows)
    if not total:
        return ""
    headings = "".join(f"<th>{heading}</th>" for heading in ("class", "pixels", "share", *table.methods))
    rows = "".join(_class_row(row, total, len(table.methods)) for row in table.rows[:MOST_CLASSES])
    title = "Class frequencies, in pixels"
    notes = []
    if len(table.rows) > MOST_CLASSES:
        notes.append(f"and {len(table.rows) - MOST_CLASSES:,} more")
    if table.methods:
        title += ", and class weights"
        notes.append("Each column of weights is one method of report.class_weights(), and is saved by --json too.")
    text = f"<h2>{title}</h2><table><tr>{headings}</tr>{rows}</table>"
    if notes:
        text += _paragraph(notes)
    return text


def _class_row(row: ClassRow, total: int, weight_columns: int) -> str:
    share = row.pixels / total
    weights = [f"{weight:.4g}" for weight in row.weights]
    if not weights:
        weights = [""] * weight_columns
    bar = f'<div class="bar" style="width:{FULL_BAR_PIXELS * share:.0f}px"></div>'
    cells = [_escaped(row.name), f"{row.pixels:,}", f"{share:.2%}", *weights, bar]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
