"""Tables, summaries and the look of plots."""

from dfconf._guarantee import percent
from dfconf._report.cells import Number, number, numbers, pvalue
from dfconf._report.plots import Axes
from dfconf._report.summary import Shown, Summary, facts_table, interval_table
from dfconf._report.table import Table
