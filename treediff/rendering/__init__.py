"""Rasterizers: bit-packed bitmaps, color canvases, signed distances and simulated sketches."""
