"""The blocks of a linear fit, and the fits by Sign-Perturbed Sums that it makes only on demand."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from dfconf._blocks import Blocks, Effects, Pieces
from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._quadratic import LeastSquaresFit, Rows, fit_least_squares
from dfconf._quadratic.fit import MAX_SUMS
from dfconf._quadratic.rows import RowSource
from dfconf._results.panel import Panel
from dfconf._typing import FloatArray
from dfconf.linear.options import Options
from dfconf.ranks import RankSettings, Signs

# Half-samples need a dummy for each level that crosses units, so they serve only where blocks do
# badly, and those levels are few.
_POOR_BLOCKS, _MOST_DUMMIES, _MOST_DUMMY_CELLS = 1.3, 150, 2e7


class BlockFit:
    """``rows`` are without their effects. A saved fit on Dask has none, but has its ``region``."""

    def __init__(
        self,
        panel: Panel,
        options: Options,
        settings: RankSettings,
        pieces: Pieces,
        rows: RowSource | None,
    ) -> None:
        self.panel, self.options, self.settings, self.pieces, self.rows = (
            panel,
            options,
            settings,
            pieces,
            rows,
        )

    @classmethod
    def restored(
        cls,
        design: Design,
        options: Options,
        settings: RankSettings,
        pieces: Pieces,
        region: LeastSquaresFit | None,
    ) -> BlockFit:
        panel = options.panel(design)
        rows = panel.rows(panel.columns, design.endog) if design.nobs else None
        fit = cls(panel, options, settings, pieces, rows)
        if region is not None:
            fit.region = region
        return fit

    @cached_property
    def blocks(self) -> Blocks:
        loss, refits = self.options.loss, None
        if self.panel.crossing or loss:
            assert isinstance(self.rows, Rows)
            refits = self.panel.refits(self.rows, self.pieces)
        return Blocks(self.pieces, self.settings.draws, self.settings.level.alpha, refits, loss)

    def in_blocks(self, directions: FloatArray) -> bool:
        """Whether blocks serve these contrasts, rather than half-samples. X alone decides."""
        levels = sum(int(codes.max()) + 1 for codes in self.panel.crossing)
        fits = self.settings.m * (len(self.panel.names) + levels + 1) ** 2 <= MAX_SUMS
        if not fits or levels > _MOST_DUMMIES or levels * self.pieces.n > _MOST_DUMMY_CELLS:
            return True
        if self.options.intervals != "auto":
            return self.options.intervals == "blocks"
        # Half-samples rest on least squares, so they are a robust fit's last resort.
        enough = np.inf if self.options.loss else _POOR_BLOCKS * bool(levels)
        return self.blocks.partition(directions).width < enough or self.blocks.beat_halves(
            directions
        )

    def halves(self) -> LeastSquaresFit:
        return self._with_dummies if self.panel.crossing else self.region

    @cached_property
    def region(self) -> LeastSquaresFit:
        """With crossing effects, the rows are those of blocks, each of which gets one sign."""
        assert self.rows is not None
        if not self.panel.crossing:
            fit = self._perturbed(self.rows, self.panel.names)
            return replace(
                fit, classical=fit.classical and self.panel.corrected(fit.classical, fit.n)
            )
        refits, sums = self.blocks.refits, self.pieces.sums
        assert refits is not None
        labels = self.blocks.partition(np.eye(len(sums.estimate))).labels
        whitened = refits.rows(labels)
        exog = whitened[:, :-1] @ sums.root
        rows = Rows(exog, whitened[:, -1] + exog @ sums.estimate, None, labels[refits.labels])
        return self._perturbed(rows, self.panel.names)

    @cached_property
    def _with_dummies(self) -> LeastSquaresFit:
        panel, rows = self.panel, self.rows
        assert isinstance(rows, Rows)
        dummies: FloatArray = np.hstack(
            [np.eye(codes.max() + 1)[codes] for codes in panel.crossing]
        )
        if nested := [c for c in panel.codes if not any(c is other for other in panel.crossing)]:
            dummies = Effects(nested, rows.weights).removed(dummies)
        triangle, pivots = qr(dummies, mode="r", pivoting=True)
        kept = pivots[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-8)]
        names = [*panel.names, *(f"effect {j}" for j in kept)]
        return self._perturbed(replace(rows, exog=np.hstack([rows.exog, dummies[:, kept]])), names)

    def _perturbed(self, rows: RowSource, names: list[str]) -> LeastSquaresFit:
        settings = self.settings
        if isinstance(rows, Rows) and rows.clusters is None and self.pieces.order is not None:
            rows = rows.take(self.pieces.order)
        return fit_least_squares(
            rows, names, Signs(settings.draws, settings.m, rows.n), workers=settings.workers
        )
