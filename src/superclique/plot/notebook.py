"""A summary as a notebook shows it."""

from html import escape

from .captions import Summary, captions_of
from .palette import PENS, VERDICT_COLOURS

_CELL = '<td style="text-align:{};padding:2px 14px 2px 0">{}</td>'


def summary_html(summary: Summary) -> str:
    """The verdict and a small table. Notebooks drop style sheets and scripts, so styles are inline."""
    captions = captions_of(summary)
    colour = VERDICT_COLOURS[captions.verdict]
    rows = [_row(escape(fact.label), fact.value, fact.detail) for fact in captions.facts]
    for total in captions.totals:
        pen = PENS[total.status]
        label = f'<span style="color:{pen.colour}">&#9679;</span> {pen.label}'
        rows.append(_row(label, total.length, total.count))
    rows += [_row(escape(fact.label), fact.value, fact.detail) for fact in captions.estimates]
    rows += [
        _row(escape(each["data"]["name"]), each["verdict"], each["reason"]) for each in summary["scenes"]
    ]
    return (
        f'<div style="border-left:4px solid {colour};padding-left:12px">'
        f'<strong style="color:{colour};font-size:1.3em">{captions.headline}</strong>'
        f"<p>{escape(captions.plainly)}</p><table>{''.join(rows)}</table></div>"
    )


def _row(label_html: str, value: str, detail: str) -> str:
    cells = ("left", label_html), ("right", f"<b>{escape(value)}</b>"), ("left", escape(detail))
    return f"<tr>{''.join(_CELL.format(*cell) for cell in cells)}</tr>"
