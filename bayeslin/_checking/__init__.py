"""Checks of somebody else's model or answer, which name the mistake."""
