"""Joins the two routes: the verdict, diagnostics, prediction, paths, ranking and storage."""
