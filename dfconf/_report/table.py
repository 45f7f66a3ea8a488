"""One table in text, HTML, LaTeX and CSV. statsmodels' tables do not escape what they show."""

from __future__ import annotations

import csv
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from dfconf._caching import cached_property
from dfconf._report.cells import Number, aligned, csv_field, latex, plain
from dfconf._report.wrapping import MAX_WIDTH, MIN_WIDTH, columns, padded, wrap

_GAP = "  "
# Spaces as wide as a point and a minus. A figure space is as wide as a digit.
_BLANKS = {".": "\u2008", "-": "\u2004"}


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
        The columns that are aligned left. Others are aligned right, unless they are centred.
    rules
        The rows that get a line above them.
    centred
        The columns that are centred, with the decimal points of their numbers in line.
    narrowest
        Text is not wrapped to less than this, to make room for other columns.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"y": [3, 1, 4, 2, 9, 7, 8], "treated": [0, 0, 0, 0, 1, 1, 1]}
    >>> table = dc.experiment("y ~ treated", data).fit().summary().tables[1]
    >>> table.data[1][:5]
    ['treated', '5.500', '0.029', '2.000', '9.000']
    """

    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()
    groups: Sequence[Sequence[tuple[str, int]]] = ()
    left: Sequence[int] = (0,)
    rules: Sequence[int] = ()
    centred: Sequence[int] = ()
    narrowest: int = 12

    @property
    def data(self) -> list[list[str]]:
        """The header and the rows as text."""
        lines = [self.header, *self.rows] if self.header else self.rows
        return [[plain(cell) for cell in line] for line in lines]

    @property
    def fits(self) -> bool:
        """Whether the text has room for all the columns side by side."""
        return _total(self._widths) <= MAX_WIDTH

    @property
    def width(self) -> int:
        """The width of the text, which is at most `MAX_WIDTH`."""
        widest = max(_total(panel._widths) for panel in self.panels())  # noqa: SLF001
        return min(max(MIN_WIDTH, widest), MAX_WIDTH)

    def as_text(self, width: int | None = None) -> str:
        """Plain text, ``width`` columns wide; by default as wide as needed, from 80 to 100."""
        width = width or self.width
        return "\n".join(["=" * width, *self.text_lines(width), "=" * width])

    def text_lines(self, width: int) -> list[str]:
        """Columns that do not fit follow below, with the first one repeated."""
        panels = [["=" * width, *panel._lines(width)] for panel in self.panels()]  # noqa: SLF001
        return [line for panel in panels for line in panel][1:]

    def panels(self) -> list[Table]:
        """The table in parts that each fit the width, with the first column repeated."""
        if self.fits:
            return [self]
        widths, panels = self._widths, [[0, 1]]
        for j in range(2, len(widths)):
            if _total([widths[k] for k in (*panels[-1], j)]) > MAX_WIDTH:
                panels.append([0])
            panels[-1].append(j)
        return list(map(self._only, panels))

    def as_html(self) -> str:
        """A ``table`` element, with all text escaped."""

        def cells(row: Sequence[object], header: bool) -> str:
            parts = []
            for j, cell in enumerate(row):
                tag = "th" if header or j == 0 else "td"
                parts.append(f'<{tag} style="text-align:{self._side(j)}">{_html(cell)}</{tag}>')
            return "".join(parts)

        head = [
            "".join(
                f'<th colspan="{count}" style="text-align:center">{html_text(label)}</th>'
                for label, count in group
            )
            for group in self.groups
        ]
        head += [cells(self.header, True)] if self.header else []
        lines = [f"<tr>{line}</tr>" for line in head]
        for position, row in enumerate(self._cells()):
            rule = ' style="border-top:1px solid"' if position in self.rules else ""
            lines.append(f"<tr{rule}>{cells(row, False)}</tr>")
        return "\n".join(['<table class="simpletable">', *lines, "</table>"])

    def as_latex(self) -> str:
        """A ``tabular`` that needs the booktabs package."""
        alignment = "".join(self._side(j)[0] for j in range(len(self.data[0])))
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        for group in self.groups:
            spans = [rf"\multicolumn{{{count}}}{{c}}{{{latex(text)}}}" for text, count in group]
            lines.append(" & ".join(spans) + r" \\")
        if self.header:
            lines += [" & ".join(map(latex, self.header)) + r" \\", r"\midrule"]
        for position, row in enumerate(self._cells()):
            if position in self.rules:
                lines.append(r"\midrule")
            lines.append(" & ".join(map(latex, row)) + r" \\")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])

    def as_csv(self) -> str:
        """Comma-separated values, with every digit of each single number."""
        groups = [[text for text, count in group for _ in range(count)] for group in self.groups]
        return csv_lines([*groups, *([self.header] if self.header else []), *self.rows])

    def __str__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _side(self, column: int) -> str:
        return "left" if column in self.left else "center" if column in self.centred else "right"

    def _cells(self) -> list[Sequence[object]]:
        """The rows, with the decimal points of each centred column in line."""
        found = enumerate(zip(*self.rows, strict=True))
        return list(zip(*(aligned(c) if j in self.centred else c for j, c in found), strict=True))

    def _headed(self) -> list[Sequence[object]]:
        return [self.header, *self._cells()] if self.header else self._cells()

    @cached_property
    def _widths(self) -> list[int]:
        """Text gives way, the widest first, until the table fits. Numbers never do."""
        widths, least = [], []
        for column in zip(*self._headed(), strict=True):
            sizes = [(columns(_text(cell)), isinstance(cell, Number)) for cell in column]
            widths.append(max(1, *(size for size, _ in sizes)))
            least.append(max(size if firm else min(size, self.narrowest) for size, firm in sizes))
        for group in self.groups:
            for label, span in _spans(group):
                for found in (widths, least):
                    found[span.start] += max(0, columns(plain(label)) - _total(found[span]))
        widths = [
            max(min(width, MAX_WIDTH), floor) for width, floor in zip(widths, least, strict=True)
        ]
        for _ in range(_total(widths) - MAX_WIDTH):
            if not (loose := [j for j, floor in enumerate(least) if widths[j] > floor]):
                break
            widths[max(loose, key=widths.__getitem__)] -= 1
        return widths

    def _only(self, kept: list[int]) -> Table:
        groups = [
            [(label, sum(span.start <= j < span.stop for j in kept)) for label, span in _spans(g)]
            for g in self.groups
        ]
        return replace(
            self,
            rows=[[row[j] for j in kept] for row in self.rows],
            header=[self.header[j] for j in kept if self.header],
            groups=[[span for span in group if span[1]] for group in groups],
            left=[place for place, j in enumerate(kept) if j in self.left],
            centred=[place for place, j in enumerate(kept) if j in self.centred],
        )

    def _lines(self, width: int) -> list[str]:
        widths = list(self._widths)
        spare = max(width - _total(widths), 0)
        growing = [j for j in range(len(widths)) if j not in self.left] or [len(widths) - 1]
        for turn, j in enumerate(growing):
            widths[j] += (spare + turn) // len(growing)
        lines = [
            _GAP.join(padded(plain(label), _total(widths[span]), "right") for label, span in spans)
            for spans in map(_spans, self.groups)
        ]
        for position, row in enumerate(self._headed(), -bool(self.header)):
            if position in self.rules or (self.header and position == 0):
                lines.append("-" * width)
            lines += self._row_lines(list(map(_text, row)), widths)
        return [line.rstrip() for line in lines]

    def _row_lines(self, texts: list[str], widths: list[int]) -> list[str]:
        """A cell with a word too long for its column gets whole lines, beside the row's own."""
        cells = [wrap(text, size) for text, size in zip(texts, widths, strict=True)]
        before: list[str] = []
        after: list[str] = []
        total = _total(widths)
        for j, size in enumerate(widths):
            if max(map(columns, cells[j])) > size:
                cells[j], start = [], _total([*widths[:j], 0])
                for line in wrap(texts[j], total):
                    (after if j else before).append(" " * min(start, total - columns(line)) + line)
        lines = [
            _GAP.join(padded(part, widths[j], self._side(j)) for j, part in enumerate(parts))
            for parts in zip_longest(*cells, fillvalue="")
        ]
        return [*before, *(line for line in lines if line.strip() or not before + after), *after]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _text(cell: object) -> str:
    if not isinstance(cell, Number):
        return plain(cell)
    before, after = (" " * len(part) for part in cell.unseen)
    return before + " " * cell.mark.count("*") + str(cell) + after


def _spans(group: Sequence[tuple[str, int]]) -> list[tuple[str, slice]]:
    spans, start = [], 0
    for label, count in group:
        spans.append((label, slice(start, start + count)))
        start += count
    return spans


def html_text(cell: object) -> str:
    # Notebooks typeset whatever stands between two dollar signs of one text node.
    return html.escape(plain(cell)).replace("$", "<span>$</span>")


def _html(cell: object) -> str:
    if not isinstance(cell, Number):
        return html_text(cell)
    before, after = ("".join(_BLANKS.get(c, "\u2007") for c in part) for part in cell.unseen)
    return before + html_text(cell.text) + after + (f"<sup>{cell.mark}</sup>" if cell.mark else "")


def csv_lines(rows: Sequence[Sequence[object]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(csv_field, row) for row in rows)
    return output.getvalue()
