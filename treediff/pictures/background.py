"""The background of a scan or photo: its color under the light, and the lid or table around it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from treediff.pictures import raster
from treediff.pictures.decoding import Array

COARSE_SIDE = 256
MAX_CANDIDATE_COUNT = 3
# Differences as fractions of the background's brightness.
EDGE_CONTRAST, MAX_MODEL_ERROR, MAX_SHADING = 0.05, 0.07, 0.2
MIN_BRIGHTNESS = 80
"""On a darker background, differences are taken relative to this level."""
MIN_SIDE_FRACTION = 0.9
MIN_SUBJECT_RATIO = 1.4
MIN_SHEET_FRACTION = 0.12
MAX_SCANNER_EDGE_WIDTH = 0.01


@dataclass(frozen=True, eq=False)
class Background:
    """Arrays have a longer side of at most COARSE_SIDE."""

    pixels: Array  # float32[height, width, channels]: the picture
    colors: Array  # float32[height, width, channels]: the picture without its subject
    is_visible: Array  # bool: where the background itself is seen
    is_smooth: Array  # bool: where the picture has no edge
    page: Array  # bool: False on a lid, a table or a scanner's edge

    @property
    def brightness(self) -> Array:
        return np.maximum(raster.convert_to_gray(self.colors), MIN_BRIGHTNESS)

    def compute_contrast(self) -> Array:
        """float32[height, width]: the largest difference in a channel, relative to brightness."""
        differences = raster.compute_channel_maximum(np.abs(self.pixels - self.colors))
        return np.asarray(differences / self.brightness)


def estimate_background(pixels: Array, polarity: str, *, find_sheet: bool) -> Background:
    """The background of opaque uint8 `pixels`: the smooth surface that surrounds the most.

    `polarity` is that of the ink. With `find_sheet`, that surface may be a table, and the result
    is then the sheet on it.
    """
    stride = max(1, max(pixels.shape[:2]) // (4 * COARSE_SIDE))
    coarse = raster.shrink_to_side(pixels[::stride, ::stride], COARSE_SIDE).astype(np.float32)
    is_smooth = find_smooth_pixels(coarse)
    regions = raster.find_components(is_smooth, 4)
    ring = np.ones(is_smooth.shape, bool)
    ring[3:-3, 3:-3] = False
    priorities = regions.count_pixels(ring) + regions.areas / is_smooth.size
    candidates: list[Background] = []
    for index in np.argsort(-priorities)[:MAX_CANDIDATE_COUNT]:
        seed = regions.labels == index + 1
        is_known = any(candidate.is_visible[seed].mean() > 0.5 for candidate in candidates)
        if not is_known and priorities[index] >= 0.1 * priorities.max():
            candidates.append(_fit_background(coarse, is_smooth, regions, seed))
    best = max(candidates, key=lambda candidate: _score_background(candidate, polarity))
    sheet = _find_sheet(best, regions, find_sheet) if polarity != "light" else None
    return sheet or _merge_shadow(replace(best, page=_find_page(best)), regions)


def find_smooth_pixels(coarse: Array) -> Array:
    local_range = raster.compute_channel_maximum(np.atleast_3d(raster.compute_local_range(coarse)))
    relative = local_range / np.maximum(raster.convert_to_gray(coarse), MIN_BRIGHTNESS)
    noise = min(np.median(relative), np.median(raster.get_border(relative)))
    return np.asarray(relative <= max(EDGE_CONTRAST, 2.2 * noise))


def _fit_background(
    coarse: Array, is_smooth: Array, regions: raster.Components, seed: Array
) -> Background:
    """Grow a quadratic model of the color from `seed`, then interpolate its residual."""
    height, width = seed.shape
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in seed.shape), indexing="ij"
    )
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], -1).reshape(-1, 6)
    values = coarse.reshape(height * width, -1)
    # The penalty keeps a fit to a narrow region from diverging away from it.
    penalty = np.diag([0, 1e-3, 1e-3, 3e-3, 3e-3, 3e-3])
    inliers = seed
    for _ in range(3):
        indices = np.flatnonzero(inliers)
        indices = indices[:: 1 + len(indices) // 2000]
        design = terms[indices].astype(float)
        normal_matrix = design.T @ design + penalty * len(indices)
        coefficients = np.linalg.solve(normal_matrix, design.T @ values[indices])
        model = (terms @ coefficients.astype(np.float32)).reshape(coarse.shape)
        errors = Background(coarse, model, inliers, is_smooth, seed).compute_contrast()
        limit = max(MAX_MODEL_ERROR, 3 * float(np.median(errors.ravel()[indices])))
        inliers = is_smooth & (errors <= limit)
    connected = regions.select(regions.count_pixels(inliers) > regions.areas / 2)
    is_visible = inliers | (connected & (errors < MAX_SHADING))
    residuals = raster.interpolate_gaps(coarse - model, is_visible.astype(np.float32))
    colors = model + np.atleast_3d(cv2.GaussianBlur(residuals, (0, 0), 3))
    return Background(coarse, colors, is_visible, is_smooth, np.ones_like(seed))


def _score_background(background: Background, polarity: str) -> float:
    """The fraction of the picture that it surrounds. Paper is lighter than most lids."""
    is_visible = background.is_visible
    lightness = float(background.colors.mean()) / 255
    weight = {"auto": 0.15, "dark": 2, "light": -2}[polarity]
    border_fraction = raster.get_border(raster.dilate(is_visible, 2)).mean()
    return float(raster.fill_convex_hull(is_visible).mean() + 0.2 * border_fraction) + (
        weight * lightness
    )


def _find_page(background: Background) -> Array:
    """Exclude what lies beyond the convex hull of the background, unless it is the subject."""
    hull = raster.dilate(raster.fill_convex_hull(background.is_visible))
    if hull.all():
        return hull
    foreground = background.compute_contrast() > 2 * MAX_MODEL_ERROR
    outside, objects = raster.find_components(~hull), raster.find_components(foreground)
    spans = (outside.boxes[:, 2:] - outside.boxes[:, :2]) / hull.shape[::-1]
    intrudes = objects.select(objects.count_pixels(raster.erode(hull, 3)) > 0.02 * objects.areas)
    is_surround = (spans.max(1) > MIN_SIDE_FRACTION) | (outside.count_pixels(intrudes) == 0)
    page = ~raster.dilate(outside.select(is_surround), 2)
    # With nothing else on the page, what was taken for a lid is a part that the frame cuts off.
    faint = background.compute_contrast() > MAX_MODEL_ERROR / 2
    has_subject = np.count_nonzero(faint & raster.erode(page, 2)) > 12
    return page if has_subject else np.ones_like(page)


def _merge_shadow(background: Background, regions: raster.Components) -> Background:
    """Take what lies off the page for a second background, if the subject shows against it."""
    page, contrast = background.page, background.compute_contrast()
    areas = regions.count_pixels(~page & ~background.is_visible)
    if not areas.any():
        return background
    seed = (regions.labels == areas.argmax() + 1) & ~page & ~background.is_visible
    shadow = _fit_background(background.pixels, background.is_smooth & ~page, regions, seed)
    is_strong = contrast > MIN_SUBJECT_RATIO * np.median(contrast[seed])
    objects = raster.find_components(is_strong)
    is_beyond = objects.count_pixels(raster.erode(~page, 6)) > 0
    if not (is_beyond & (objects.count_pixels(raster.erode(page)) > 0)).any():
        return background
    colors = np.where(page[..., None], background.colors, shadow.colors)
    is_visible = (background.is_visible & page) | shadow.is_visible
    return replace(background, colors=colors, is_visible=is_visible, page=np.ones_like(page))


def _find_sheet(table: Background, regions: raster.Components, is_photo: bool) -> Background | None:
    """The light quadrilateral on `table`, if it carries a subject and is not a plate with holes."""
    gray = raster.convert_to_gray(table.pixels)
    is_lighter = gray > 1.15 * raster.convert_to_gray(table.colors) + 5
    areas = regions.count_pixels(is_lighter)
    if areas.max() < 0.3 * MIN_SHEET_FRACTION * gray.size:
        return None
    objects = raster.find_components(is_lighter)
    outline = raster.fill_holes(objects.labels == objects.areas.argmax() + 1)
    vertices = raster.find_convex_hull(outline)
    if outline.mean() < MIN_SHEET_FRACTION or len(vertices) < 4:
        return None
    corners = cv2.approxPolyN(vertices[:, None].astype(np.float32), 4)
    if outline.sum() < 0.95 * cv2.contourArea(corners):
        return None
    rim = outline & ~raster.erode(outline, 5)
    seed = regions.labels == regions.count_pixels(rim).argmax() + 1
    sheet = _fit_background(table.pixels, table.is_smooth & outline, regions, seed)
    page = raster.erode(raster.fill_convex_hull(outline), 2)
    contrast = sheet.compute_contrast() * raster.erode(page, 1)
    contents = contrast > max(MAX_MODEL_ERROR, 0.4 * contrast.max())
    if np.count_nonzero(contents) < 12:
        return None
    is_scanner_edge = outline.mean() > 1 - 4 * MAX_SCANNER_EDGE_WIDTH
    # The holes of a plate show the table. They hold no islands, and are not fine lines.
    cores = raster.erode(contents)
    shows_table = cores.any() and np.mean(table.compute_contrast()[cores] < MAX_SHADING) > 0.5
    has_islands = raster.fill_holes(contents).sum() > 1.02 * contents.sum()
    is_other_color = cores.sum() > 0.002 * outline.sum() and not shows_table
    is_drawn = raster.find_components(contents & ~raster.dilate(cores, 2)).extents.max(initial=0)
    if is_scanner_edge or has_islands or (is_photo and (is_other_color or is_drawn > 20)):
        return Background(table.pixels, sheet.colors, sheet.is_visible, table.is_smooth, page)
    return None
