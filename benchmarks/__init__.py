"""Each module with a `rows()` function is a benchmark. Every library gets one thread."""

import os

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[_name] = "1"
# An installed package has its bytecode, as the baselines do, so a checkout must keep its own.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
