"""Array types. In a kernel's annotations they also give its one compiled signature."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Layout(NamedTuple):
    """A C-ordered array as a kernel receives it."""

    dtype: str
    ndim: int
    readonly: bool = False


Vector = Annotated[NDArray[np.float64], Layout("float64", 1)]
Matrix = Annotated[NDArray[np.float64], Layout("float64", 2)]
Stack = Annotated[NDArray[np.float64], Layout("float64", 3)]
Indices = Annotated[NDArray[np.int64], Layout("int64", 1)]
Indices32 = Annotated[NDArray[np.int32], Layout("int32", 1)]
IndexMatrix = Annotated[NDArray[np.int64], Layout("int64", 2)]
Mask = Annotated[NDArray[np.bool_], Layout("boolean", 1)]
SingleVector = Annotated[NDArray[np.float32], Layout("float32", 1)]
SingleMatrix = Annotated[NDArray[np.float32], Layout("float32", 2)]
SingleStack = Annotated[NDArray[np.float32], Layout("float32", 3)]
Floats = NDArray[np.floating[Any]]
"""Of either precision. Only a subroutine can take these."""
# The user's own arrays, which may be read-only.
InputVector = Annotated[NDArray[np.float64], Layout("float64", 1, readonly=True)]
Positions = Annotated[NDArray[np.int32], Layout("int32", 1, readonly=True)]
InputMatrix = Annotated[NDArray[np.float64], Layout("float64", 2, readonly=True)]

EPSILON = float(np.finfo(np.float64).eps)


# An inner product smaller than this, relative to its two norms, is rounding noise.
NOISE = 2e-14
