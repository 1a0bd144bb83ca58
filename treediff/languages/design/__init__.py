"""The `design` language: the text of a `Scene`, for parts, sketches and artwork."""
