"""The Bayesian route: PyMC models, the mode search and the samplers. It never calls a solver."""
