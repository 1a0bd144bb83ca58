"""Sampling, mutation and edit paths for designs, by the grammar engine on grammars/design.lark."""

import math
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np

from treediff.errors import ProgramError, UsageError
from treediff.geometry import Scene, Transform
from treediff.geometry.booleans import flatten_shape
from treediff.geometry.queries import merge_layers
from treediff.jit.types import Rng
from treediff.languages.design.parser import parse_design
from treediff.languages.design.printer import format_design
from treediff.resources import GRAMMARS
from treediff.syntax.edit_paths import find_edit_path
from treediff.syntax.grammar import Grammar
from treediff.syntax.grammar_loader import load_grammar
from treediff.syntax.parser import parse_program
from treediff.syntax.printer import format_program
from treediff.syntax.sampling import check_size_range, sample_mutation, sample_subtree
from treediff.syntax.tables import START, ProgramArray, Tables
from treediff.syntax.trees import apply_edit

MAX_PATH_NODES = 2000  # of each end of an edit path, whose time is cubic in the worst case
_MAX_ATTEMPTS = 100
_TOLERANCE, _MIN_VISIBLE_AREA = 0.5, 4  # of a sample's flattened region, in its unit
_SAMPLE_PAGE_SIZE = 128  # the page for which the grammar's sample ranges are written
_LENGTH_FIELDS = ("position", "radius", "length", "corner", "line_width")


@cache
def load_design_grammar() -> Grammar:
    return load_grammar(GRAMMARS / "design.lark")


def encode_design(scene: Scene) -> ProgramArray:
    return parse_program(load_design_grammar(), format_design(scene))


def decode_design(program: ProgramArray) -> Scene:
    """Raise ProgramError if the design exceeds a limit of the language."""
    return parse_design(format_program(load_design_grammar(), program))


def _fit_page(scene: Scene) -> Scene | None:
    """Move the drawing onto the page, and enlarge the page if needed. None if nothing is drawn."""
    placed = scene.apply_placement()
    if (region := flatten_shape(merge_layers(placed), _TOLERANCE)).area < _MIN_VISIBLE_AREA:
        return None
    left, top, right, bottom = np.add(region.bounds, [-_TOLERANCE] * 2 + [_TOLERANCE] * 2)
    shift = Transform(max(math.ceil(-left), 0), max(math.ceil(-top), 0))
    return replace(
        placed,
        width=max(scene.width, math.ceil(right + shift.x)),
        height=max(scene.height, math.ceil(bottom + shift.y)),
        layers=tuple(layer.transform(shift) for layer in placed.layers),
    )


def sample_design(rng: Rng, min_primitives: int, max_primitives: int) -> Scene:
    """Return a random design that draws something and lies on its page."""
    tables = load_design_grammar().tables
    check_size_range(tables, START, min_primitives, max_primitives)
    for _ in range(_MAX_ATTEMPTS):
        program = sample_subtree(tables, rng, START, min_primitives, max_primitives)
        try:
            if scene := _fit_page(decode_design(program)):
                return parse_design(format_design(scene))
        except ProgramError:  # nested patterns expand past the limit
            continue
    raise UsageError(
        f"no visible design of {min_primitives} to {max_primitives} primitives was found in "
        f"{_MAX_ATTEMPTS} samples"
    )


def _scale_sample_ranges(scene: Scene) -> Tables:
    """Return tables that sample numbers in proportion to the page, and keep its size and unit."""
    grammar, ranges = load_design_grammar(), []
    for field in grammar.fields:
        page_size = {"x": scene.width, "y": scene.height}.get(field.axis or "", _SAMPLE_PAGE_SIZE)
        if field.name in _LENGTH_FIELDS:
            page_size = min(scene.width, scene.height)
        if field.name == "unit":
            ranges.append((field.words.index(scene.unit), 1, 1))
        else:
            ranges.append(field.get_sample_range(page_size / _SAMPLE_PAGE_SIZE))
    return grammar.tables._replace(sample_ranges=np.array(ranges))


def mutate_design(scene: Scene, rng: Rng) -> Scene:
    """Return the design after one random edit that adds or removes at most two primitives."""
    tables, program, text = _scale_sample_ranges(scene), encode_design(scene), format_design(scene)
    for _ in range(_MAX_ATTEMPTS):
        edit = sample_mutation(tables, rng, program, True)
        try:
            mutated = decode_design(apply_edit(tables.arity, program, *edit))
        except ProgramError:  # the design is at a limit
            continue
        if format_design(mutated) != text and (mutated.layers or not scene.layers):
            return mutated
    raise UsageError(f"no mutation within the limits was found in {_MAX_ATTEMPTS} attempts")


def find_design_path(source: Scene, target: Scene) -> list[Scene]:
    """Return the design after each small edit from `source`. The last one is `target`.

    An intermediate design that exceeds a limit of the language is left out.
    """
    tables, program = load_design_grammar().tables, encode_design(source)
    target_program = encode_design(target)
    if (node_count := max(len(program), len(target_program))) > MAX_PATH_NODES:
        raise UsageError(
            f"an edit path takes designs of at most {MAX_PATH_NODES:,} nodes, got {node_count:,}"
        )
    scenes = [decode_design(program)]
    for edit in find_edit_path(tables, program, target_program):
        program = apply_edit(tables.arity, program, *edit)
        try:
            scenes.append(decode_design(program))
        except ProgramError:
            continue
    return [scene for scene, _ in groupby(scenes)][1:]
