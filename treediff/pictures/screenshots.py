"""Removes what surrounds the subject of a digital picture: a border, checkerboard or shadow."""

import numpy as np

from treediff.pictures import raster
from treediff.pictures.decoding import Array
from treediff.pictures.palette import EDGE_CONTRAST, Palette, compute_color_range, match_color

MAX_NEUTRAL_CHROMA = 12
# Widths as fractions of the picture's longer side.
MAX_BORDER_WIDTH, MAX_LID_WIDTH = 0.012, 0.15
MIN_CELL_COUNT = 6
MAX_CHECKER_CONTRAST = 110
MIN_SHADOW_FRACTION = 0.002
MAX_SHADOW_RIM_STEP = 12
MIN_BACKGROUND_BORDER_FRACTION = 0.7


def is_neutral(color: Array) -> bool:
    return bool(np.ptp(color[:3]) <= MAX_NEUTRAL_CHROMA)


def remove_border(pixels: Array, palette: Palette) -> Array | None:
    """`pixels` with gray bands along whole sides painted over, if a subject lies inside them."""
    if not len(palette.colors) or not is_neutral(background := palette.colors[0]):
        return None
    is_background = match_color(pixels, background, 2 * palette.tolerance)
    box = left, top, right, bottom = raster.find_bounds(is_background)
    height, width = is_background.shape
    bands = np.array([left, top, width - right, height - bottom])
    max_width = MAX_LID_WIDTH if np.count_nonzero(bands) <= 2 else MAX_BORDER_WIDTH
    if not bands.any() or bands.max() > max(2, max_width * max(height, width)):
        return None
    # Compression rings beside a band, so the page starts a little further in.
    margins = (bands > 0) * (3 if palette.tolerance > 3 else 0) * (1, 1, -1, -1)
    box = left, top, right, bottom = tuple(box + margins)
    page = raster.crop(is_background, box)
    if min(page.shape) < 16 or page.all() or raster.get_border(page).mean() < 0.98:
        return None
    band_colors = raster.get_border(pixels)[~raster.get_border(is_background)]
    if not is_neutral(np.median(band_colors, axis=0)):
        return None
    cleaned = np.empty_like(pixels)
    cleaned[:] = background
    cleaned[top:bottom, left:right] = raster.crop(pixels, box)
    return cleaned


def remove_checkerboard(pixels: Array, palette: Palette) -> Array | None:
    """`pixels` on one plain gray, if the background is an editor's transparency checkerboard."""
    if pixels.shape[2] == 4:
        return None
    border = raster.get_border(raster.convert_to_gray(pixels))
    low, high = np.percentile(border, [25, 75]).astype(int)
    if not 6 <= high - low <= MAX_CHECKER_CONTRAST:
        return None
    gray = raster.convert_to_gray(pixels)
    periods = [
        _find_cell_side(line > (low + high) / 2)
        for line in (gray[0], gray[-1], gray[:, 0], gray[:, -1])
    ]
    cell_side = max(periods[:2])
    if not cell_side or abs(cell_side - max(periods[2:])) > 0.15 * cell_side + 1:
        return None
    middle = np.full(pixels.shape[2], (low + high) / 2)
    pattern = match_color(pixels, middle, (high - low) // 2 + palette.tolerance + 1)
    pattern &= raster.compute_channel_maximum(pixels) - gray <= MAX_NEUTRAL_CHROMA
    if raster.get_border(pattern).mean() < MIN_BACKGROUND_BORDER_FRACTION:
        return None
    # An area of the darker gray that is larger than a cell belongs to the subject.
    is_darker = np.pad(pattern & (gray < (low + high) / 2), 1)
    subject = raster.apply_opening(is_darker, round(0.7 * cell_side) + 1)[1:-1, 1:-1]
    return _replace_background(pixels, pattern & ~subject, np.full(pixels.shape[2], high))


def _find_cell_side(is_light: Array) -> float:
    """The common length of the runs in bool[n] `is_light`, or 0 if they are few or irregular."""
    runs = np.diff(np.flatnonzero(np.diff(is_light)))
    if len(runs) < MIN_CELL_COUNT or (side := float(np.median(runs))) < 3:
        return 0.0
    return side if runs[np.abs(runs - side) <= 1.5].sum() > 0.5 * len(is_light) else 0.0


def remove_drop_shadow(pixels: Array, palette: Palette) -> Array | None:
    """`pixels` without gray shading that fades into the background with no edge."""
    if not len(palette.colors):
        return None
    background = np.median(raster.get_border(palette.pixels), axis=0)
    is_background = palette.match_color(background)
    if raster.get_border(is_background).mean() < MIN_BACKGROUND_BORDER_FRACTION:
        return None
    surroundings = _find_surroundings(palette.local_range, is_background)
    shadow = raster.apply_opening(surroundings & ~match_color(palette.pixels, background, 8))
    subject_count = np.count_nonzero(~surroundings)
    if not MIN_SHADOW_FRACTION * shadow.size < np.count_nonzero(shadow) < 3 * subject_count:
        return None
    # A pale region of the subject is flat, or ends in a step.
    rim = raster.compute_local_range(shadow) & raster.dilate(
        match_color(palette.pixels, background, 8)
    )
    is_flat = np.mean(palette.local_range[shadow] == 0) > 0.5
    if is_flat or not rim.any() or np.median(palette.local_range[rim]) > MAX_SHADOW_RIM_STEP:
        return None
    # A shadow scales all channels alike. On transparency it is black with some opacity.
    colors = palette.pixels[shadow][:, :3].astype(np.float32)
    ratios = (colors.sum(1) / max(1, background[:3].sum())).clip(0, 1)
    errors = np.abs(colors - ratios[:, None] * background[:3]).max(1)
    if np.percentile(errors, 98) > MAX_NEUTRAL_CHROMA:
        return None
    is_background = match_color(pixels, background, palette.tolerance)
    surroundings = _find_surroundings(compute_color_range(pixels), is_background)
    # A small hole lies wholly in shadow. It is curved like one, where the subject is flat.
    holes = raster.find_components((compute_color_range(pixels) <= 2 * EDGE_CONTRAST), 4)
    has_flat_color = np.any([match_color(pixels, color, 1) for color in palette.colors], axis=0)
    is_enclosed = holes.areas < 0.1 * holes.areas.max()
    is_gray = raster.compute_channel_maximum(pixels[..., :3]) - pixels[..., :3].min(2) < 4
    if pixels.shape[2] == 4:
        is_gray &= pixels[..., 3] < 200
    shaded_holes = is_enclosed & (holes.count_pixels(is_gray & ~has_flat_color) > 0.6 * holes.areas)
    return _replace_background(pixels, surroundings | holes.select(shaded_holes), background)


def _find_surroundings(local_range: Array, is_background: Array) -> Array:
    """The pixels that can be reached from the background without crossing an edge."""
    regions = raster.find_components(local_range <= 2 * EDGE_CONTRAST, 4)
    return regions.select(regions.count_pixels(is_background) > 0.02 * regions.areas)


def _replace_background(pixels: Array, background_mask: Array, color: Array) -> Array:
    """Paint `background_mask` with `color`, and remix the anti-aliased pixels along its edge."""
    values = pixels.astype(np.float32)
    outside, inside = raster.erode(background_mask), raster.erode(~background_mask, 2)
    if not inside.any():
        inside = raster.dilate(compute_color_range(pixels) > 100) & ~background_mask
    old_background = raster.interpolate_gaps(values, outside.astype(np.float32))
    foreground = raster.interpolate_gaps(values, inside.astype(np.float32))
    band = ~outside & ~raster.erode(~background_mask, 2)
    contrast = foreground[band] - old_background[band]
    overlap = ((values[band] - old_background[band]) * contrast).sum(1)
    opacity = (overlap / np.maximum((contrast**2).sum(1), 1)).clip(0, 1)
    values[band] += (1 - opacity[:, None]) * (color - old_background[band])
    values[outside] = color
    return np.asarray(values.clip(0, 255).round().astype(np.uint8))
