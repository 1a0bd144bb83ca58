"""Array operations that the stages share. A mask is bool[height, width]."""

from dataclasses import dataclass

import cv2
import numpy as np

from treediff.pictures.decoding import Array

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels. The last two are exclusive."""

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True, eq=False)
class Components:
    """The connected components of a mask. Component i has the label i + 1."""

    labels: Array  # int32[height, width]
    boxes: Array  # int[count, 4], as Box
    areas: Array  # int[count], in pixels
    centroids: Array  # float64[count, 2]

    @property
    def extents(self) -> Array:
        """The longer side of each box."""
        return np.asarray((self.boxes[:, 2:] - self.boxes[:, :2]).max(1))

    def select(self, is_selected: Array) -> Array:
        """The mask of the components for which bool[count] `is_selected` holds."""
        return np.asarray(np.append(False, is_selected)[self.labels])

    def count_pixels(self, mask: Array) -> Array:
        """The number of pixels of `mask` in each component."""
        return np.bincount(self.labels[mask], minlength=len(self.areas) + 1)[1:]

    def touch_border(self, margin: int = 0) -> Array:
        """bool[count]: whether each component comes within `margin` pixels of the border."""
        limits = np.subtract(self.labels.shape[::-1], margin)
        return np.asarray(((self.boxes[:, :2] <= margin) | (self.boxes[:, 2:] >= limits)).any(1))


def find_components(mask: Array, connectivity: int = 8) -> Components:
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(
        view_as_uint8(mask), connectivity=connectivity
    )
    boxes = np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]])
    return Components(labels, boxes, stats[1:, cv2.CC_STAT_AREA], centroids[1:])


def view_as_uint8(mask: Array) -> Array:
    return np.ascontiguousarray(mask).view(np.uint8)


def _apply_morphology(values: Array, operation: int, radius: int) -> Array:
    kernel = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    if values.dtype == bool:
        return cv2.morphologyEx(view_as_uint8(values), operation, kernel).view(bool)
    return cv2.morphologyEx(values, operation, kernel)


def dilate(values: Array, radius: int = 1) -> Array:
    """The maximum over the square within `radius` pixels. The other three use that square too."""
    return _apply_morphology(values, cv2.MORPH_DILATE, radius)


def erode(values: Array, radius: int = 1) -> Array:
    return _apply_morphology(values, cv2.MORPH_ERODE, radius)


def apply_opening(values: Array, radius: int = 1) -> Array:
    return _apply_morphology(values, cv2.MORPH_OPEN, radius)


def apply_closing(values: Array, radius: int = 1) -> Array:
    return _apply_morphology(values, cv2.MORPH_CLOSE, radius)


def compute_local_range(values: Array, radius: int = 1) -> Array:
    """Maximum minus minimum within `radius` pixels. Of a mask, the band along its edges."""
    return _apply_morphology(values, cv2.MORPH_GRADIENT, radius)


def compute_distances(mask: Array) -> Array:
    """float32[height, width]: the distance to the nearest pixel outside `mask` or the array."""
    padded = view_as_uint8(np.pad(mask, 1))
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def fill_holes(mask: Array) -> Array:
    padded = view_as_uint8(np.pad(mask, 1))
    cv2.floodFill(padded, None, (0, 0), (2,))
    return np.asarray(padded[1:-1, 1:-1] != 2)


def fill_convex_hull(mask: Array) -> Array:
    hull = np.zeros(mask.shape, np.uint8)
    cv2.fillConvexPoly(hull, find_convex_hull(mask), (1,))
    return hull.view(bool)


def find_convex_hull(mask: Array) -> Array:
    """int32[n, 2]: the vertices, as x and y, of a mask that is not empty."""
    chains, _ = cv2.findContours(view_as_uint8(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(chains))[:, 0]


def get_border(values: Array) -> Array:
    """The outermost rows and columns, concatenated."""
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def find_bounds(mask: Array, margin: int = 0) -> Box:
    """The bounding box of `mask`, grown by `margin` pixels and clipped to the array."""
    left, top, width, height = cv2.boundingRect(view_as_uint8(mask))
    right, bottom = left + width + margin, top + height + margin
    left, top = max(0, left - margin), max(0, top - margin)
    return left, top, min(right, mask.shape[1]), min(bottom, mask.shape[0])


def measure_extent(mask: Array) -> int:
    """The longer side of the bounding box."""
    left, top, right, bottom = find_bounds(mask)
    return max(right - left, bottom - top)


def crop(values: Array, box: Box) -> Array:
    return values[box[1] : box[3], box[0] : box[2]]


def resize(values: Array, shape: tuple[int, ...]) -> Array:
    """Resample to the height and width of `shape`: by area if smaller, else bilinearly."""
    if values.shape[:2] == shape[:2]:
        return values
    if values.dtype == bool:
        return resize(view_as_uint8(values) * np.uint8(255), shape) >= 128
    method = cv2.INTER_AREA if shape[0] < values.shape[0] else cv2.INTER_LINEAR
    resized = cv2.resize(values, (shape[1], shape[0]), interpolation=method)
    return resized.reshape(*shape[:2], *values.shape[2:])


def resize_to_side(values: Array, side: int) -> Array:
    """Resample so that the longer side is `side`."""
    scale = side / max(values.shape[:2])
    return resize(values, tuple(max(1, round(length * scale)) for length in values.shape[:2]))


def shrink_to_side(values: Array, max_side: int) -> Array:
    return resize_to_side(values, min(max_side, max(values.shape[:2])))


def interpolate_gaps(values: Array, weights: Array) -> Array:
    """Fill float32[height, width, ...] `values` from their surroundings where `weights` is 0.

    This is push-pull interpolation. `weights` is float32[height, width], from 0 to 1.
    """
    expanded = weights.reshape(weights.shape + (1,) * (values.ndim - 2))
    if max(weights.shape) == 1 or weights.min() == 1:
        return values
    shape = ((weights.shape[0] + 1) // 2, (weights.shape[1] + 1) // 2)
    coarse_weights = resize(expanded, shape)
    coarse = resize(values * expanded, shape) / np.maximum(coarse_weights, 1e-6)
    coarse = interpolate_gaps(coarse, np.minimum(4 * coarse_weights, 1).reshape(shape))
    return np.asarray(values * expanded + resize(coarse, values.shape) * (1 - expanded))


def sample_bilinear(values: Array, points: Array) -> Array:
    """float64[...]: `values` [height, width] at `points` [..., 2]. The border is replicated."""
    x = (points[..., 0] - 0.5).clip(0, values.shape[1] - 1)
    y = (points[..., 1] - 0.5).clip(0, values.shape[0] - 1)
    left, top = x.astype(int), y.astype(int)
    right, bottom = np.ceil(x).astype(int), np.ceil(y).astype(int)
    upper = values[top, left] * (1 - x + left) + values[top, right] * (x - left)
    lower = values[bottom, left] * (1 - x + left) + values[bottom, right] * (x - left)
    return np.asarray(upper * (1 - y + top) + lower * (y - top))


def compute_channel_maximum(colors: Array) -> Array:
    """The maximum over the last axis. Far faster than numpy's reduction over a short axis."""
    result = colors[..., 0]
    for channel in range(1, colors.shape[-1]):
        result = np.maximum(result, colors[..., channel])
    return result


def compute_otsu_threshold(values: Array) -> int:
    """Otsu's threshold of uint8 `values`. The darker class is at or below it."""
    counts = np.bincount(values.ravel(), minlength=256).astype(float)
    below, total = counts.cumsum(), (counts * np.arange(256)).cumsum()
    gain = (total[-1] * below - total * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return int(np.median(np.flatnonzero(gain == gain.max())))


def convert_to_gray(pixels: Array) -> Array:
    """The luma [height, width] of gray or RGB `pixels` [height, width, 1 or 3]."""
    return pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def convert_to_rgba(pixels: Array) -> Array:
    codes = {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_RGB2RGBA}
    return pixels if pixels.shape[2] == 4 else cv2.cvtColor(pixels, codes[pixels.shape[2]])


def composite_on_gray(pixels: Array, level: int) -> Array:
    """Opaque uint8 pixels: `pixels` over a gray `level`, from 0 (black) to 255 (white)."""
    if pixels.shape[2] < 4:
        return pixels
    alpha = pixels[..., 3].astype(np.float32)
    colors = np.ascontiguousarray(pixels[..., :3])
    return cv2.blendLinear(colors, np.full_like(colors, level), alpha, 255 - alpha)
