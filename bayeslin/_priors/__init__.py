"""The priors that penalties amount to: one class each, all of the shape in `base`."""
