"""The point estimates, on NumPy, SciPy and numba. Nothing here knows a model by name."""
