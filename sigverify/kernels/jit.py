"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

# No promise that values are finite: alignment relies on comparing very large numbers.
_OPTIONS = {
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: FunctionT) -> FunctionT:
    """Compiled on first use, cached on disk, and run without the GIL."""
    return cast(FunctionT, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: FunctionT) -> FunctionT:
    """Called only by kernels, whose cached code includes it."""
    return cast(FunctionT, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
