"""What the models of a binary response share."""

from typing import Any, TypeVar

from dfconf._results import RankModel

Fitted = TypeVar("Fitted")
LAG_REMEDY = "Leave the lag out, or keep one row of each series."


class BinaryModel(RankModel[Fitted]):
    @classmethod
    def _reading(cls, options: dict[str, Any]) -> dict[str, Any]:
        return super()._reading(options) | {"response": "binary", "positive": options["positive"]}
