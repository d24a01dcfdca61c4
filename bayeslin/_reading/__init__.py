"""Reading somebody else's PyMC model as a problem of ours. It is never changed or approximated."""
