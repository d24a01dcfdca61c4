"""The two routes for every model that has a linear predictor."""
