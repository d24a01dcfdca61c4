"""Each family says how one row depends on its linear predictor. None holds any data."""
