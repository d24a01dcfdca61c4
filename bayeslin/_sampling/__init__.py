"""Samplers that run without PyMC. The certificate checks their densities against its model's."""
