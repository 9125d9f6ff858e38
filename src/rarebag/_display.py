"""Results as text for a terminal and as HTML for a notebook."""

import math
import textwrap
from html import escape
from typing import Any

_WIDTH = 100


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
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        head = row("th", [name.replace("_", " ") for name in (self[0] if self else ())])
        body = "".join(row("td", cells) for cells in self._cells())
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


class Printable:
    """A result made of paragraphs and tables."""

    def _blocks(self) -> list[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            repr(block) if isinstance(block, Table) else _wrap(block) for block in self._blocks()
        )

    def _repr_html_(self) -> str:
        parts = (
            block._repr_html_()
            if isinstance(block, Table)
            else "<p>" + escape(block).replace("\n", "<br>") + "</p>"
            for block in self._blocks()
        )
        # The classes stop Jupyter from reading the dollars in a label as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _wrap(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for line in text.splitlines()
    )


def number(value: Any) -> str:
    """Write a table cell: counts in full, other numbers to three digits, a dash for none."""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:#.3g}".rstrip(".")
    return str(value)


def percent(rate: float) -> str:
    """Write a rate as a percentage with three digits, however small it is."""
    return f"{100 * rate:.3g}%"
