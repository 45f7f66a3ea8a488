"""The distribution of the tested sums over the events, jointly with the given sums as observed.

Rows that agree in the coarse columns form a cell, and a `CountNetwork` shares the events among the
cells. The fine columns go to the Fourier domain: at each frequency a cell has a polynomial in its
number of events, and the network adds up the products of their coefficients.

The counts are tilted so that the sums of interest are likely. Counts, sums and frequencies that are
provably negligible under the tilt are left out, and the result carries a bound on their effect.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dfconf._caching import cached_property
from dfconf._native.counting import along_edges, multiplied
from dfconf._runtime import batches, progress
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.discrete.conditional.counts import Counts, likely_range
from dfconf.discrete.conditional.lattice import Lattice
from dfconf.discrete.conditional.network import CountNetwork, Layer
from dfconf.discrete.likelihood.patterns import run_starts

ComplexArray = NDArray[np.complex128]
# What is left out is about exp(-_DEPTH) of the likeliest value. With no fine columns, whose
# rounding would hide the gain, it is the square of that.
_DEPTH = 30.0
_MOST_FINE, _MOST_FREQUENCIES, _MOST_EDGES = 3, 8e6, 2e7
# How many complex numbers a batch of frequencies may hold: in all, and in one array.
_IN_MEMORY, _IN_CACHE = 2**21, 2**16
# Work is in multiplications of complex numbers, of a few nanoseconds each.
_ROW_WORK, _CELL_WORK, _EDGE_WORK, _ANGLE_WORK, _FFT_WORK = 4e3, 3e4, 40.0, 15.0, 10.0
_TRIVIAL_WORK, _SAMPLED = 2e6, 64


class Joint(NamedTuple):
    """Probabilities over ``exp(log_scale)``, for the tested sums less the observed ones."""

    shifts: IntArray
    probabilities: FloatArray
    errors: FloatArray
    log_scale: float

    @property
    def resolved(self) -> BoolArray:
        return self.probabilities > self.errors

    @property
    def is_accurate(self) -> bool:
        """It is not if the given sums lie far out under the tilt, as the totals of strata can."""
        return bool(self.errors.sum() < 1e-3 * self.probabilities[self.resolved].sum())


def cheapest(lattice: Lattice, counts: Counts) -> Transform:
    """The choice of fine columns with the least work. It changes nothing but the work."""
    depth, plans = _DEPTH - _log_peak(lattice, counts), []
    for fine in _choices(lattice):
        plans.append(Transform(lattice, counts, fine, depth + (0 if fine.any() else _DEPTH)))
        if plans[-1].work < _TRIVIAL_WORK:
            break
    return min(plans, key=lambda plan: plan.work)


def _choices(lattice: Lattice) -> Iterator[BoolArray]:
    places = np.arange(lattice.rows.exog.shape[1])
    tested = places >= lattice.given
    for count in range(min(lattice.given, _MOST_FINE) + 1):
        widest = (places >= lattice.given - count) & ~tested
        yield from (fine for fine in (widest, widest | tested) if fine.sum() <= _MOST_FINE)


def _log_peak(lattice: Lattice, counts: Counts) -> float:
    """The normal approximation to the probability of the likeliest sums."""
    weights, rows = counts.variances + 1e-12, lattice.rows
    scaled = lattice.centered(rows.exog, weights) * np.sqrt(weights)[:, None]
    variances = np.linalg.svd(scaled, compute_uv=False) ** 2
    return -np.log1p(2 * np.pi * np.r_[variances, rows.sums(weights * lattice.fixed)]).sum() / 2


class Transform:
    """One way to find the `Joint`. Its ``work`` depends on the events through given sums alone."""

    def __init__(self, lattice: Lattice, counts: Counts, fine: BoolArray, depth: float) -> None:
        columns, codes = lattice.rows.exog, lattice.rows.codes
        order = np.lexsort([*-columns[:, ~fine].T[::-1], codes])
        self._lattice, self._counts = lattice.take(order), counts.take(order)
        self._rows, self._fine, self._depth = self._lattice.rows, fine, depth
        self._tested = np.arange(len(fine)) >= lattice.given
        self._coarse_columns, self._fine_columns = columns[order][:, ~fine], columns[order][:, fine]
        self._starts = run_starts(np.c_[codes[order], self._coarse_columns])
        self._stops = np.r_[self._starts[1:], len(order)]
        # Each row has two ranges with two ends, and so has each period.
        self._range_depth = depth + np.log(4 * len(order) + 2 * _MOST_FINE)

    @cached_property
    def work(self) -> float:
        edges = self._network.edges.sum()
        if edges > _MOST_EDGES or math.prod(self._periods) > _MOST_FREQUENCIES:
            return np.inf
        (low, high), (least, most) = self._row_ranges, self._running_ranges
        before = np.r_[1, (most - least + 1.0)[:-1]]
        before[self._starts] = 1
        each = edges + (high - low + 1.0) @ (before + 2) + _ANGLE_WORK * len(low)
        setup = _ROW_WORK * len(low) + _CELL_WORK * len(self._starts) + _EDGE_WORK * edges
        setup += _EDGE_WORK * (high - low).sum()
        ends = np.prod((self._network.high - self._network.low)[-1] + 1.0)
        inverse = min(ends, edges) * math.prod(self._tested_periods)
        spectrum, share = math.prod(self._periods) / 2, self._share_kept
        kept = min(spectrum, share * spectrum + 15 ** len(self._periods))
        screening = spectrum * (len(self._starts) + 2) * (share < 1)
        return float(setup + _FFT_WORK * (inverse + screening) + max(kept, 1) * each)

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left out, so that every probability is right to rounding."""
        # A likely range reaches at least this far from the mean.
        within_reach = self._lattice.most_events.max() <= 2 * self._range_depth / 3
        largest = np.add.reduceat(self._counts.means, self._starts).max()
        return bool(within_reach and largest <= 2 * self._range_depth / 3 and not self._fine.any())

    def joint(self) -> Joint:
        layers, ends = self._network.build()
        tested, sizes = self._tested[self._fine], self._tested_periods
        frequencies, weights = self._frequencies()
        spectrum = np.zeros((math.prod(sizes), len(ends)), dtype=complex)
        places = frequencies[:, tested] @ np.cumprod([1, *sizes[::-1]])[-2::-1]
        least, most = self._running_ranges
        widths = (most - least + 1)[self._stops - 1]
        size = min(_IN_CACHE // widths.max(), _IN_MEMORY // (widths.sum() + len(ends)))
        parts, lanes = batches(len(frequencies), max(size, 8)), max(layer.nodes for layer in layers)
        at_zero, scales = _scaled(layers, self._polynomials(0 * frequencies[:1]))
        log_scale, sizes_of_terms = float(np.log(scales).sum()), np.zeros(len(ends))
        moved = (self._row_ranges[0] - self._rows.events) @ self._fine_columns - self._windows[1]
        with progress(len(parts), "Counting") as advance:
            for part in parts:
                factors = list(map(np.divide, self._polynomials(frequencies[part]), scales))
                pieces = batches(len(weights[part]), max(_IN_CACHE // lanes, 8))
                values = np.hstack([_summed(layers, factors, piece) for piece in pieces])
                values *= weights[part] * self._turns(moved, frequencies[part])
                np.add.at(spectrum, places[part], values.T)
                sizes_of_terms += np.abs(values).sum(axis=1)
                advance(1)
        found = fft.fftn(spectrum.reshape(*sizes, -1), axes=range(len(sizes))).real
        errors = 1e-13 * sizes_of_terms + 1e-15 * at_zero * np.linalg.norm(weights)
        errors += 0.0 if self.is_complete else 2 * np.exp(min(-self._depth - log_scale, 0))
        errors = np.broadcast_to(errors, found.shape)
        return Joint(self._shifts(ends), found.ravel(), errors.ravel(), log_scale)

    def _shifts(self, ends: IntArray) -> IntArray:
        """The tested columns are all fine, and there is one last node; or all coarse."""
        if sizes := self._tested_periods:
            return np.indices(sizes).reshape(len(sizes), -1).T + self._windows[1][-len(sizes) :]
        observed = self._rows.events @ self._rows.exog[:, self._tested]
        return ends[:, -len(observed) :] - observed

    def _polynomials(self, frequencies: IntArray) -> list[ComplexArray]:
        """For each cell: a row for each number of its events, and a column for each frequency."""
        (low, _), (least, most), found = self._row_ranges, self._running_ranges, []
        for start, stop in zip(self._starts, self._stops, strict=True):
            polynomial, first = np.ones((1, len(frequencies)), dtype=complex), 0
            for row in range(start, stop):
                polynomial = multiplied(
                    polynomial,
                    self._probabilities[row],
                    self._turns(self._fine_columns[row], frequencies),
                    least[row] - first - low[row],
                    most[row] - least[row] + 1,
                )
                first = least[row]
            found.append(polynomial)
        return found

    def _turns(self, sums: IntArray, frequencies: IntArray) -> ComplexArray:
        """The characteristic function of these constant fine sums."""
        turns = np.ones(len(frequencies), dtype=complex)
        for roots, total, column in zip(self._roots, sums, frequencies.T, strict=True):
            turns *= roots[total % len(roots) * column % len(roots)]
        return turns

    @cached_property
    def _roots(self) -> list[ComplexArray]:
        return [np.exp(2j * np.pi * np.arange(period) / period) for period in self._periods]

    @cached_property
    def _probabilities(self) -> list[FloatArray]:
        return self._counts.probabilities(*self._row_ranges)

    @cached_property
    def _row_ranges(self) -> tuple[IntArray, IntArray]:
        counts = self._counts
        most = np.minimum(counts.trials, self._lattice.most_events)
        return likely_range(counts.means, counts.variances, most, self._range_depth)

    @cached_property
    def _running_ranges(self) -> tuple[IntArray, IntArray]:
        """For the events of a cell up to each of its rows."""
        counts, firsts = self._counts, np.repeat(self._starts, self._stops - self._starts)
        means, variances, trials = (
            v.cumsum() - (v.cumsum() - v)[firsts]
            for v in (counts.means, counts.variances, counts.trials)
        )
        most = np.minimum(trials, self._lattice.most_events)
        return likely_range(means, variances, most, self._range_depth)

    @cached_property
    def _network(self) -> CountNetwork:
        """Its first sum counts the events in the strata whose totals are given."""
        rows, fixed, starts = self._rows, self._lattice.fixed, self._starts
        columns = np.c_[fixed, self._coarse_columns]
        steps, (least, most) = columns[starts], (v[self._stops - 1] for v in self._running_ranges)
        reach = np.sort([steps * least[:, None], steps * most[:, None]], axis=0).cumsum(axis=1)
        # The cell by which each sum must have reached its goal.
        due = np.full(steps.shape, len(starts) - 1)
        due[:, 0] = rows.codes[starts].searchsorted(rows.codes[starts], side="right") - 1
        goals = (columns * rows.events[:, None]).cumsum(axis=0)[self._stops - 1]
        goal, *last = (np.take_along_axis(v, due, axis=0) for v in (goals, *reach))
        # Counting from the last stratum's goal keeps the bounds on the first sum tight.
        entry = rows.codes[starts].searchsorted(rows.codes[starts]) - 1
        low, high = reach.copy()
        for bound in (low, high):
            bound[:, 0] += np.where(entry < 0, 0, goals[entry, 0] - bound[entry, 0])
        given = np.r_[True, ~self._tested[~self._fine]]
        low = np.where(given, np.maximum(low, goal - last[1] + reach[1]), low)
        high = np.where(given, np.minimum(high, goal - last[0] + reach[0]), high)
        return CountNetwork(steps, least, most, low, high)

    @cached_property
    def _windows(self) -> tuple[list[int], IntArray]:
        """For each fine column: a period beyond which its sum is negligible (Chernoff), and the
        first shift from the observed sum that the period stands for."""
        lattice, counts, periods, firsts = self._lattice, self._counts, [], []
        weights = counts.variances + 1e-12
        centered, roots = lattice.centered(self._rows.exog, weights), np.sqrt(weights)[:, None]
        known, fine = centered[:, ~self._fine & ~self._tested], centered[:, self._fine]
        # Given the coarse sums, taking multiples of their columns away only shifts a fine sum.
        fine = fine - known @ np.linalg.lstsq(known * roots, fine * roots, rcond=1e-9)[0]
        for column, tested in zip(fine.T, self._tested[self._fine], strict=True):
            rates = counts.chernoff_rates(column)
            above, below = (
                ((counts.cumulants(np.outer(rates, side)) + self._range_depth) / rates).min()
                for side in (column, -column)
            )
            seen = self._rows.events @ column
            length = above + below + 1 if tested else max(above - seen, below + seen)
            periods.append(fft.next_fast_len(int(np.clip(length, 0, 1e9)) + 1))
            firsts.append(math.floor(-below - seen) if tested else 0)
        return periods, np.array(firsts, dtype=np.int64)

    @property
    def _periods(self) -> list[int]:
        return self._windows[0]

    @property
    def _tested_periods(self) -> list[int]:
        return [n for n, own in zip(self._periods, self._tested[self._fine], strict=True) if own]

    @cached_property
    def _share_kept(self) -> float:
        """Of a sample of the frequencies; 1 if so many matter that screening would not pay."""
        if not self._periods or self._counts.variances.sum() < self._depth:
            return 1.0
        spread = np.outer(np.sqrt([2, 3, 5])[: len(self._periods)], np.arange(1, _SAMPLED + 1)) % 1
        waves = np.exp(2j * np.pi * (self._fine_columns @ spread))
        cells = np.add.reduceat(self._counts.variances[:, None] * waves, self._starts)
        share = float(self._matters(np.abs(cells).sum(axis=0)).mean())
        return share if share < 0.5 else 1.0

    def _matters(self, agreement: FloatArray) -> BoolArray:
        """A count's characteristic function at t is at most ``exp(-variance · (1 - cos t))``.

        Whatever the coarse sums, the cosines of a cell add up to at most the modulus of its sum of
        ``variance · exp(it)``. ``agreement`` is the total of these moduli.
        """
        return self._counts.variances.sum() - agreement < self._depth

    def _frequencies(self) -> tuple[IntArray, FloatArray]:
        """Those that matter, one of each conjugate pair, and their weights in the inversion."""
        if not (periods := self._periods):
            return np.zeros((1, 0), dtype=np.int64), np.ones(1)
        agreement = np.zeros([*periods[:-1], periods[-1] // 2 + 1])
        if self._share_kept == 1:
            agreement += np.inf
        else:
            for cell in map(slice, self._starts, self._stops):
                masses, places = np.zeros(periods), self._fine_columns[cell] % periods
                np.add.at(masses, tuple(places.T), self._counts.variances[cell])
                agreement += np.abs(fft.rfftn(masses))
        kept = np.argwhere(self._matters(agreement))
        return kept, np.where(2 * kept[:, -1] % periods[-1], 2, 1) / math.prod(periods)


def _summed(layers: list[Layer], factors: list[ComplexArray], part: slice) -> ComplexArray:
    """For each last node and these frequencies, the sum over its paths of the factors' product."""
    values = np.ones_like(factors[0][:1, part])
    for layer, own in zip(layers, factors, strict=True):
        values = along_edges(values, np.ascontiguousarray(own[:, part]), *layer)
    return values


def _scaled(layers: list[Layer], factors: list[ComplexArray]) -> tuple[FloatArray, FloatArray]:
    """The same at frequency zero, with a scale for each cell that keeps it from underflowing."""
    values, scales = np.ones((1, 1), dtype=complex), []
    for layer, own in zip(layers, factors, strict=True):
        values = along_edges(values, own, *layer)
        scales.append(values.real.max(initial=1e-300))
        values /= scales[-1]
    return values[:, 0].real, np.array(scales)
