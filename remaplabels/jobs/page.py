"""A report as HTML."""

from __future__ import annotations

import html
from collections.abc import Callable
from typing import TYPE_CHECKING

from remaplabels.text import install_hint, printable

if TYPE_CHECKING:
    from remaplabels.jobs.report import Finding, Report

MOST_ROWS, MOST_PICTURES, MOST_CLASSES = 200, 8, 200

STYLE = """<style>
.rl {font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: auto; overflow-wrap: anywhere}
.rl section {border-left: 4px solid #d97706; padding: 0 1em; margin: 1.5em 0}
.rl section.error {border-color: #dc2626}
.rl h2 {font-size: 1.1em; margin: .3em 0}
.rl pre {background: #8882; padding: .5em; white-space: pre-wrap}
.rl figure {display: inline-block; vertical-align: top; width: 236px; margin: 0 12px 12px 0; font-size: 12px}
.rl img {width: 236px; height: 236px; object-fit: contain; image-rendering: pixelated; background: #111}
.rl td {padding: 0 1em 0 0; text-align: right; white-space: nowrap}
.rl td:first-child {text-align: left}
.rl .bar {background: #2563eb; height: .8em; min-width: 1px}
</style>"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def whole_page(report: Report) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    return f'<!doctype html><html lang="en">{head}<title>Label report</title><body>{fragment(report, painter())}</html>'


def painter() -> Callable[[Finding], tuple[str, str] | None]:
    try:
        from remaplabels.jobs.pictures import draw
    except ModuleNotFoundError as error:
        raise ValueError(f"the HTML report needs scikit-image: {install_hint('html')}") from error
    return draw


def fragment(report: Report, draw: Callable[[Finding], tuple[str, str] | None] = lambda finding: None) -> str:
    parts = [f"<h1>{report.verdict}</h1><p>{'<br>'.join(map(_text, report.summary))}</p>"]
    for (severity, _), findings in report.groups.items():
        first = findings[0]
        parts.append(f'<section class="{severity}"><h2>{first.heading} ({len(findings):,})</h2>')
        parts.append(f"<p>{'<br>'.join(map(_text, first.advice.splitlines()))}</p>")
        parts.append(f"<pre>{_text(first.fix)}</pre>" * bool(first.fix))
        for source, caption in filter(None, map(draw, findings[:MOST_PICTURES])):
            parts.append(f'<figure><img alt="mask" src="{source}"><figcaption>{_text(caption)}</figcaption></figure>')
        rows = [f"<li><b>{_text(f.file)}</b>: {_text(f.detail)}</li>" for f in findings[:MOST_ROWS]]
        rows += [f"<li>and {len(findings) - MOST_ROWS:,} more</li>"] * (len(findings) > MOST_ROWS)
        parts.append(f"<ul>{''.join(rows[:5])}</ul>")
        parts.append(f"<details><summary>The rest</summary><ul>{''.join(rows[5:])}</ul></details>" * (len(rows) > 5))
        parts.append("</section>")
    return f'{STYLE}<div class="rl">{"".join(parts)}{_frequencies(report.classes)}</div>'


def _frequencies(classes: dict[str, int]) -> str:
    if not (total := sum(classes.values())):
        return ""
    rows = [
        f"<tr><td>{_text(name)}</td><td>{count:,}</td><td>{count / total:.2%}</td>"
        f'<td><div class="bar" style="width:{300 * count / total:.0f}px"></div></td></tr>'
        for name, count in list(classes.items())[:MOST_CLASSES]
    ]
    more = f"<p>and {len(classes) - MOST_CLASSES:,} more</p>" * (len(classes) > MOST_CLASSES)
    return f"<h2>Class frequencies, in pixels</h2><table>{''.join(rows)}</table>{more}"
