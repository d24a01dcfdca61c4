"""The PyMC models, and the search that makes `pm.find_MAP` land. It never calls a solver."""
