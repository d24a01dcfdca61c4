"""The model's records, and the computations that its point estimate and its posterior share."""
