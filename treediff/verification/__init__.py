"""Checking a scene against the picture itself, which is what `solved` promises."""
