"""Where the shapes of one layer may extend unseen: beneath upper layers and off the page."""

from functools import cached_property

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import Points
from treediff.fitting.artwork.quality import erode_mask
from treediff.fitting.artwork.regions import OFF_PAGE, RegionMap, RegionSet

_MAX_PROBE_COUNT = 16
_MAX_SAMPLED_SIDE = 300  # px
_MIN_ALLOWED_COVERAGE = 0.25  # reached about 0.3 px outside the allowed area


def to_xy(points: Points) -> NDArray[np.float64]:
    return np.stack([points.real, points.imag], -1)


def subdivide_polyline(vertices: Points, spacing: float = 1) -> Points:
    """`vertices` with points inserted between them, at most `spacing` apart."""
    vertices = vertices[np.append(True, abs(np.diff(vertices)) > 1e-6)]
    counts = np.maximum(np.ceil(abs(np.diff(vertices)) / spacing), 1).astype(int)
    knots = np.append(0, counts.cumsum())
    return np.asarray(np.interp(np.arange(knots[-1] + 1), knots, vertices), complex)


def count_windings(loop: Points, points: Points) -> NDArray[np.int_]:
    """The number of clockwise turns that the closed `loop` makes around each of `points`."""
    windings = np.zeros(len(points), int)
    is_near = (points.real > loop.real.min()) & (points.real < loop.real.max())
    is_near &= (points.imag > loop.imag.min()) & (points.imag < loop.imag.max())
    offsets = loop - points[is_near, None]
    angles = np.angle(np.roll(offsets, -1, 1) * offsets.conj())
    windings[is_near] = np.rint(angles.sum(1) / (2 * np.pi))
    return windings


def measure_depths(loop: Points, points: Points) -> NDArray[np.float64]:
    """The distance of each of `points` from the closed `loop`: positive inside, else negative."""
    polygon = shapely.polygons(to_xy(loop))
    distances = shapely.distance(polygon.exterior, shapely.points(to_xy(points)))
    return np.where(shapely.contains_xy(polygon, points.real, points.imag), distances, -distances)


class Occlusion:
    """`own` holds the regions where the layer is seen, and `covered` those of opaque upper ones."""

    def __init__(
        self, region_map: RegionMap, own: RegionSet, covered: RegionSet, tolerance: float
    ) -> None:
        self.region_map, self.own, self.covered, self.tolerance = (
            region_map,
            own,
            covered,
            tolerance,
        )
        self.height, self.width = region_map.labels.shape
        # How far a shape continues beneath its neighbor, so that no seam shows at a smaller size.
        self.margin = max(1, round(max(self.height, self.width) / 170))
        self._allowed = own | covered
        self._allowed[OFF_PAGE] = True
        self._forbidden_probes = region_map.probes[~self._allowed[:-1]]
        self._own_probes = region_map.probes[own[:-1]]

    def is_on_page(self, points: Points, inset: float = 0.05) -> NDArray[np.bool_]:
        x, y = points.real, points.imag
        return (x > inset) & (y > inset) & (x < self.width - inset) & (y < self.height - inset)

    def is_along_page_edge(self, hidden: Points) -> bool:
        """Whether a gap is only where the page cuts the shape, and not beneath another layer."""
        return bool(
            not self.is_on_page(hidden, 3.6).any()
            and self.is_on_page(hidden, 0.6).sum() <= 8 + len(hidden) // 4
        )

    def clamp_to_page(self, points: Points, inset: float = 0) -> Points:
        x = np.minimum(np.maximum(points.real, inset), self.width - inset)
        return x + 1j * np.minimum(np.maximum(points.imag, inset), self.height - inset)

    def is_allowed(self, points: Points) -> NDArray[np.bool_]:
        """Whether painting each of `points` leaves the image unchanged."""
        coverage = self.region_map.sample_coverage(self._allowed, self.clamp_to_page(points, 0.5))
        return (coverage >= _MIN_ALLOWED_COVERAGE) | ~self.is_on_page(points)

    def measure_own_coverage(self, points: Points) -> NDArray[np.float64]:
        return self.region_map.sample_coverage(self.own, points) * self.is_on_page(points, 0.6)

    def is_concealed(self, points: Points) -> NDArray[np.bool_]:
        """Whether each of `points` is off the page, or a pixel or more inside the covered area."""
        rows = points.imag.astype(np.intp).clip(0, self.height - 1)
        columns = points.real.astype(np.intp).clip(0, self.width - 1)
        return self._concealed_mask[rows, columns] | ~self.is_on_page(points)

    def can_replace(self, original: Points, replacement: Points) -> bool:
        """Whether replacing a piece of a boundary keeps every region on its side of it."""
        loop = np.concatenate([replacement, original[::-1]])
        if count_windings(loop, self._forbidden_probes).any():
            return False
        # A region that is pinched to a point can be cut in two, so its probe is not enough.
        points, labels = self._sample_interior(loop)
        forbidden, own = points[~self._allowed[labels]], points[self.own[labels]]
        if count_windings(loop, forbidden[:: len(forbidden) // _MAX_PROBE_COUNT + 1]).any():
            return False
        own = np.append(self._own_probes, own[:: len(own) // _MAX_PROBE_COUNT + 1])
        return bool((count_windings(loop, own) >= 0).all())

    def _sample_interior(self, loop: Points) -> tuple[Points, NDArray[np.int16]]:
        """Pixel centers well inside `loop` by the even-odd rule, and the region of each."""
        stride = max(self.height, self.width) // _MAX_SAMPLED_SIDE + 1
        labels = self.region_map.labels[::stride, ::stride]
        vertices = np.rint(to_xy(loop - (0.5 + 0.5j)) * 16 / stride).astype(np.int32)
        mask = np.zeros(labels.shape, np.uint8)
        cv2.fillPoly(mask, [vertices], (1,), shift=4)
        rows, columns = np.nonzero(erode_mask(mask.view(np.bool_), 5))
        return stride * (columns + 1j * rows) + (0.5 + 0.5j), labels[rows, columns]

    @cached_property
    def _concealed_mask(self) -> NDArray[np.bool_]:
        return erode_mask(self.covered[self.region_map.labels], 3)
