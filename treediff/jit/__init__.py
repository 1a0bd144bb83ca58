"""Kernel compilation, its on-disk cache, and the primitives that kernels share."""
