"""The Numba kernels: features, the TDNN forward pass and alignment."""
