"""What every layer shares: the statement of a problem, errors, limits and array helpers."""
