"""Fitting a `design` scene to a measured picture."""
