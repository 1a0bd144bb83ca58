"""The partition of an image into connected regions of one paint, with sub-pixel coverage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.mixtures import Mixtures
from treediff.fitting.artwork.quality import Quality
from treediff.geometry import Paint

RegionSet = NDArray[np.bool_]
"""bool[region_count + 1]: whether each region is a member. The last entry is the off-page area."""

OFF_PAGE = -1


@dataclass(frozen=True, eq=False)
class RegionMap:
    labels: NDArray[np.int16]  # [height, width]: the region that covers most of each pixel
    paints: tuple[Paint, ...]  # of each region
    areas: NDArray[np.int32]  # [region_count], px
    boxes: NDArray[np.int32]  # [region_count, 4]: left, top, right and bottom, exclusive
    probes: NDArray[np.complex128]  # [region_count]: a point well inside each region
    mixtures: Mixtures  # of the pixels near boundaries; its labels are regions
    mixture_indices: NDArray[np.int32]  # [height, width]: the index into `mixtures`, or -1
    quality: Quality

    def create_set(self, regions: list[int] | NDArray[np.integer]) -> RegionSet:
        members = np.zeros(len(self.paints) + 1, bool)
        members[regions] = True
        return members

    def get_labels(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.int16]:
        """The region of each pixel, or `OFF_PAGE`."""
        y, x = self._clamp_pixels(rows, columns)
        return np.where((y == rows) & (x == columns), self.labels[y, x], np.int16(OFF_PAGE))

    def get_coverage(
        self, members: RegionSet, rows: NDArray[np.intp], columns: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        """The fraction of each pixel that `members` cover."""
        labels = self.get_labels(rows, columns)
        coverage = members[labels].astype(float)
        indices = self.mixture_indices[self._clamp_pixels(rows, columns)]
        is_mixed = (indices >= 0) & (labels != OFF_PAGE)
        indices = indices[is_mixed]
        is_member = members[self.mixtures.labels[indices]]
        coverage[is_mixed] = np.einsum("nk,nk->n", self.mixtures.weights[indices], is_member)
        return coverage

    def sample_coverage(
        self, members: RegionSet, points: NDArray[np.complex128]
    ) -> NDArray[np.float64]:
        """The coverage of `members` at `points`, by bilinear interpolation."""
        columns, x = np.divmod(points.real - 0.5, 1)
        rows, y = np.divmod(points.imag - 0.5, 1)
        corner_rows = rows.astype(np.intp) + np.array([[0], [0], [1], [1]])
        corner_columns = columns.astype(np.intp) + np.array([[0], [1], [0], [1]])
        weights = np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y])
        return (weights * self.get_coverage(members, corner_rows, corner_columns)).sum(0)

    def _clamp_pixels(
        self, rows: NDArray[np.intp], columns: NDArray[np.intp]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        height, width = self.labels.shape
        return np.minimum(np.maximum(rows, 0), height - 1), np.minimum(
            np.maximum(columns, 0), width - 1
        )
