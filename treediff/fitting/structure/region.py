"""The fitting stages for all contours of one paint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from treediff.fitting.outlines import fit_strokes
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.stage import Decomposer
from treediff.fitting.structure.congruence import Item
from treediff.fitting.structure.covering import iter_covered_forms
from treediff.fitting.structure.grouping import Group, factor_patterns, group_items
from treediff.fitting.structure.model import (
    Boundary,
    Precision,
    Term,
    assemble_terms,
    create_boundaries,
)
from treediff.fitting.structure.notches import iter_notched_forms
from treediff.fitting.structure.parameters import round_numbers
from treediff.fitting.structure.plain_fit import fit_boundary
from treediff.fitting.structure.proposals import is_promising, propose_shapes
from treediff.fitting.structure.refitting import (
    Errors,
    measure_errors,
    refit_candidate,
    refit_term,
)
from treediff.fitting.structure.snapping import Snapper
from treediff.fitting.structure.symmetry import create_ring_form, list_mirrored_forms
from treediff.geometry import (
    Path,
    Primitive,
    Shape,
    Stroke,
    Transform,
    Union,
    combine_shapes,
    iter_nodes,
)
from treediff.languages.design.expressions import count_numbers
from treediff.pictures.measurement import Contour

_MIN_COMPOUND_NUMBER_COUNT = 7  # no compound form is shorter than 6
_MIN_RING_NUMBER_COUNT = 20
_MAX_COMPOUND_COUNT = 60  # distinct outlines that are searched for a shorter form, longest first
_MAX_CANDIDATE_COUNT = 3
_PATH_PENALTY = 1  # numbers
_MAX_RING_STROKE_WIDTH = 0.17  # of the square root of the enclosed area
_MAX_DECOMPOSER_CALL_COUNT = 2
_REGION_EDGE_BIAS = 0.1  # of the tolerance


def _is_washer(stroke: Shape, outer: Boundary) -> bool:
    """A wide band around one hole is edited as a body and a hole, and not as a line."""
    max_width = _MAX_RING_STROKE_WIDTH * outer.area**0.5
    return isinstance(stroke, Stroke) and len(outer.children) == 1 and stroke.width > max_width


def _has_path(shape: Shape) -> bool:
    return any(isinstance(node, Path) for node in iter_nodes(shape))


def _create_item(term: Term) -> Item:
    if isinstance(term.shape, Primitive):
        return Item.from_primitive(term.shape, term)
    return Item(term.shape, tuple(boundary.points for boundary in term.boundaries), term)


@dataclass
class RegionFitter:
    """Each method is one stage: it returns complete terms that are no longer than before."""

    precision: Precision
    decompose: Decomposer | None = None
    stopped: Callable[[], bool] = bool
    max_curve_count: int = 0  # of an outline that `decompose` is called for
    is_hand_drawn: bool = False
    # The plain outline of each boundary. It may be filled in advance.
    outlines: dict[Boundary, Primitive] = field(default_factory=dict)
    _symmetric_terms: dict[Boundary, Term] = field(default_factory=dict)
    _decomposer_call_count: int = 0

    def fit_outlines(self, boundaries: Iterable[Boundary]) -> list[Term]:
        terms = []
        for boundary in boundaries:
            if boundary not in self.outlines:
                self.outlines[boundary] = fit_boundary(boundary, self.precision)
            terms.append(Term(self.outlines[boundary], (boundary,)))
        return terms

    def decompose_terms(self, terms: Sequence[Term]) -> list[Term]:
        """Replace outlines by unions and differences, and note their symmetric forms."""
        lengths = {term: count_numbers(term.shape) for term in terms}
        long_terms = [
            term
            for term in sorted(terms, key=lambda term: -lengths[term])
            if lengths[term] >= _MIN_COMPOUND_NUMBER_COUNT and term.boundaries[0].visible is None
        ]
        results: dict[Term, Term] = {}
        searched: list[Item] = []
        for term in long_terms:
            if self.stopped():
                break
            item, tolerance = _create_item(term), self.precision.position_tolerance
            twin = next((s for s in searched if s.is_congruent(item, Transform(), tolerance)), None)
            if twin is not None:
                results[term] = self._copy_forms(twin, item, results[twin.source])
            elif len(searched) < _MAX_COMPOUND_COUNT:
                searched.append(item)
                results[term] = self._search_forms(term)
        return [results.get(term, term) for term in terms]

    def _copy_forms(self, twin: Item, item: Item, decomposed_twin: Term) -> Term:
        """Reuse the forms of a congruent outline, where they fit."""
        offset = item.center - twin.center

        def copy_form(form: Term | None) -> Term | None:
            if form is None or form is twin.source:
                return None
            shape = form.shape.transform(Transform(offset.real, offset.imag))
            copy = Term(shape, item.source.boundaries)
            is_valid = measure_errors(copy).is_within(self.precision, measure_errors(item.source))
            return copy if is_valid else None

        if symmetric := copy_form(self._symmetric_terms.get(twin.source.boundaries[0])):
            self._symmetric_terms[item.source.boundaries[0]] = symmetric
        return copy_form(decomposed_twin) or item.source

    def _select_form(self, forms: Iterable[Shape], term: Term, max_length: int) -> Term | None:
        """The shortest of `forms` that is within tolerance and has at most `max_length` numbers."""
        for form in sorted(forms, key=count_numbers)[:_MAX_CANDIDATE_COUNT]:
            if count_numbers(form) <= max_length and (
                fitted := refit_candidate(form, term, self.precision)
            ):
                return fitted
        return None

    def _search_forms(self, term: Term) -> Term:
        boundary, precision = term.boundaries[0], self.precision
        outline = self.outlines[boundary]
        length = count_numbers(outline)
        forms = list_mirrored_forms(outline, precision)
        ring = create_ring_form(boundary, precision) if length >= _MIN_RING_NUMBER_COUNT else None
        if ring is not None and count_numbers(ring) < min(map(count_numbers, [outline, *forms])):
            # Its tooth is a median already. Least squares would attract the tooth's hidden edges.
            gear = Term(ring, term.boundaries)
            if measure_errors(gear).is_within(precision, measure_errors(term)):
                self._symmetric_terms[boundary], length = gear, count_numbers(ring)
        if symmetric := self._select_form(forms, term, length - 1):
            self._symmetric_terms[boundary], length = symmetric, count_numbers(symmetric.shape)
        forms = [*iter_covered_forms(outline, precision), *iter_notched_forms(outline, precision)]
        # Plain primitives are easier to edit than a mirrored path, so they may be a little longer.
        max_length = min(length + _PATH_PENALTY, count_numbers(outline))
        forms = [form for form in forms if count_numbers(form) <= length or not _has_path(form)]
        best = self._select_form(forms, term, max_length) or term
        if best is not term:
            self._symmetric_terms.pop(boundary, None)
        length = min(length, count_numbers(best.shape))
        if (
            self.decompose is not None
            and self._decomposer_call_count < _MAX_DECOMPOSER_CALL_COUNT
            and is_promising(outline, boundary, length, self.max_curve_count, self.is_hand_drawn)
            and not self.stopped()
        ):
            self._decomposer_call_count += 1
            forms = propose_shapes(boundary, self.decompose, length - 1)
            forms = [refit_term(Term(form, term.boundaries), 10).shape for form in forms]
            best = self._select_form(forms, term, length - 1) or best
        return best

    def rewrite_terms(self, terms: Sequence[Term], *, strokes: bool = False) -> list[Term]:
        """Adopt symmetric forms and, with `strokes`, strokes. Then merge terms into patterns."""
        term_by_boundary = {
            term.boundaries[0]: min(
                (term, self._symmetric_terms.get(term.boundaries[0], term)),
                key=lambda form: count_numbers(form.shape),
            )
            for term in terms
        }
        if strokes:
            self._adopt_strokes(term_by_boundary)
        roots_by_parent: dict[Boundary | None, list[Boundary]] = {}
        for boundary in term_by_boundary:
            if boundary.parent not in term_by_boundary:
                roots_by_parent.setdefault(boundary.parent, []).append(boundary)
        rewritten: list[Term] = []
        pending = list(roots_by_parent.values())
        for siblings in pending:
            for term in self._group_terms([term_by_boundary[boundary] for boundary in siblings]):
                rewritten.append(term)
                inner = [child for boundary in term.boundaries for child in boundary.children]
                inner = [b for b in inner if b in term_by_boundary and b not in term.boundaries]
                pending += [inner] * bool(inner)
        return rewritten

    def _adopt_strokes(self, term_by_boundary: dict[Boundary, Term]) -> None:
        for outer in list(term_by_boundary):
            component = outer, *outer.children
            is_free = all(b.visible is None and b in term_by_boundary for b in component)
            if outer.is_hole or not is_free or self.stopped():
                continue
            length = sum(count_numbers(term_by_boundary[b].shape) for b in component)
            if length <= 4:  # the length of a stroked circle
                continue
            loops = [to_coordinates(b.points[:: 1 if b is outer else -1]) for b in component]
            stroke = fit_strokes(loops, self.precision.tolerance, blur=self.precision.blur)
            if (
                stroke is not None
                and count_numbers(stroke) < length
                and not _is_washer(stroke, outer)
            ):
                term_by_boundary[outer] = Term(stroke, component)

    def _group_terms(self, terms: list[Term]) -> Iterator[Term]:
        if len(terms) == 1 or self.stopped():
            yield from terms
            return
        parents = [term.boundaries[0].parent or term.boundaries[0] for term in terms]
        center = complex(np.mean([parent.center for parent in set(parents)]))
        items = [_create_item(term) for term in terms]
        for group in group_items(items, self.precision.position_tolerance, center):
            yield from self._refit_group(group)

    def _refit_group(self, group: Group) -> list[Term]:
        """The pattern fitted to all of its instances, or else the instances."""
        members: list[Term] = [item.source for item in group.items]
        if len(members) == 1:
            return members
        term = Term(group.shape, tuple(b for member in members for b in member.boundaries))
        if not isinstance(members[0].shape, Stroke):
            term = refit_term(term)
        errors = measure_errors(term)
        if errors.is_within(self.precision, Errors(0, 0)) or any(
            errors.is_within(self.precision, measure_errors(member)) for member in members
        ):
            return [term]
        return members

    def snap_terms(self, terms: Sequence[Term], unit_per_pixel: float = 1) -> list[Term]:
        snapper = Snapper(self.precision, unit_per_pixel)
        return [term if self.stopped() else snapper.snap_term(term) for term in terms]


def create_shape(terms: Sequence[Term], unit_per_pixel: float = 1) -> Shape:
    """The region of `terms` in scene units, with equal patterns merged."""
    shape = combine_shapes(Union, assemble_terms(terms)).transform(Transform(scale=unit_per_pixel))
    return factor_patterns(round_numbers(shape))


def fit_region(
    contours: Sequence[Contour],
    tolerance: float,
    *,
    decompose: Decomposer | None = None,
    blur: float = 0,
    stopped: Callable[[], bool] = bool,
) -> Shape:
    """A short shape within `tolerance` px of one or more `contours`, in their coordinates.

    `blur` is the standard deviation of the optical blur in px. Once `stopped()` is true, the
    remaining work that only shortens the shape is skipped.
    """
    fitter = RegionFitter(
        Precision(tolerance, _REGION_EDGE_BIAS * tolerance, blur), decompose, stopped
    )
    roots = create_boundaries(contours, blur)
    terms = fitter.fit_outlines(boundary for root in roots for boundary in root.list_subtree())
    terms = fitter.rewrite_terms(fitter.decompose_terms(terms), strokes=True)
    return create_shape(fitter.snap_terms(terms))
