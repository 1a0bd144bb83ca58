"""Listing, selecting, measuring and editing the shapes of a `Scene`, without any model."""
