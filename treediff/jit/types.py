"""Array types and numeric casts for kernels. Importing this module does not load numba."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = NDArray[np.uint64]
"""uint64[1]: generator state, advanced in place. There is no global generator."""

# Casts that keep a kernel's arithmetic at one width. A type checker sees plain numbers.
float32, int32, int64, uint32 = cast(Any, (np.float32, np.int32, np.int64, np.uint32))
