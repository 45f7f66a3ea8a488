"""Type aliases shared by the whole package."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from typing_extensions import Self as Self
else:
    # Python 3.10 lacks it, and only annotations need it.
    Self = Any

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.signedinteger[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
ByteArray: TypeAlias = NDArray[np.uint8]
WordArray: TypeAlias = NDArray[np.uint64]
RngLike: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"
State: TypeAlias = dict[str, Any]
