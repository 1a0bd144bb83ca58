"""Search with an oracle in place of the network, and refinement alone."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import treediff
from treediff.errors import UsageError
from treediff.jit.random import create_rng
from treediff.languages.problem import Initialization
from treediff.languages.registry import load_language
from treediff.search.beam import PAPER_BEAM, Beam
from treediff.search.config import SearchConfig
from treediff.search.driver import Search
from treediff.search.proposer import Proposal
from treediff.search.scheduler import NETWORK, REFINEMENT, Scheduler
from treediff.syntax.edit_paths import find_first_edits
from treediff.syntax.sampling import sample_mutation

VALUE_BEAM = Beam(shortlist=16, heuristic_weight=0)


class OracleProposer:
    """Proposes the first edits of the true path, after `noise_count` random mutations."""

    def __init__(self, language, target, noise_count=2):
        self.tables, self.target, self.noise_count = language.tables, target, noise_count
        self.normalize_program = language.derive_hidden_fields
        self.requests = []

    def encode_state(self, _view, program):
        value, pairs, rows = find_first_edits(self.tables, program, self.target, True)
        edits = list(zip(pairs[:, 0], rows, strict=True))
        return SimpleNamespace(value=value, program=program, edits=edits)

    def propose_edits(self, state, count, temperature, rng):
        self.requests.append((count, temperature))
        noise_count = self.noise_count * (len(state.program) > 1)
        noise = [sample_mutation(self.tables, rng, state.program, True) for _ in range(noise_count)]
        return [Proposal(*edit) for edit in (*noise, *state.edits)[:count]]


def create_search(language, target, **settings):
    problem = language.create_problem(*language.example_generator.render_target(target))
    defaults = {"seconds": math.inf, "nodes": 500, "beam": VALUE_BEAM, "refine": False}
    config = SearchConfig(**defaults | settings)
    return Search(language, problem, OracleProposer(language, target), config, create_rng(0))


def create_seeded_search(dsl, seed=1, **settings):
    language = load_language(dsl)
    target = language.example_generator.generate_target(create_rng(seed), 6)
    return create_search(language, language.derive_hidden_fields(target), **settings)


@pytest.mark.parametrize("width", [1, 4])
def test_oracle_search_solves(language, width):
    for seed in range(4):
        search = create_seeded_search(language, seed, beam=replace(VALUE_BEAM, width=width))
        result = search.run()
        assert result.evaluation.solved
        assert 0 < search.nodes < 500
        assert [step.kind for step in result.get_trace()][:2] == ["start", "edit"]


def test_budgets_and_stop_requests_return_a_program():
    search = create_seeded_search("csg2d", nodes=2)
    count_primitives = search.language.count_primitives
    assert not search.run().evaluation.match
    assert search.nodes == 2
    search, improvements = create_seeded_search("csg2d"), []
    assert 1 <= count_primitives(search.run(lambda: True, improvements.append).program) <= 2
    assert len(improvements) == search.nodes == 1
    assert count_primitives(create_seeded_search("csg2d", max_primitives=2).run().program) <= 2


def test_goal_waits_for_accept_and_asks_once_per_picture():
    keys = []

    def accept_third(step):
        keys.append(step.evaluation.state_key)
        return len(keys) >= 3

    eager, gated = (
        create_seeded_search("csg2d", goal=0.01, accept=f) for f in (bool, accept_third)
    )
    eager.run(), gated.run()
    assert gated.nodes > eager.nodes
    assert len(set(keys)) == len(keys) >= 3


def test_merging_makes_several_edits_from_one_network_pass():
    language, template = (
        load_language("csg2d"),
        "(+ (Circle {0} 3 3) (+ (Circle {0} 3 C) (Circle {0} C 8)))",
    )
    start, target = (language.parse_program(template.format(radius)) for radius in "12")
    pass_counts = []
    for merge_edits in (False, True):
        search = create_search(language, target, beam=Beam(merge_edits=merge_edits))
        search.start, search.proposer.noise_count = start, 0
        assert search.run().evaluation.match
        pass_counts.append(len(search.proposer.requests))
    assert pass_counts[0] > pass_counts[1] == 1


def test_paper_beam_starts_at_random_and_ignores_the_heuristic():
    def run_search(heuristic_sign):
        search, steps = create_seeded_search("csg2d", beam=PAPER_BEAM, nodes=300), []
        objective = search.problem.objective

        def evaluate_program(program):
            evaluation = objective.evaluate_program(program)
            return evaluation._replace(heuristic=heuristic_sign * evaluation.heuristic)

        search.problem = replace(
            search.problem, objective=SimpleNamespace(evaluate_program=evaluate_program)
        )
        search.run(on_step=steps.append)
        assert set(search.proposer.requests) == {(3, 1)}
        assert search.language.count_primitives(steps[0].program) > 0
        return [step.program.tobytes() for step in steps]

    assert run_search(1) == run_search(-1)


def test_zero_temperature_reaches_the_proposer_as_a_positive_number():
    search = create_seeded_search("csg2d", beam=Beam(temperature=0, temperature_step=0))
    assert search.run().evaluation.solved
    assert {temperature for _, temperature in search.proposer.requests} == {1e-6}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("width", 0), ("width", 1.5), ("samples", -1), ("shortlist", 0), ("max_stalls", 0),
        ("max_depth", 0), ("random_start", 129), ("temperature", -0.1), ("temperature", math.nan),
        ("value_weight", math.inf), ("temperature_step", "1"),
    ],
)  # fmt: skip
def test_beam_rejects_invalid_value(name, value):
    with pytest.raises(UsageError, match=f"{name} must be .* got {value!r}"):
        Beam(**{name: value})


def test_initializer_is_called_once_and_can_end_the_search():
    for is_final in (False, True):
        search, calls = create_seeded_search("csg2d", refine=True), []
        program = search.language.parse_program("(Circle 1 1 1)")

        def create_initial_program(*_, result=(program, 1, is_final), calls=calls):
            calls.append(result)
            return Initialization(*result)

        initializer = SimpleNamespace(create_initial_program=create_initial_program)
        search.problem = replace(search.problem, initializer=initializer)
        assert np.array_equal(search.run().program, program) == is_final
        assert len(calls) == 1


def test_deferred_initializer_is_called_once_after_the_network():
    search, node_counts = create_seeded_search("csg2d", refine=True, nodes=math.inf), []
    initializer = SimpleNamespace(
        create_initial_program=lambda *_: node_counts.append(search.nodes)
    )
    objective = search.problem.objective
    objective.score_bitmap = lambda _: (1, True, False)  # no match ends the search
    defaults = replace(search.problem.defaults, initializes_first=False)
    search.problem = replace(search.problem, initializer=initializer, defaults=defaults)
    search.run()
    assert len(node_counts) == 1 and node_counts[0] > 0


@pytest.mark.parametrize("productive", [NETWORK, REFINEMENT])
def test_scheduler_favors_the_strategy_that_improves_and_starves_none(productive):
    scheduler, choices = Scheduler([NETWORK, REFINEMENT]), []
    for _ in range(60):
        choices.append(strategy := scheduler.choose_strategy(math.inf))
        scheduler.record_attempt(
            strategy, 5, strategy == productive and choices.count(strategy) % 2 == 0
        )
    assert 45 <= choices.count(productive) < 60


def test_scheduler_stops_when_every_strategy_has_failed():
    scheduler, choices = Scheduler([NETWORK, REFINEMENT]), []
    while strategy := scheduler.choose_strategy(3):
        choices.append(strategy)
        scheduler.record_attempt(strategy, 10 if strategy == NETWORK else 1, False)
    assert (choices.count(NETWORK), choices.count(REFINEMENT)) == (3, 3)


def test_refinement_solves_despite_a_useless_proposer():
    search = create_seeded_search("csg2d", refine=True, beam=None, nodes=2000)
    search.proposer.target = search.language.parse_program("(Circle 1 0 0)")
    assert search.run().evaluation.solved


@pytest.mark.parametrize(
    ("dsl", "text"),
    [
        ("csg2d", "(- (Quad 8 8 A 6 G) (Circle 2 9 8))"),
        ("csg2d-fine", "(- (Rect 64 60 100 70 0 0) (Circle 20 64 60))"),
        ("rainbow", "(Arrange h (Box red) (Arrange v (Ball blue) (Box orange)))"),
    ],
)
def test_refinement_alone_recovers_the_program(dsl, text):
    result = treediff.solve(treediff.render(text, dsl), dsl, network=False, crop=False, time=60)
    assert str(result.program) == text
    assert result.nodes == 0 < result.renders


def test_start_program_is_repaired_and_simplified():
    expected = "(- (Circle 5 8 8) (Circle 2 8 8))"
    start = "(+ (- (Circle 5 8 8) (Circle 3 7 8)) (Circle 0 1 1))"
    result = treediff.solve(treediff.render(expected), "csg2d", network=False, start=start, time=60)
    assert str(result.program) == expected
    assert np.array_equal(result.trace[0].program, treediff.parse(start, "csg2d").rows)


def test_polishing_fits_gray_pixels_on_the_lattice():
    language = load_language("csg2d")
    expected, near = (
        language.parse_program(f"(- (Circle 6 8 8) (Quad 8 8 {w} 4 H))") for w in "34"
    )
    coverage = 255 - np.asarray(language.render_image(expected, 512).reduce(4))
    polished = language.create_problem(coverage, "solid").refiner.polish_program(near)
    np.testing.assert_array_equal(language.render_mask(polished), language.render_mask(expected))


def test_prior_work_delays_the_second_strategy():
    scheduler, choices = Scheduler([NETWORK, REFINEMENT], prior_work=20), []
    for _ in range(6):
        choices.append(strategy := scheduler.choose_strategy(math.inf))
        scheduler.record_attempt(strategy, 6, False)
    assert choices == [NETWORK] * 4 + [REFINEMENT, NETWORK]


def test_simplification_keeps_a_leaf_that_a_match_needs():
    language = load_language("csg2d")
    target = language.parse_program("(+ (Quad 4 4 6 6 G) (Circle 1 C C))")
    search = create_search(language, target, refine=True)
    search.start, search.problem.objective.primitive_penalty = target, 300
    search.problem.objective.score_bitmap = lambda bitmap, loss=search.problem.objective.loss: (
        (1, True, np.array_equal(bitmap, loss.ink))
    )
    assert search.run().evaluation.match
