"""The priors on coefficients and on positive scalars, each with its PyMC name."""
