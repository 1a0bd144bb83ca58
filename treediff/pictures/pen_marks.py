"""Pen and pencil strokes on paper, without the light, the ruling, the table and stray marks."""

from dataclasses import replace

import cv2
import numpy as np

from treediff.pictures import raster
from treediff.pictures.decoding import Array
from treediff.pictures.flat_ink import convert_to_color
from treediff.pictures.ink import Ink
from treediff.pictures.ruling import remove_ruling

MIN_SIDE, MAX_SIDE = 384, 900
"""The working resolution. Small pictures are enlarged, so that their lines have a middle."""
# Widths as fractions of the picture's longer side.
MAX_STROKE_WIDTH, FINE_STROKE_WIDTH = 0.16, 0.02
MIN_PAPER_BRIGHTNESS = 0.6
"""Below this fraction of the brightest paper lies the table, or deep shadow."""
MIN_DARKNESS = 0.025
STRONG_INK, WEAK_INK = 0.6, 0.3
"""Hysteresis thresholds, as fractions of the pen's darkness."""
# Extents as fractions of that of the largest mark.
MAX_SPECK_EXTENT, MAX_STRAY_EXTENT = 0.02, 0.1
MAX_INTRUDER_AREA = 0.4
MAIN_MARK_COUNT = 12
MIN_DIGITAL_RULE_COUNT = 4


def extract_pen_marks(pixels: Array, polarity: str, *, crop: bool) -> Ink | None:
    """The strokes in opaque uint8 `pixels` that are darker, or lighter, than the paper.

    `crop` drops marks far from the drawing.
    """
    gray = raster.convert_to_gray(pixels)
    if polarity == "auto":
        polarity = "light" if _are_strokes_light(gray) else "dark"
    if polarity == "light":
        gray = 255 - gray
    elif pixels.shape[2] == 3:
        # The darkest channel shows a yellow pen as clearly as a black one.
        darkest = np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
        gray = cv2.addWeighted(gray, 0.6, darkest, 0.4, 0)
    found = _find_marks(gray, crop)
    if found is None:
        return None
    marks, clarity, _ = found
    box = raster.find_bounds(marks >= 128, 12)
    scales = np.tile(np.divide(gray.shape, marks.shape)[::-1], 2)
    box = left, top, right, bottom = tuple(np.rint(box * scales).astype(int))
    coverage = np.zeros(gray.shape, np.uint8)
    if max(right - left, bottom - top) < 0.4 * max(gray.shape) and scales[0] > 1.5:
        # A small drawing on a large page is measured again at its own resolution.
        found = _find_marks(raster.crop(gray, box), crop, min_rule_count=2) or found
    target = coverage if found[0] is marks else raster.crop(coverage, box)
    target[:] = raster.resize(found[0], target.shape)
    if coverage.max() < 128:
        return None
    ignored = None
    if found[2].any():
        ignored = np.zeros(gray.shape, bool)
        (ignored if found[0] is marks else raster.crop(ignored, box))[:] = raster.resize(
            found[2], target.shape
        )
    is_dense = raster.crop(coverage, box) >= coverage.max() - 20
    color = convert_to_color(np.median(raster.crop(pixels, box)[is_dense], axis=0))
    return Ink(
        coverage=coverage,
        polarity=polarity,
        is_sketch=True,
        clarity=clarity,
        color=color,
        ignored=ignored,
    )


def clean_digital_marks(ink: Ink, *, crop: bool) -> Ink:
    """Remove ruling, a page border and specks from the strokes of a picture without shading."""
    darkness = _resize_for_work(ink.coverage) / np.float32(255)
    # On a screen, a line or two from edge to edge belong to the drawing.
    sheet = np.ones(darkness.shape, bool)
    unruled = remove_ruling(darkness, MIN_DARKNESS, sheet, MIN_DIGITAL_RULE_COUNT)
    if unruled is darkness:
        coverage = ink.coverage.copy()
    else:
        coverage = raster.resize(_threshold_marks(unruled, MIN_DARKNESS), ink.coverage.shape)
    cropped = raster.crop(coverage, raster.find_bounds(coverage >= 128, 4))
    mask = cropped >= 128
    if not mask.any():
        return ink
    kept = _remove_specks(mask, crop)
    cropped[raster.dilate(mask & ~kept, 2) & ~kept] = 0
    return replace(ink, coverage=coverage)


def _resize_for_work(gray: Array) -> Array:
    side = min(MAX_SIDE, max(MIN_SIDE, *gray.shape))
    if side > max(gray.shape):
        height, width = (max(1, round(n * side / max(gray.shape))) for n in gray.shape)
        return cv2.resize(gray, (width, height), interpolation=cv2.INTER_CUBIC)
    return raster.resize_to_side(gray, side)


def _are_strokes_light(gray: Array) -> bool:
    """Whether fine detail is light on dark, as chalk is. In a tie, the rarer tone is ink."""
    small = raster.resize_to_side(gray, MIN_SIDE)
    tone = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8)
    radius = round(FINE_STROKE_WIDTH * MIN_SIDE / 2)
    details = tone - raster.apply_opening(tone, radius), raster.apply_closing(tone, radius) - tone
    light, dark = (np.mean(np.maximum(d - 3 * np.median(d), 0) ** 2) for d in details)
    # The gaps in a scribble are fine light detail too, but they lie on light paper.
    if dark > 2 * light or np.median(tone) > max(128, (tone.min() + tone.max()) / 2):
        return False
    return bool(light > 2 * dark or np.mean(small > raster.compute_otsu_threshold(small)) < 0.25)


def _find_marks(
    gray: Array, crop: bool, min_rule_count: int = 1
) -> tuple[Array, float, Array] | None:
    """uint8 coverage at the working resolution, its clarity, and the mask of ignored marks."""
    smoothed = cv2.GaussianBlur(_resize_for_work(gray).astype(np.float32), (0, 0), 0.8)
    # Replicating the edge keeps a narrow strip of table from passing as a stroke.
    radius = round(MAX_STROKE_WIDTH * max(smoothed.shape) / 2)
    padded = np.pad(smoothed.round().astype(np.uint8), radius, mode="edge")
    paper = raster.apply_closing(padded, radius)[radius:-radius, radius:-radius].astype(np.float32)
    brightness = max(1.0, float(np.percentile(paper[::3, ::3], 95)))
    sheet_radius = round(FINE_STROKE_WIDTH * max(paper.shape))
    sheet = raster.erode(paper > MIN_PAPER_BRIGHTNESS * brightness, sheet_radius)
    if not sheet.any():
        return None
    # Ink absorbs a fraction of the light. The lower limit keeps noise in the dark from growing.
    darkness = (paper - smoothed) / np.maximum(paper, 0.4 * brightness)
    low, median = np.percentile(darkness[sheet][::5], [16, 50])
    noise = float(median - low)
    darkness = np.maximum(darkness - np.float32(median), 0)
    darkness = remove_ruling(darkness, max(noise, MIN_DARKNESS / 2), sheet, min_rule_count)
    coverage = _threshold_marks(darkness, max(4 * noise, MIN_DARKNESS))
    found = coverage >= 128
    if not found.any():
        return None
    mask = _remove_specks(_remove_table(found, sheet), crop)
    clarity = _measure_clarity(darkness, mask, sheet)
    # Marks among large black objects are details of a scene. Shadows are not that dark.
    black = raster.crop(paper, raster.find_bounds(mask)) < MIN_PAPER_BRIGHTNESS / 2 * brightness
    clarity *= float(np.interp(black.mean(), (0.05, 0.15), (1, 0)))
    if crop:
        mask = _remove_intruders(mask)
    coverage[~raster.dilate(mask, 3) | (found & ~mask)] = 0
    return coverage, clarity, _find_faint_marks(darkness, coverage, 6 * noise)


def _threshold_marks(darkness: Array, noise_floor: float) -> Array:
    """uint8 coverage of the strokes in float32 `darkness`, by hysteresis."""
    candidates = darkness[darkness > noise_floor]
    if not len(candidates):
        return np.zeros(darkness.shape, np.uint8)
    # Grain and ruling can outnumber the ink, so the pen is measured in the darker class alone.
    levels = (candidates.clip(0, 1) * 255).astype(np.uint8)
    darker = candidates[levels > raster.compute_otsu_threshold(levels)]
    pen = float(np.percentile(darker if len(darker) else candidates, 60))
    # Half of the nearby peak gives faint and heavy strokes their true width.
    threshold = np.maximum(raster.dilate(darkness, 3) / 2, max(WEAK_INK * pen, 0.75 * noise_floor))
    marks = raster.find_components(darkness > threshold)
    mask = marks.select(marks.count_pixels(darkness >= STRONG_INK * pen) > 0)
    coverage = (darkness / threshold * 127.5 + 0.5).clip(0, 255).astype(np.uint8)
    return np.where(mask, coverage.clip(128), coverage.clip(0, 127) * raster.dilate(mask, 2))


def _find_faint_marks(darkness: Array, coverage: Array, noise_floor: float) -> Array:
    """Closed loops inside the drawing that are too faint to count as strokes."""
    mask = coverage >= 128
    level = max(noise_floor, 2 * MIN_DARKNESS, 0.15 * float(np.median(darkness[mask])))
    faint = (darkness > level) & raster.fill_holes(mask) & ~raster.dilate(mask, 5)
    marks = raster.find_components(raster.fill_holes(faint))
    is_loop = marks.areas > 2 * marks.count_pixels(faint)
    is_round = marks.areas > 0.4 * marks.extents**2
    is_large = marks.extents > 2 * MAX_SPECK_EXTENT * raster.measure_extent(mask)
    return np.asarray(marks.select(is_loop & is_round & is_large) & faint)


def _are_near(boxes: Array, mask: Array, margin: float) -> Array:
    """Which `boxes` lie in the bounding box of `mask`, grown by `margin` times its extent."""
    bounds = np.array(raster.find_bounds(mask))
    distance = margin * raster.measure_extent(mask)
    return np.asarray(((boxes - bounds) * (1, 1, -1, -1) >= -distance).all(1))


def _remove_table(mask: Array, sheet: Array) -> Array:
    """Drop the grain of the table and the sheet's edge, but not a drawing that is in shadow."""
    marks = raster.find_components(mask)
    is_lit = marks.count_pixels(sheet) > 0.3 * marks.areas
    is_large = is_lit & (marks.extents > MAX_STRAY_EXTENT * max(mask.shape))
    if not is_large.any():
        return marks.select(is_lit) if is_lit.any() else mask
    return marks.select(is_lit | _are_near(marks.boxes, marks.select(is_large), MAX_STRAY_EXTENT))


def _remove_specks(mask: Array, crop: bool) -> Array:
    """Drop dust anywhere, and with `crop` small distant marks that would widen the drawing."""
    marks = raster.find_components(mask)
    extents = marks.extents / marks.extents.max()
    is_large = extents >= MAX_STRAY_EXTENT
    is_near = _are_near(marks.boxes, marks.select(is_large), MAX_STRAY_EXTENT) | (not crop)
    return marks.select(is_large | (is_near & (extents >= MAX_SPECK_EXTENT)))


def _remove_intruders(mask: Array) -> Array:
    """Drop fragments of neighboring drawings and writing that the picture's edge cuts through."""
    marks = raster.find_components(mask)
    areas = marks.areas / marks.areas.max()
    is_main = areas > MAX_INTRUDER_AREA
    centers = np.tile(marks.centroids, 2)
    is_among = _are_near(centers, marks.select(is_main), MAX_STRAY_EXTENT / 2) & (areas > 0.1)
    return _remove_specks(marks.select(~marks.touch_border(1) | is_main | is_among), crop=True)


def _measure_clarity(darkness: Array, mask: Array, sheet: Array) -> float:
    """A drawing is a few marks with quiet paper around them."""
    bare = sheet & ~raster.dilate(mask, 4)
    if not bare.any():
        return 0.0
    clutter = np.percentile(darkness[bare][::3], 90) / np.median(darkness[mask])
    areas = np.sort(raster.find_components(mask).areas)
    main_fraction = areas[-MAIN_MARK_COUNT:].sum() / areas.sum()
    return float(np.interp(clutter, (0.15, 0.4), (1, 0)) * main_fraction)
