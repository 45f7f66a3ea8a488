"""One table in text, HTML, LaTeX and CSV. statsmodels' tables do not escape what they show."""

from __future__ import annotations

import csv
import html
import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from dfconf._report.cells import csv_field, latex, plain

MIN_WIDTH, MAX_WIDTH = 80, 100
_GAP = 2
_NARROWEST_WRAP = 12


@dataclass(frozen=True)
class Table:
    """Rows of cells under an optional header.

    Parameters
    ----------
    rows
        A cell is a `Number`, or anything else, which is shown as text.
    header
        One label per column.
    groups
        Lines of (label, number of columns) above the header.
    left
        The columns that are aligned left, and that wrap when the table is too wide.
    rules
        The rows that get a line above them.
    """

    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()
    groups: Sequence[Sequence[tuple[str, int]]] = ()
    left: Sequence[int] = (0,)
    rules: Sequence[int] = ()

    @property
    def data(self) -> list[list[str]]:
        """The header and the rows as text."""
        lines = [self.header, *self.rows] if self.header else self.rows
        return [[plain(cell) for cell in line] for line in lines]

    @property
    def width(self) -> int:
        widths = self._widths()
        return max(MIN_WIDTH, sum(widths) + _GAP * (len(widths) - 1))

    def as_text(self, width: int | None = None) -> str:
        width = width or self.width
        return "\n".join(["=" * width, *self.text_lines(width), "=" * width])

    def text_lines(self, width: int) -> list[str]:
        widths = self._widths()
        spare = width - sum(widths) - _GAP * (len(widths) - 1)
        growing = [j for j in range(len(widths)) if j not in self.left] or [len(widths) - 1]
        for turn, j in enumerate(growing):
            widths[j] += (spare + turn) // len(growing)

        gap = " " * _GAP
        lines = []
        for group in self.groups:
            labels = [
                plain(label).rjust(sum(widths[span]) + _GAP * (span.stop - span.start - 1))
                for label, span in _spans(group)
            ]
            lines.append(gap.join(labels).rstrip())
        for position, row in enumerate(self.data, -bool(self.header)):
            if position in self.rules or (self.header and position == 0):
                lines.append("-" * width)
            wrapped = [
                textwrap.wrap(text, size) if len(text) > size else [text]
                for text, size in zip(row, widths, strict=True)
            ]
            for parts in zip_longest(*wrapped, fillvalue=""):
                padded = [
                    part.ljust(widths[j]) if j in self.left else part.rjust(widths[j])
                    for j, part in enumerate(parts)
                ]
                lines.append(gap.join(padded).rstrip())
        return lines

    def as_html(self) -> str:
        def cells(row: Sequence[object], header: bool) -> str:
            parts = []
            for j, cell in enumerate(row):
                tag = "th" if header or j == 0 else "td"
                side = "left" if j in self.left else "right"
                parts.append(f'<{tag} style="text-align:{side}">{html_text(cell)}</{tag}>')
            return "".join(parts)

        head = [
            "".join(
                f'<th colspan="{count}" style="text-align:center">{html_text(label)}</th>'
                for label, count in group
            )
            for group in self.groups
        ]
        head += [cells(self.header, True)] if self.header else []
        lines = [f"<tr>{line}</tr>" for line in (*head, *(cells(r, False) for r in self.rows))]
        return "\n".join(['<table class="simpletable">', *lines, "</table>"])

    def as_latex(self) -> str:
        """A ``tabular`` that needs the booktabs package."""
        alignment = "".join("l" if j in self.left else "r" for j in range(len(self.data[0])))
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        for group in self.groups:
            spans = [rf"\multicolumn{{{count}}}{{c}}{{{latex(text)}}}" for text, count in group]
            lines.append(" & ".join(spans) + r" \\")
        if self.header:
            lines += [" & ".join(map(latex, self.header)) + r" \\", r"\midrule"]
        for position, row in enumerate(self.rows):
            lines += [r"\midrule"] * (position in self.rules)
            lines.append(" & ".join(map(latex, row)) + r" \\")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])

    def as_csv(self) -> str:
        groups = [[text for text, count in group for _ in range(count)] for group in self.groups]
        return csv_lines([*groups, *([self.header] if self.header else []), *self.rows])

    def __str__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _widths(self) -> list[int]:
        widths = [max(1, *map(len, column)) for column in zip(*self.data, strict=True)]
        for group in self.groups:
            for label, span in _spans(group):
                room = sum(widths[span]) + _GAP * (span.stop - span.start - 1)
                widths[span.start] += max(0, len(plain(label)) - room)
        for _ in range(sum(widths) + _GAP * (len(widths) - 1) - MAX_WIDTH):
            widest = max(self.left, key=widths.__getitem__, default=None)
            if widest is None or widths[widest] <= _NARROWEST_WRAP:
                break
            widths[widest] -= 1
        return widths


def _spans(group: Sequence[tuple[str, int]]) -> list[tuple[str, slice]]:
    spans, start = [], 0
    for label, count in group:
        spans.append((label, slice(start, start + count)))
        start += count
    return spans


def html_text(cell: object) -> str:
    # Notebooks typeset whatever stands between two dollar signs of one text node.
    return html.escape(plain(cell)).replace("$", "<span>$</span>")


def csv_lines(rows: Sequence[Sequence[object]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(csv_field, row) for row in rows)
    return output.getvalue()
