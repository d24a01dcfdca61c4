"""The two routes for Fisher's discriminant, and all that only they need."""
