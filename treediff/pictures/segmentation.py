"""Decides what a picture shows, and separates its subject from everything else."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from treediff.errors import PictureError
from treediff.pictures import flat_ink, raster, screenshots
from treediff.pictures.background import estimate_background
from treediff.pictures.decoding import Array
from treediff.pictures.foreground import extract_parts
from treediff.pictures.ink import BLANK_MESSAGE, MIN_CLARITY, Ink
from treediff.pictures.palette import Palette, find_palette, premultiply_alpha
from treediff.pictures.part_cleaning import clean_part
from treediff.pictures.pen_marks import clean_digital_marks, extract_pen_marks
from treediff.pictures.stroke_analysis import FINE_PEN_WIDTH, SCRIBBLE_WIDTH, InkShape, is_sketch

MIN_TRANSPARENT_FRACTION = 0.002
MAX_DUST_EXTENT_MM = 3.0
EMPTY_SHEET_MESSAGE = "the sheet is empty"
MAX_SCRIBBLE_REGULARITY = 0.15
MIN_BORDER_SPAN = 0.85
MAX_PAGE_BORDER_WIDTH = 0.008


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What is known about a picture besides its pixels."""

    kind: str = "auto"  # or "solid", "sketch" or "artwork"
    polarity: str = "auto"  # or "dark" or "light"
    crop: bool = True  # remove what surrounds the subject
    is_lossy: bool = False
    is_sheet: bool = False  # the picture is a rectified sheet
    needs_ink: bool = False  # artwork too is reduced to one ink
    mm_per_pixel: float | None = None  # of a scan or a sheet


@dataclass(frozen=True, eq=False)
class Segmentation:
    pixels: Array  # uint8[height, width, channels]: the picture, less a border, checkers or shadow
    ink: Ink | None  # None for artwork
    notes: tuple[str, ...] = ()


def segment_picture(pixels: Array, hints: Hints) -> Segmentation:
    """Separate the subject of uint8[height, width, channels] `pixels`."""
    if hints.kind == "artwork":
        return Segmentation(pixels, None)
    if pixels.shape[2] == 4:
        alpha = pixels[..., 3]
        is_uniform = np.mean(alpha <= alpha.max() // 2) < MIN_TRANSPARENT_FRACTION
        if hints.polarity != "auto" or (is_uniform and alpha.max() > 250) or not alpha.any():
            pixels = raster.composite_on_gray(pixels, 0 if hints.polarity == "light" else 255)
    values = premultiply_alpha(pixels)
    palette = find_palette(values, is_lossy=hints.is_lossy)
    notes: tuple[str, ...] = ()
    for remove, name, needs_flat_colors in (
        (screenshots.remove_checkerboard, "a transparency checkerboard", False),
        (screenshots.remove_border, "the picture's border", True),
        (screenshots.remove_drop_shadow, "a drop shadow", True),
    ):
        applies = hints.crop and (palette.is_digital or not needs_flat_colors)
        if applies and (cleaned := remove(values, palette)) is not None:
            values, notes = cleaned, (*notes, f"ignored {name}")
            # Repainting leaves errors along edges, as compression does.
            palette = find_palette(values, is_lossy=True)
            pixels = cv2.cvtColor(values, cv2.COLOR_mRGBA2RGBA) if values.shape[2] == 4 else values
    if (palette.is_digital or pixels.shape[2] == 4) and not hints.is_sheet:
        ink = _segment_digital(pixels, values, palette, hints)
    else:
        ink = _segment_physical(pixels, hints)
    if ink is not None and hints.is_sheet and hints.mm_per_pixel:
        extents = raster.find_components(ink.coverage >= 128).extents
        if extents.max(initial=0) * hints.mm_per_pixel < MAX_DUST_EXTENT_MM:
            raise PictureError(EMPTY_SHEET_MESSAGE)
    if ink is not None and hints.kind == "sketch":
        ink = _outline_filled_shape(ink)
    return Segmentation(pixels, ink, notes)


def _outline_filled_shape(ink: Ink) -> Ink:
    """The center line of a filled shape says little about it; its edge is what one would draw."""
    shape = InkShape(ink.coverage)
    is_filled = shape.is_bulky(SCRIBBLE_WIDTH) or (shape.is_bulky() and shape.enclosed_ratio < 0.35)
    if not is_filled or ink.coverage.min() >= 128:
        return ink
    radius = max(1, round(shape.full_extent / 300))
    return replace(ink, coverage=raster.compute_local_range(ink.coverage, radius))


def _segment_digital(pixels: Array, values: Array, palette: Palette, hints: Hints) -> Ink | None:
    """`values` is `pixels` with premultiplied alpha."""
    tones = flat_ink.find_two_tones(palette)
    if np.abs(tones[1] - tones[0]).max() < flat_ink.MIN_CONTRAST:
        # The strided sample may have missed a hairline.
        tones = flat_ink.find_two_tones(replace(palette, pixels=values))
        if np.abs(tones[1] - tones[0]).max() < flat_ink.MIN_CONTRAST:
            raise PictureError(BLANK_MESSAGE)
    if not flat_ink.has_one_ink(palette, tones):
        return _segment_colors(pixels, values, palette, tones, hints)
    ink = flat_ink.extract_flat_ink(values, tones, hints.kind, hints.polarity)
    if hints.mm_per_pixel and pixels.shape[2] < 4 and hints.kind != "sketch":
        # A scanner's black and white mode has flat tones, and dust.
        cleaned = ink.coverage.copy()
        ignored = clean_part(cleaned, ink.coverage, hints.mm_per_pixel, is_textured=False)
        if not _is_sketch(ink, hints):
            return replace(ink, coverage=cleaned, ignored=ignored)
    ink = _remove_page_border(ink, hints)
    if hints.kind == "solid" or InkShape(ink.coverage).is_bulky():
        return replace(ink, is_sketch=hints.kind == "sketch")
    marks = clean_digital_marks(ink, crop=hints.crop)
    return replace(marks, is_sketch=True) if _is_sketch(marks, hints) else ink


def _segment_colors(
    pixels: Array, values: Array, palette: Palette, tones: Array, hints: Hints
) -> Ink | None:
    """A digital picture of several colors is artwork, unless it is a drawing or a cutout."""
    needs_ink = hints.needs_ink or hints.kind != "auto" or hints.polarity != "auto"
    opaque = raster.composite_on_gray(pixels, 255)
    background = np.median(raster.get_border(palette.pixels), axis=0)
    foreground = ~raster.erode(palette.match_color(background))
    # Pens and ruling leave no flat areas.
    is_flat = raster.erode(foreground & (palette.local_range == 0), 1 + len(foreground) // 200)
    is_lines = not is_flat.any() and not palette.shaded.mean() > 0.02
    if hints.kind != "solid" and (is_lines or hints.kind == "sketch"):
        marks = extract_pen_marks(opaque, hints.polarity, crop=hints.crop)
        if marks and _is_sketch(marks, hints) and (needs_ink or _is_hand_drawn(marks)):
            return marks
    if pixels.shape[2] == 4 and pixels[..., 3].min() < 128:
        is_cutout = not palette.is_digital and _is_noisy(palette)
        if needs_ink or is_cutout:
            tones = np.array([(0, 0, 0, 0), (0, 0, 0, pixels[..., 3].max())], int)
            silhouette = flat_ink.extract_flat_ink(values, tones, hints.kind, "auto")
            return replace(silhouette, is_sketch=hints.kind == "sketch")
    if not needs_ink:
        return None
    if hints.kind != "sketch" and flat_ink.has_one_ink(palette, tones, allows_hairlines=True):
        ink = flat_ink.extract_flat_ink(values, tones, hints.kind, hints.polarity)
        if InkShape(ink.coverage).is_bulky():
            return ink
    return _segment_physical(opaque, hints)


def _is_noisy(palette: Palette) -> bool:
    """Whether most of the opaque pixels are textured, as in a photo cut out of its background."""
    is_opaque = raster.erode(palette.pixels[..., 3] == 255, 2)
    return bool(is_opaque.any() and np.percentile(palette.local_range[is_opaque], 25) > 4)


def _is_hand_drawn(marks: Ink) -> bool:
    shape = InkShape(marks.coverage)
    return shape.measure_regularity(is_digital=False) < 0.6


def _segment_physical(pixels: Array, hints: Hints) -> Ink:
    is_photo = hints.mm_per_pixel is None
    background = estimate_background(pixels, hints.polarity, find_sheet=is_photo)
    min_clarity = MIN_CLARITY if hints.kind == "auto" and not hints.needs_ink else 0
    parts = extract_parts(pixels, background, hints.mm_per_pixel, min_clarity)
    parts = parts and _remove_page_border(parts, hints)
    if parts and hints.kind == "solid":
        return parts
    is_clear = parts is not None and parts.clarity >= MIN_CLARITY
    solid = parts if parts and is_clear and not _is_sketch(parts, hints) else None
    # A shadow across the paper looks like a part that the frame cuts off.
    if solid and raster.get_border(solid.coverage).max() < 128:
        return solid
    marks = extract_pen_marks(pixels, hints.polarity, crop=hints.crop)
    if marks and (
        parts is None
        or hints.kind == "sketch"
        or (
            _is_sketch(marks, hints)
            and (marks.clarity >= MIN_CLARITY or not is_clear)
            and (solid is None or _is_separate(marks, solid))
        )
    ):
        return replace(_remove_page_border(marks, hints), is_sketch=hints.kind != "solid")
    if parts is None:
        raise PictureError(EMPTY_SHEET_MESSAGE if hints.is_sheet else BLANK_MESSAGE)
    return replace(parts, is_sketch=hints.kind == "sketch")


def _is_separate(marks: Ink, parts: Ink) -> bool:
    """Whether `marks` are a drawing in their own right, and not thin portions of `parts`."""
    # Retraced strokes merge into a band, which is still far less regular than a part.
    is_band = not InkShape(parts.coverage).is_bulky(SCRIBBLE_WIDTH)
    regularity = InkShape(marks.coverage).measure_regularity(is_digital=False)
    if is_band and regularity < MAX_SCRIBBLE_REGULARITY:
        return True
    strokes, solid = (raster.shrink_to_side(ink.coverage, 256) for ink in (marks, parts))
    bulk = raster.apply_opening(solid >= 128, 8)
    is_attached = raster.compute_local_range(bulk, 4)[strokes > 32].mean() > 0.4
    is_large = raster.measure_extent(strokes > 32) > 0.15 * 256
    return not bulk.any() or (is_large and not is_attached)


def _is_sketch(ink: Ink, hints: Hints) -> bool:
    if hints.kind != "auto":
        return hints.kind == "sketch"
    return is_sketch(
        InkShape(ink.coverage),
        max(ink.coverage.shape),
        is_digital=ink.is_digital,
        is_transparent=ink.polarity == "opaque",
        mm_per_pixel=hints.mm_per_pixel,
    )


def _remove_page_border(ink: Ink, hints: Hints) -> Ink:
    """Remove a fine printed rectangle just inside the page, if the subject is of another kind."""
    if not hints.crop or hints.is_sheet:
        return ink
    mask = ink.coverage >= 128
    left, top, right, bottom = raster.find_bounds(mask)
    height, width = mask.shape
    if min((right - left) / width, (bottom - top) / height) < MIN_BORDER_SPAN:
        return ink
    max_width = max(2, MAX_PAGE_BORDER_WIDTH * max(mask.shape))
    chains, _ = cv2.findContours(raster.view_as_uint8(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(chain) for chain in chains])
    if len(chains) < 3:
        return ink
    inner, outer = np.argsort(areas)[-2:]
    rectangle_width, rectangle_height = cv2.minAreaRect(chains[outer])[1]
    line_width = (areas[outer] - areas[inner]) / max(1, 2 * (rectangle_width + rectangle_height))
    is_rectangle = areas[outer] > 0.99 * max(rectangle_width * rectangle_height, 0.7 * mask.size)
    if not is_rectangle or line_width > max_width or line_width * (hints.mm_per_pixel or 0) > 1:
        return ink
    coverage = ink.coverage.copy()
    cv2.polylines(coverage, [chains[outer]], True, (0,), 2 * round(line_width) + 8)
    if coverage.max() < 128:
        return ink
    # A plate drawn in fine exact lines has holes drawn in the same way.
    shape = InkShape(coverage)
    if not shape.is_bulky(FINE_PEN_WIDTH) and not _is_hand_drawn(replace(ink, coverage=coverage)):
        return ink
    return replace(ink, coverage=coverage, notes=(*ink.notes, "ignored the page border"))
