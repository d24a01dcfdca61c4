"""The PyMC models, and the search for their mode by `pm.find_MAP`, which never calls a solver."""
