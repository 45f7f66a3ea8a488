"""What the models of a binary response share."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from dfconf._base.results import Results
from dfconf._guarantee import Doubt
from dfconf._inference.checks import lagged_response
from dfconf._results.legacy import RankModel

Fitted = TypeVar("Fitted")


class BinaryModel(RankModel[Fitted]):
    @classmethod
    def _reading(cls, options: dict[str, Any]) -> dict[str, Any]:
        return super()._reading(options) | {"response": "binary", "positive": options["positive"]}


class BinaryResults(Results):
    @property
    def classes(self) -> tuple[Any, Any]:
        """The labels of the negative and the positive class."""
        assert self._design.classes is not None
        return self._design.classes

    def _find_doubts(self) -> Iterable[Doubt | None]:
        # In a file sorted by its labels, any rare column repeats the long run of zeros above it.
        if np.count_nonzero(np.diff(self._design.endog)) > 1:
            remedy = "Leave the lag out, or keep one row of each series."
            yield lagged_response(self._design, remedy)
