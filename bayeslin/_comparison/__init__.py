"""Compare a point estimate with the MAP and the posterior, and derive results from the draws.

That covers the verdict, diagnostics, prediction, penalty paths, ranking and storage.
"""
