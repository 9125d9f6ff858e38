"""Results as text for a terminal and as HTML for a notebook."""

import math
import textwrap
from collections.abc import Sequence
from datetime import datetime
from html import escape
from typing import Any, NamedTuple

_WIDTH = 100
# White on these has a contrast of at least 4.5 to 1, in a light or a dark notebook.
_COLORS = {"pass": "#1a7f37", "inconclusive": "#9a6700", "fail": "#cf222e"}
_CELL = "padding:0.25em 0.75em;border-bottom:1px solid #8884"
# These classes stop Jupyter from reading the dollars in a label as mathematics.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


class Headline(NamedTuple):
    """A result's first line, coloured in HTML by its status: "pass", "inconclusive" or "fail"."""

    text: str
    status: str


class Table(list[dict[str, Any]]):
    """A list with one dict a row, which prints as a table.

    ``pandas.DataFrame(table)`` and ``polars.DataFrame(table)`` convert it.
    """

    def _cells(self) -> list[list[str]]:
        return [[number(value) for value in row.values()] for row in self]

    def __repr__(self) -> str:
        if not self:
            return "(no rows)"
        # Two header lines keep a wide table inside a terminal.
        heads = [name.replace("_", " ").rpartition(" ") for name in self[0]]
        lines = [[head[0] for head in heads], [head[2] for head in heads], *self._cells()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligns = ["<" if isinstance(value, str) else ">" for value in self[0].values()]
        layout = "  ".join(f"{{:{a}{width}}}" for a, width in zip(aligns, widths, strict=True))
        return "\n".join(layout.format(*line).rstrip() for line in lines if any(line))

    def _repr_html_(self) -> str:
        first = self[0] if self else {}
        aligns = ["left" if isinstance(value, str) else "right" for value in first.values()]

        def line(tag: str, cells: list[str]) -> str:
            styled = (
                f'<{tag} style="{_CELL};text-align:{align}">{cell}</{tag}>'
                for cell, align in zip(cells, aligns, strict=True)
            )
            return f"<tr>{''.join(styled)}</tr>"

        head = line("th", [escape(name.replace("_", " ")) for name in first])
        body = "".join(
            line("td", [_cell_html(name, value) for name, value in row.items()]) for row in self
        )
        return (
            f'<table class="{_NO_MATHEMATICS}" style="border-collapse:collapse;margin:0.75em 0">'
            f"<thead>{head}</thead><tbody>{body}</tbody></table>"
        )


class Checklist(list[tuple[str, str]]):
    """Lines of text, each after its status."""


Block = Headline | Checklist | Table | str


class Printable:
    """A result made of a headline, paragraphs and tables."""

    def _blocks(self) -> Sequence[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(_block_text, self._blocks()))

    def _repr_html_(self) -> str:
        return f'<div class="{_NO_MATHEMATICS}">{"".join(map(_block_html, self._blocks()))}</div>'


def _block_text(block: Block) -> str:
    if isinstance(block, Table):
        return repr(block)
    if isinstance(block, Checklist):
        return _wrap("\n".join(f"[{status}] {text}" for status, text in block))
    return _wrap(block.text if isinstance(block, Headline) else block)


def _block_html(block: Block) -> str:
    if isinstance(block, Table):
        return block._repr_html_()
    if isinstance(block, Headline):
        return f'<p style="font-size:1.15em">{_badge(block.text, block.status)}</p>'
    if isinstance(block, Checklist):
        return "".join(f"<p>{_badge(status, status)} {escape(text)}</p>" for status, text in block)
    return "<p>" + escape(block).replace("\n", "<br>") + "</p>"


def _cell_html(name: str, value: Any) -> str:
    if name == "status" and value in _COLORS:
        return _badge(value, status=value)
    if name == "drifted" and value:
        return _badge(number(value), status="fail")
    return escape(number(value))


def _badge(text: str, status: str) -> str:
    style = f"background:{_COLORS[status]};color:#fff;padding:0.1em 0.5em;border-radius:0.3em"
    return f'<strong style="{style}">{escape(text)}</strong>'


def _wrap(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for line in text.splitlines()
    )


def number(value: Any) -> str:
    """Write a table cell: counts in full, other numbers to three digits, a dash for none."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:#.3g}".rstrip(".")
    return name_of(value)


def name_of(value: Any) -> str:
    """Write a user's value, and a midnight as its date."""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def percent(rate: float) -> str:
    """Write a rate as a percentage with three digits, however small it is."""
    return f"{100 * rate:.3g}%"
