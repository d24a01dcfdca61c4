"""The point estimates, on NumPy, SciPy and numba. Nothing here imports PyMC or a sampler."""
