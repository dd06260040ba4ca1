"""The one way that kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Shorts = NDArray[np.int16]
Indices = NDArray[np.int64]
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

# No promise that values are finite: alignment relies on comparing very large numbers.
_OPTIONS = {
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# Numba's cache notices changes only in a kernel's own file. These are compiled into other files'
# kernels, so their checksum goes into each kernel's name, or an upgrade would run stale code.
_SHARED = ("jit.py", "simd.py", "features.py")
_EDITION = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED))


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports its whole compiler, and SciPy. Cached code needs neither."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def kernel(function: FunctionT) -> FunctionT:
    """Compiled on first use, cached on disk, and run without the GIL."""
    function.__qualname__ += f"_{_EDITION:08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(FunctionT, compiled)


def helper(function: FunctionT) -> FunctionT:
    """Called only by kernels, whose cached code includes it."""
    return cast(FunctionT, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
