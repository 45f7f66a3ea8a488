"""A title, tables and notes, and the two tables that every family's summary has."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from dfconf._report.cells import latex, numbers, plain, pvalue
from dfconf._report.table import Table, csv_lines, html_text
from dfconf._report.wrapping import wrap
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

# Without graphicx, a wide table reaches equally into both margins.
_WITHIN_LINE = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\makebox[\linewidth]{\usebox0}"
)


@dataclass(frozen=True, repr=False)
class Summary:
    """Results for reading. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    tables : list
        Each has ``data`` and the same four ``as_`` methods.
    notes : list of str

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"y": [3, 1, 4, 2, 9, 7, 8], "treated": [0, 0, 0, 0, 1, 1, 1]}
    >>> summary = dc.experiment("y ~ treated", data).fit().summary()
    >>> summary.title, len(summary.tables)
    ('Randomisation Inference', 2)
    >>> summary.notes[0][:46]
    'The randomisation interval is exact: 97.1429%.'
    """

    title: str
    tables: Sequence[Table]
    notes: Sequence[str] = ()

    def as_text(self) -> str:
        """Plain text of at most 100 columns. Labels wrap between words.

        Returns
        -------
        str
        """
        width = max(table.width for table in self.tables)
        lines = [line.center(width).rstrip() for line in wrap(plain(self.title), width)]
        for table in self.tables:
            lines += ["=" * width, *table.text_lines(width)]
        lines.append("=" * width)
        if self.notes:
            lines += ["", "Notes:"]
        for note in self._numbered():
            lines += wrap(plain(note), width, "    ")
        return "\n".join(lines)

    def as_html(self) -> str:
        """A ``div`` with the title, the tables and the notes, with all text escaped.

        Returns
        -------
        str
        """
        tables = [table.as_html() for table in self.tables]
        notes = "<br>\n".join(map(html_text, self._numbered()))
        title = f"<p><strong>{html_text(self.title)}</strong></p>"
        return "\n".join(["<div>", title, *tables, f"<p>{notes}</p>", "</div>"])

    def as_latex(self, *, caption: str | None = None, label: str | None = None) -> str:
        r"""The tables and notes for a document that loads the booktabs package.

        Columns that have no room continue below, as in the text. If the document also loads
        graphicx, a table that is still wider than the line is scaled to fit.

        Parameters
        ----------
        caption : str, optional
            Plain text that replaces the title, and makes the whole a floating ``table``.
        label : str, optional
            The key for ``\ref``. It too makes a float.

        Returns
        -------
        str

        Examples
        --------
        >>> import dfconf as dc
        >>> data = {"y": [3, 1, 4, 2, 9, 7, 8], "treated": [0, 0, 0, 0, 1, 1, 1]}
        >>> table = dc.compare(dc.experiment("y ~ treated", data).fit())
        >>> print(table.as_latex(caption="Yield, in %", label="tab:yield").splitlines()[1])
        \caption{Yield, in \%}\label{tab:yield}
        """
        if label is not None and not re.fullmatch(r"[\w:./-]+", str(label)):
            raise InputError(f"label takes letters, digits and _ : . / - only; got {label!r}.")
        floating = caption is not None or label is not None
        title = latex(self.title if caption is None else caption)
        panels = (panel.as_latex() for table in self.tables for panel in table.panels())
        body = "\n\n\\medskip\n".join(f"\\sbox0{{{panel}}}%\n{_WITHIN_LINE}" for panel in panels)
        notes = "\n\n".join(rf"\noindent {latex(note)}" for note in self._numbered())
        lines = [r"\begin{center}\small\tabcolsep=4pt", body, r"\end{center}"]
        lines += [r"{\footnotesize", notes + r"\par}"]
        if floating:
            heading = rf"\caption{{{title}}}"
            if label is not None:
                heading += rf"\label{{{label}}}"
            lines = [r"\begin{table}[htbp]", heading, *lines, r"\end{table}"]
        else:
            lines.insert(1, rf"\textbf{{{title}}}\par\nopagebreak\medskip\nopagebreak")
        return "\n".join([*lines, ""])

    def as_csv(self) -> str:
        """The tables with every digit of each single number, separated by blank lines.

        Returns
        -------
        str
        """
        notes = csv_lines([[note] for note in self._numbered()])
        return "\n".join([csv_lines([[self.title]]), *(t.as_csv() for t in self.tables), notes])

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _numbered(self) -> list[str]:
        return [f"[{position}] {note}" for position, note in enumerate(self.notes, 1)]


class Shown:
    """An outcome that prints as its summary."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def facts_table(left: Mapping[str, object], right: Mapping[str, object]) -> Table:
    """The head of a summary: two columns of labelled facts."""
    columns = [[(f"{label}:", fact) for label, fact in side.items()] for side in (left, right)]
    rows = [[*first, *second] for first, second in zip_longest(*columns, fillvalue=("", ""))]
    return Table(rows, left=(0, 1, 2))


def interval_table(
    names: Sequence[str],
    estimates: FloatArray,
    intervals: Sequence[tuple[str, str, FloatArray]],
    pvalues: FloatArray | None = None,
) -> Table:
    """Coefficients with intervals side by side, each as (name, guarantee, bounds).

    The p-values belong to the first interval. If the table is too wide, the last ones are left out.
    """
    rows = []
    for j, name in enumerate(names):
        ends = [end for _, _, bounds in intervals for end in bounds[j]]
        estimate, *cells = numbers([estimates[j], *ends])
        rows.append([name, estimate, *([] if pvalues is None else [pvalue(pvalues[j])]), *cells])
    header = ["", "coef", *([] if pvalues is None else ["p-value"])]
    header += ["[lower", "upper]"] * len(intervals)
    spans = [2 + (pvalues is not None and j == 0) for j in range(len(intervals))]
    groups = [
        [("", 2), *zip(labels, spans, strict=True)]
        for labels in ([i[0] for i in intervals], [f"({i[1]})" for i in intervals])
    ]
    table = Table(rows, header, groups)
    if not table.fits and len(intervals) > 1:
        return interval_table(names, estimates, intervals[:-1], pvalues)
    return table
