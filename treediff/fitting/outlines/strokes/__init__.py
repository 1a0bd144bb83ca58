"""From a region of constant width to the strokes that draw it."""
