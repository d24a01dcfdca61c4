"""Check whether somebody's answer is a model's mode, and if it is not, name the mistake."""
