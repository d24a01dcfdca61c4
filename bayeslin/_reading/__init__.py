"""Read a user's PyMC or Bambi model as a bayeslin problem, without changing or approximating it."""
