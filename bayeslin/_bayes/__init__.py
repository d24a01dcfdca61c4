"""The Bayesian route: priors, PyMC models, the mode and the samplers. It never calls a solver."""
