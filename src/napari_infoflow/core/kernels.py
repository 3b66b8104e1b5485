"""How every kernel is compiled."""

from functools import partial
from typing import Any

import numba

# Never `parallel=True`: numba's workqueue layer aborts the process when two threads enter it.
kernel: Any = partial(numba.njit, nogil=True, cache=True, error_model="numpy")
