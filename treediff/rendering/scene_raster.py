"""Anti-aliased images of scenes. A pixel's coverage is the exact area of a layer within it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Color, Intersection, Paint, Rect, Scene, Shape
from treediff.geometry.booleans import flatten_shape, list_rings
from treediff.geometry.outline import ComplexArray
from treediff.threads import map_slices

MM_PER_INCH = 25.4
_DEFAULT_DPI = 300
_MAX_DEFAULT_SIZE = 4096  # px; a photo's full size would take seconds, and show nothing more
_TOLERANCE = 0.01  # px between a curve and its chords
_BAND_PIXELS = 1 << 19  # rows are composited in bands of this size, which bounds memory

FloatArray = NDArray[np.float32]


def choose_image_size(
    scene: Scene, size: int | None = None, default_size: int | None = None
) -> tuple[int, int]:
    """The width and height of an image of the page, with `size` pixels on its longer side.

    Without `size` it is `default_size`, or else the page's own, at 300 dpi if in millimeters.
    """
    extent = max(scene.width, scene.height)
    page_size = extent * (_DEFAULT_DPI / MM_PER_INCH if scene.unit == "mm" else 1)
    scale = (size or min(default_size or page_size, _MAX_DEFAULT_SIZE)) / extent
    return max(round(scene.width * scale), 1), max(round(scene.height * scale), 1)


def rasterize_scene(scene: Scene, width: int, height: int) -> NDArray[np.uint8]:
    """uint8[height, width, 4], straight RGBA: the page of `scene`, scaled to fill the image."""
    image = np.empty((height, width, 4), np.uint8)
    render_scene_bands(scene, width, height, image.__setitem__)
    return image


def render_scene_bands(
    scene: Scene, width: int, height: int, write_band: Callable[[slice, NDArray[np.uint8]], object]
) -> None:
    """Threads call `write_band` with rows of `rasterize_scene`, and their uint8[rows, width, 4]."""
    scale = complex(width / scene.width, height / scene.height)
    layers = [
        (layer.paint, _Coverage(layer.shape, scale, width, height))
        for layer in scene.apply_placement().layers
    ]
    background = _premultiply(np.divide(scene.background or (0, 0, 0, 0), 255, dtype=np.float32))

    def render_band(band_rows: slice) -> None:
        top, bottom = band_rows.start, band_rows.stop
        band = np.empty((4, bottom - top, width), np.float32)
        band[:] = background[:, None, None]
        for paint, coverage in layers:
            rows = range(max(top, coverage.rows.start), min(bottom, coverage.rows.stop))
            if rows and (columns := coverage.columns):
                window = band[:, rows.start - top : rows.stop - top, columns.start : columns.stop]
                alpha = coverage.compute_rows(rows)
                color = _evaluate_paint(paint, rows, columns, scale)
                window *= 1 - alpha * color[3]
                window += alpha * color
        band[:3] /= np.maximum(band[3], 1e-4)
        pixels = np.empty((bottom - top, width, 4), np.uint8)
        for channel, plane in enumerate(band):
            pixels[..., channel] = plane * 255 + 0.5
        write_band(band_rows, pixels)

    map_slices(render_band, height, max(_BAND_PIXELS // width, 1))


def _premultiply(color: FloatArray) -> FloatArray:
    """`color` is float32[4, ...], and is changed in place."""
    color[:3] *= color[3]
    return color


def _evaluate_paint(paint: Paint, rows: range, columns: range, scale: complex) -> FloatArray:
    """Premultiplied RGBA from 0 to 1, which broadcasts to float32[4, rows, columns]."""
    if isinstance(paint, Color):
        return _premultiply(np.divide(paint, 255, dtype=np.float32)[:, None, None])
    axis = complex(paint.x2 - paint.x1, paint.y2 - paint.y1)
    xs = (np.array(columns) + 0.5) / scale.real - paint.x1
    ys = (np.array(rows)[:, None] + 0.5) / scale.imag - paint.y1
    positions = (xs * axis.real + ys * axis.imag) / abs(axis) ** 2 if axis else np.ones((1, 1))
    offsets, colors = zip(*paint.stops, strict=True)
    planes = [np.interp(positions, offsets, channel) for channel in np.array(colors).T / 255]
    return _premultiply(np.array(planes, np.float32))


class _Coverage:
    """The boundary of a shape, cut into pieces that each lie within one pixel."""

    def __init__(self, shape: Shape, scale: complex, width: int, height: int) -> None:
        page_width, page_height = width / scale.real, height / scale.imag
        page = Rect(page_width / 2, page_height / 2, page_width, page_height)
        tolerance = _TOLERANCE / max(scale.real, scale.imag)
        rings = list_rings(flatten_shape(Intersection((shape, page)), tolerance))
        rings = [ring.real * scale.real + 1j * scale.imag * ring.imag for ring in rings]
        self.rows = self.columns = range(0)
        if not rings:
            return
        starts, ends = np.concatenate(rings), np.concatenate([np.roll(r, -1) for r in rings])
        for axis in (1j, 1):
            starts, ends = _split_at_integers(starts, ends, axis)
        middles = (starts + ends) / 2
        order = np.argsort(middles.imag)
        middles, self.heights = middles[order], (starts - ends).imag[order]
        self.row_indices = middles.imag.astype(int).clip(0, height - 1)
        self.column_indices = middles.real.astype(int).clip(0, width - 1)
        self.fractions = middles.real - self.column_indices
        self.rows = range(self.row_indices[0], self.row_indices[-1] + 1)
        self.columns = range(self.column_indices.min(), self.column_indices.max() + 1)

    def compute_rows(self, rows: range) -> FloatArray:
        """float32[rows, columns]. Each piece covers what is to its right, signed by direction."""
        pieces = slice(*np.searchsorted(self.row_indices, [rows.start, rows.stop]))
        steps = np.zeros((len(rows), len(self.columns) + 1), np.float32)
        y, x = (
            self.row_indices[pieces] - rows.start,
            self.column_indices[pieces] - self.columns.start,
        )
        carried = self.heights[pieces] * self.fractions[pieces]
        np.add.at(steps, (y, x), self.heights[pieces] - carried)
        np.add.at(steps, (y, x + 1), carried)
        return steps.cumsum(1)[:, :-1].clip(0, 1)


def _split_at_integers(
    starts: ComplexArray, ends: ComplexArray, axis: complex
) -> tuple[ComplexArray, ComplexArray]:
    """Cut segments wherever their coordinate along `axis` (1 or 1j) is an integer."""
    first, last = (starts / axis).real, (ends / axis).real
    counts = abs(np.floor(last) - np.floor(first)).astype(int) + 1
    owners = np.repeat(np.arange(len(starts)), counts)
    stops = counts.cumsum()
    ranks = np.arange(stops[-1]) - (stops - counts)[owners]
    first, spans = first[owners], (last - first)[owners]
    crossings = np.floor(first) + np.where(spans > 0, ranks, 1 - ranks)
    fractions = np.divide(crossings - first, spans, np.zeros(len(ranks)), where=ranks > 0)
    piece_starts = starts[owners] + fractions * (ends - starts)[owners]
    piece_ends = np.roll(piece_starts, -1)
    piece_ends[stops - 1] = ends
    return piece_starts, piece_ends
