"""Stage 1: from a picture to its `Measurement`."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import cv2
import numpy as np

from treediff.errors import UsageError
from treediff.pictures import raster, scale
from treediff.pictures.contours import (
    ALIASED_EDGE_NOISE,
    Edges,
    compute_area,
    compute_normals,
    measure_edges,
    trace_contours,
)
from treediff.pictures.decoding import Array, Picture, Source, read
from treediff.pictures.ink import MIN_CLARITY, Ink
from treediff.pictures.measurement import Contour, Measurement
from treediff.pictures.palette import match_color, premultiply_alpha
from treediff.pictures.segmentation import Hints, segment_picture
from treediff.pictures.sheet import rectify_sheet

KINDS = ("auto", "solid", "sketch")
POLARITIES = ("auto", "dark", "light")
COVERAGE_MARGIN = 16
ICON_SIDE, ICON_EDGE_NOISE = 100, 0.05
MIN_TOLERANCE = 1.0
MAX_CLEAN_EDGE_NOISE, MAX_BURR_PIXEL_MM = 0.11, 0.03
ROUGH_TOLERANCE_RATIO = 80
"""The tolerance of a rough part relative to its edge noise, up to the larger of two limits."""
ROUGH_TOLERANCE_MM, ROUGH_TOLERANCE_FRACTION = 0.25, 0.004
PHOTOGRAPH_NOTE = "it looks like a photograph of a scene: no part or drawing on a plain background"
CUT_OFF_NOTE = "the part is cut off by the edge of the picture"


@dataclass(frozen=True, kw_only=True)
class MeasureOptions:
    """A length is a number of millimeters, or text with a unit such as "90mm" or "3.5in"."""

    input: str = "auto"  # or "solid", "sketch" or "artwork"
    ink: str = "auto"  # or "dark" or "light"
    dpi: float | None = None
    width: str | float | None = None  # of the part itself, along its own axes
    height: str | float | None = None
    sheet: str | None = None  # a name such as "a4", or "WxH"

    def __post_init__(self) -> None:
        _check_choice("input", self.input, (*KINDS, "artwork"))
        _check_choice("ink", self.ink, POLARITIES)
        if self.dpi is not None and not (isinstance(self.dpi, Real) and 0 < self.dpi < math.inf):
            raise UsageError(f"dpi must be a finite number greater than 0, got {self.dpi!r}")
        for name, length in (("width", self.width), ("height", self.height)):
            if length is not None:
                scale.parse_length(name, length)
        if self.sheet is not None:
            scale.parse_sheet_size(self.sheet)
            if self.dpi is not None:
                raise UsageError(f"sheet {self.sheet} and dpi {self.dpi:g} both give the scale")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def measure_picture(source: Source | Picture, options: MeasureOptions | None = None) -> Measurement:
    """Measure a file, bytes, image, array or decoded picture."""
    options = options or MeasureOptions()
    picture = source if isinstance(source, Picture) else read(source)
    pixels, mm_per_pixel, scale_note = _prepare_page(picture, options)
    hints = Hints(
        kind=options.input,
        polarity=options.ink,
        is_lossy=picture.metadata.is_lossy,
        is_sheet=options.sheet is not None,
        mm_per_pixel=mm_per_pixel,
    )
    segmentation = segment_picture(pixels, hints)
    ink = segmentation.ink
    if ink is None:
        measurement = Measurement(kind="artwork", size=_get_size(pixels), is_digital=True)
    elif ink.clarity < MIN_CLARITY and options.input == "auto":
        measurement = Measurement(
            kind="photograph", size=_get_size(pixels), clarity=ink.clarity, notes=(PHOTOGRAPH_NOTE,)
        )
    else:
        measurement = _trace_ink(ink, mm_per_pixel)
    is_tagged = options.dpi is None and options.sheet is None
    is_edited = measurement.is_digital and (picture.metadata.is_from_editor or pixels.shape[2] == 4)
    if is_tagged and (is_edited or measurement.kind in ("artwork", "photograph")):
        mm_per_pixel, scale_note = None, None
    measurement = replace(
        measurement,
        rgba=raster.convert_to_rgba(segmentation.pixels),
        mm_per_pixel=mm_per_pixel,
        is_lossy=hints.is_lossy,
    )
    if options.width is not None or options.height is not None:
        measurement = _apply_size(measurement, options)
        scale_note = scale_note if options.sheet else None
    notes = (scale_note, *picture.notes, *segmentation.notes, *measurement.notes)
    return replace(measurement, notes=tuple(note for note in notes if note))


def measure_ink(
    picture: Picture, *, kind: str = "auto", ink: str = "auto", crop: bool = True
) -> Measurement:
    """Measure any picture as one ink, in its own pixels. Without `crop` no border is removed."""
    _check_choice("kind", kind, KINDS)
    _check_choice("ink", ink, POLARITIES)
    hints = Hints(
        kind=kind, polarity=ink, crop=crop, is_lossy=picture.metadata.is_lossy, needs_ink=True
    )
    segmentation = segment_picture(picture.pixels, hints)
    assert segmentation.ink is not None
    measurement = _trace_ink(segmentation.ink, None)
    notes = (*picture.notes, *segmentation.notes, *measurement.notes)
    return replace(measurement, rgba=raster.convert_to_rgba(segmentation.pixels), notes=notes)


def _get_size(pixels: Array) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def _prepare_page(
    picture: Picture, options: MeasureOptions
) -> tuple[Array, float | None, str | None]:
    """The page with square pixels, its millimeters per pixel, and a note on their source."""
    pixels = picture.pixels
    if options.sheet is not None:
        size = scale.parse_sheet_size(options.sheet)
        page, mm_per_pixel = rectify_sheet(raster.composite_on_gray(pixels, 255), size)
        return page, mm_per_pixel, f"on a sheet of {size[0]:g} x {size[1]:g} mm"
    if options.dpi is not None:
        return pixels, scale.MM_PER_INCH / options.dpi, f"scan at {options.dpi:g} dpi"
    dpi = scale.get_scanner_dpi(picture.metadata)
    if dpi is None:
        return pixels, None, None
    x, y = dpi
    if x == y:
        return pixels, scale.MM_PER_INCH / x, f"scan at {x:g} dpi"
    # The coarser axis is enlarged, so that no detail is lost.
    factors = max(dpi) / x, max(dpi) / y
    page = cv2.resize(pixels, None, fx=factors[0], fy=factors[1], interpolation=cv2.INTER_LINEAR)
    return np.atleast_3d(page), scale.MM_PER_INCH / max(dpi), f"scan at {x:g} x {y:g} dpi"


def _trace_ink(ink: Ink, mm_per_pixel: float | None) -> Measurement:
    box = raster.find_bounds(ink.coverage >= 128, COVERAGE_MARGIN)
    coverage = np.ascontiguousarray(raster.crop(ink.coverage, box))
    edges = measure_edges(coverage)
    is_antialiased = edges.noise != ALIASED_EDGE_NOISE
    if ink.is_digital and is_antialiased and max(coverage.shape) < ICON_SIDE:
        # Details a few pixels wide would be taken for noise.
        edges = replace(edges, noise=min(edges.noise, ICON_EDGE_NOISE))
    contours = tuple(replace(c, points=c.points + box[:2]) for c in edges.contours)
    notes = ink.notes
    if not ink.is_digital and not ink.is_sketch:
        contours = tuple(_mark_hidden_points(contour, ink) for contour in contours)
        if any(contour.visible is not None for contour in contours):
            notes += (CUT_OFF_NOTE,)
    ignored = () if ink.ignored is None else trace_contours(ink.ignored * np.uint8(255))
    return Measurement(
        kind="sketch" if ink.is_sketch else "solid",
        size=_get_size(ink.coverage),
        tolerance=_choose_tolerance(ink, edges, max(coverage.shape), mm_per_pixel),
        edge_noise=edges.noise,
        blur=edges.blur,
        contours=contours,
        ignored_contours=ignored,
        coverage=coverage,
        origin=box[:2],
        ink=ink.polarity,
        ink_color=ink.color,
        background=ink.background,
        is_digital=ink.is_digital,
        clarity=ink.clarity,
        notes=notes,
    )


def _choose_tolerance(ink: Ink, edges: Edges, extent: int, mm_per_pixel: float | None) -> float:
    if ink.is_digital and edges.noise < ALIASED_EDGE_NOISE / 2:
        # Anti-aliasing locates the edges of a small icon to a fraction of a pixel.
        side = max(ink.coverage.shape)
        return max(edges.blur, float(np.interp(side, (32, 128), (0.4, MIN_TOLERANCE))))
    tolerance = max(MIN_TOLERANCE, 4 * edges.noise, edges.blur)
    resolves_burrs = mm_per_pixel is not None and mm_per_pixel < MAX_BURR_PIXEL_MM
    is_ragged = resolves_burrs and not ink.is_digital and edges.noise > MAX_CLEAN_EDGE_NOISE
    if ink.is_textured or is_ragged:
        # A real part has burrs, visible side walls and reflections, far larger than its noise.
        physical_limit = ROUGH_TOLERANCE_MM / mm_per_pixel if mm_per_pixel else 0
        limit = max(ROUGH_TOLERANCE_FRACTION * extent, physical_limit)
        tolerance = max(tolerance, min(limit, ROUGH_TOLERANCE_RATIO * edges.noise))
    return tolerance


def _mark_hidden_points(contour: Contour, ink: Ink) -> Contour:
    """Set `visible` where the contour follows the edge of the picture or of the page."""
    size = _get_size(ink.coverage)
    visible = ((contour.points > 0.75) & (contour.points < np.subtract(size, 0.75))).all(1)
    if ink.page is not None:
        beyond = contour.points + 2 * compute_normals(contour.points)
        visible &= raster.sample_bilinear(ink.page, beyond) > 0.5
    return contour if visible.all() else replace(contour, visible=visible)


def _apply_size(measurement: Measurement, options: MeasureOptions) -> Measurement:
    """Take the scale from the `width` and `height` of the subject."""
    size = _measure_subject(measurement)
    mm_per_pixel = scale.compute_mm_per_pixel(size, options.width, options.height)
    is_stated = options.dpi is not None or options.sheet is not None
    stated_scale = (is_stated and measurement.mm_per_pixel) or mm_per_pixel
    if abs(mm_per_pixel / stated_scale - 1) > 2 * scale.MAX_SIZE_MISMATCH:
        source = f"sheet {options.sheet}" if options.sheet else f"dpi {options.dpi:g}"
        name = "height" if options.width is None else "width"
        width, height = np.multiply(size, stated_scale)
        raise UsageError(
            f"{name} {getattr(options, name)} contradicts {source}, "
            f"by which the part is {width:.4g} x {height:.4g} mm"
        )
    return replace(measurement, mm_per_pixel=mm_per_pixel)


def _measure_subject(measurement: Measurement) -> tuple[float, float]:
    """The width and height of the subject in pixels."""
    contours = measurement.contours
    if contours:
        width, height = scale.measure_part_size(contours)
        if measurement.kind == "solid":
            return width, height
        # A sketch's shape follows the middle of the pen.
        area = sum(compute_area(contour.points) for contour in contours)
        pen_width = 2 * area / sum(len(contour.points) for contour in contours)
        return max(width - pen_width, pen_width), max(height - pen_width, pen_width)
    assert measurement.rgba is not None
    pixels = premultiply_alpha(measurement.rgba)
    border = raster.get_border(pixels)
    background = np.zeros(4) if border[:, 3].min() == 0 else np.median(border, axis=0)
    is_background = match_color(pixels, background, 24)
    if measurement.kind == "photograph" or is_background.all():
        return measurement.size
    if background[3] and not is_background[np.ix_([0, -1], [0, -1])].all():
        return measurement.size
    left, top, right, bottom = raster.find_bounds(~is_background)
    return right - left, bottom - top
