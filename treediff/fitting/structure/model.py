"""The working model of a region: its boundaries, and the terms that explain them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines import Samples, prepare_samples
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.grouping import subtract_shapes
from treediff.fitting.structure.polylines import measure_area, measure_centroid
from treediff.geometry import Shape, Transform
from treediff.geometry.outline import ComplexArray
from treediff.pictures.measurement import Contour


@dataclass(frozen=True)
class Precision:
    """How exactly the contours are known, and how closely they are followed. All in pixels."""

    tolerance: float  # the largest distance of a contour point from its shape
    edge_bias: float  # the standard deviation of the error that averaging does not remove
    blur: float = 0
    prefers_arcs: bool = False  # over cubic curves: machined parts consist of lines and arcs
    variation: float = 0  # how far burrs and shaded side walls make equal features differ

    @property
    def max_error(self) -> float:
        """The largest distance of a contour point from a pattern's instance."""
        return max(self.tolerance, self.variation)

    @property
    def position_tolerance(self) -> float:
        """The largest offset of a pattern's instance from the feature that it stands for."""
        return max(0.35 * self.tolerance, 0.15)

    @property
    def overlap(self) -> float:
        """How far one operand reaches into another, so that refitting cannot open a gap."""
        return 3 * self.tolerance


@dataclass(frozen=True, eq=False)
class Boundary:
    """A contour in model coordinates. Its shapes cover its inside, also if it is a hole."""

    points: ComplexArray  # [n]: clockwise on screen
    visible: NDArray[np.bool_] | None  # [n], or None if every point is visible
    blur: float
    parent: "Boundary | None"
    children: "list[Boundary]" = field(default_factory=list, repr=False)

    @cached_property
    def samples(self) -> Samples:
        return prepare_samples(to_coordinates(self.points), self.visible, self.blur)

    @cached_property
    def center(self) -> complex:
        return measure_centroid(self.points)

    @cached_property
    def area(self) -> float:
        return measure_area(self.points)

    @property
    def is_hole(self) -> bool:
        return self.parent is not None and not self.parent.is_hole

    def list_subtree(self) -> "list[Boundary]":
        """This boundary and all inside it, parents first."""
        subtree = [self]
        for boundary in subtree:
            subtree.extend(boundary.children)
        return subtree

    def transform(self, transform: Transform, parent: "Boundary | None" = None) -> "Boundary":
        """The subtree, moved rigidly."""
        moved = Boundary(transform.map_points(self.points), self.visible, self.blur, parent)
        moved.children.extend(child.transform(transform, moved) for child in self.children)
        return moved


def create_boundaries(contours: Sequence[Contour], blur: float) -> list[Boundary]:
    """The outermost boundaries, which hold the others."""
    boundaries: list[Boundary] = []
    for contour in contours:
        points = contour.points @ np.array([1, 1j])
        order = slice(None, None, 1 if measure_area(points) >= 0 else -1)
        is_complete = contour.visible is None or contour.visible.all()
        visible = None if is_complete else np.asarray(contour.visible)[order]
        parent = boundaries[contour.parent] if contour.parent >= 0 else None
        boundaries.append(Boundary(points[order], visible, blur, parent))
        if parent is not None:
            parent.children.append(boundaries[-1])
    return [boundary for boundary in boundaries if boundary.parent is None]


@dataclass(frozen=True, eq=False)
class Term:
    """`shape` has exactly the edges of `boundaries`. Terms share no parameter."""

    shape: Shape
    boundaries: tuple[Boundary, ...]


def assemble_terms(terms: Sequence[Term]) -> list[Shape]:
    """One shape for each outermost term, less the terms directly inside it."""
    term_by_boundary = {boundary: term for term in terms for boundary in term.boundaries}
    terms_by_parent: dict[Term | None, list[Term]] = {}
    for term in terms:
        parent = term.boundaries[0].parent
        # A stroke includes its holes, so an island in one of them is the stroke's sibling.
        while parent and term_by_boundary[parent].boundaries[0].is_hole != parent.is_hole:
            parent = parent.parent and parent.parent.parent
        terms_by_parent.setdefault(term_by_boundary[parent] if parent else None, []).append(term)

    def assemble_children(parent: Term | None) -> list[Shape]:
        children = terms_by_parent.get(parent, [])
        return [subtract_shapes(term.shape, assemble_children(term)) for term in children]

    return assemble_children(None)
