"""The center lines of pen marks, as a graph of pixels."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from treediff.geometry.outline import ComplexArray

Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class PixelGraph:
    """The pixels of lines that are one pixel wide, joined to their eight neighbors."""

    mask: Mask  # [height, width], with a blank border

    @cached_property
    def points(self) -> ComplexArray:
        """complex128[n]: column + row * 1j, in raster order."""
        rows, columns = np.nonzero(self.mask)
        return columns + 1j * rows

    @cached_property
    def adjacency(self) -> csr_array:
        rows, columns = np.nonzero(self.mask)
        indices = np.full(self.mask.shape, -1)
        indices[rows, columns] = np.arange(len(rows))
        steps = np.array([(0, 1), (1, -1), (1, 0), (1, 1)])
        neighbors = indices[rows[:, None] + steps[:, 0], columns[:, None] + steps[:, 1]]
        sources, directions = np.nonzero(neighbors >= 0)
        edges = np.hypot(*steps.T)[directions], (sources, neighbors[sources, directions])
        forward = csr_array(edges, shape=(len(rows), len(rows)))
        return forward + forward.T

    @cached_property
    def component_labels(self) -> Indices:
        return connected_components(self.adjacency, directed=False)[1]

    def find_endpoints(self) -> Indices:
        return np.flatnonzero(np.diff(self.adjacency.indptr) == 1)

    def measure_paths(self, source: int) -> NDArray[np.float64]:
        """The length along the lines from `source` to each pixel; inf if they are not connected."""
        return dijkstra(self.adjacency, indices=source)

    def split_paths(self, min_branch_length: float) -> list[ComplexArray]:
        """Each component's longest path, then its other branches, each from where it forks."""
        paths, labels = [], self.component_labels
        for label in np.flatnonzero(np.bincount(labels) > 2):
            is_member = labels == label
            lengths = np.where(is_member, self.measure_paths(int(is_member.argmax())), -1)
            sources = [int(lengths.argmax())]
            while True:
                lengths, predecessors, _ = dijkstra(
                    self.adjacency, indices=sources, min_only=True, return_predecessors=True
                )
                path = [int(np.where(is_member, lengths, -1).argmax())]
                if len(sources) > 1 and lengths[path[0]] < min_branch_length:
                    break
                while predecessors[path[-1]] >= 0:
                    path.append(int(predecessors[path[-1]]))
                paths.append(self.points[path[::-1]])
                sources += path
        return paths


def draw_segment(labels: NDArray[np.int32], start: complex, end: complex, label: int) -> None:
    ends = [(round(point.real), round(point.imag)) for point in (start, end)]
    cv2.line(labels, ends[0], ends[1], label)
