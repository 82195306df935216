"""Names for the array types that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.integer[Any]]
type Array = NDArray[Any]

# PyTensor builds its variables' operators at run time, so a type checker cannot follow them.
type Tensor = Any
