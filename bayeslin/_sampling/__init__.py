"""Samplers that run without PyMC. The certificate holds their densities to its model's."""
