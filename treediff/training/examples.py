"""Training examples: a target, a current program, and the edits that lead towards the target."""

from collections.abc import Iterator
from typing import NamedTuple

from treediff.baselines import examples as baselines
from treediff.errors import UsageError
from treediff.jit.random import sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg.language import CsgLanguage
from treediff.languages.protocols import EditLabels, LabelGenerator, SketchGenerator
from treediff.models.config import EDITS, PROGRAMS
from treediff.models.features import Featurizer
from treediff.syntax.sampling import check_size_range
from treediff.syntax.tables import START, ProgramArray
from treediff.training import csg_data
from treediff.training.corpus import Corpus
from treediff.training.recipe import DataConfig
from treediff.training.tree_labels import compute_path_labels, compute_undo_labels, mutate_target

# The first word of a seed, so that these random streams are disjoint.
TRAINING_STREAM, HELD_OUT_STREAM, SEARCH_STREAM = range(3)
# A solved picture is shown as itself this often, and otherwise as its program draws it. These are
# self-training and latent execution self-training in PLAD (Jones et al., 2022).
_REAL_VIEW_FRACTION = 0.6
_INEXACT_TOLERANCE = 0.4  # of the language's label tolerance, for a view that is not a render


class TrainingExample(NamedTuple):
    target: ProgramArray
    view: Array  # uint8[channel, row, column]: the target, as the network sees it
    program: ProgramArray
    labels: EditLabels


class _Target(NamedTuple):
    program: ProgramArray
    view: Array
    tolerance: float  # multiplies the error that the language's labels leave uncorrected


class ExampleSampler:
    def __init__(
        self, featurizer: Featurizer, data: DataConfig, corpus: Corpus | None = None
    ) -> None:
        self.featurizer, self.data, self.corpus = featurizer, data, corpus or Corpus()
        self.language = language = featurizer.language
        self.generator = language.example_generator
        emits_all_fields = featurizer.uses_positions or bool(language.tables.written.all())
        self.is_guided = (
            data.guided and featurizer.config.keep and not data.aligned and emits_all_fields
        )
        self.labeler: LabelGenerator | None = None
        if self.is_guided and isinstance(self.generator, LabelGenerator):
            self.labeler = self.generator
        self.fine_csg = language if isinstance(language, CsgLanguage) and language.crops else None
        if data.sketches and not isinstance(self.generator, SketchGenerator):
            raise UsageError(f"{language.name} has no sketches: set data.sketches = 0")
        if (data.assemblies or data.pixelated) and not self.fine_csg:
            raise UsageError(
                f"data.assemblies and data.pixelated need csg2d-fine, got {language.name}"
            )
        if not self.is_guided:
            check_size_range(language.tables, START, 1, data.primitives)

    def iter_examples(self, rng: Rng) -> Iterator[TrainingExample]:
        """Yield examples without end. They depend only on `rng`."""
        states, data = self.corpus.visited_states, self.data
        while True:
            if len(states) and sample_uniform(rng) < data.visited:
                for _ in range(data.repeats):
                    index = sample_index(rng, len(states))
                    target = self._render_target(self.corpus.visited_targets[index], rng)
                    yield self._label_program(states[index], target, rng)
                continue
            target = self._sample_target(rng)
            for _ in range(data.repeats):
                yield self._create_example(target, rng)

    def sample_target_program(self, rng: Rng) -> ProgramArray:
        return self._sample_target(rng).program

    def _sample_target(self, rng: Rng) -> _Target:
        corpus = self.corpus
        if not len(corpus.targets) or sample_uniform(rng) >= self.data.corpus:
            return self._render_target(self._generate_target(rng), rng)
        index = sample_index(rng, len(corpus.targets))
        program, view = corpus.targets[index], None
        if index < len(corpus.views) and sample_uniform(rng) < _REAL_VIEW_FRACTION:
            view = corpus.views[index]  # type: ignore[misc]
        if self.fine_csg:
            program, view = csg_data.apply_random_symmetry(self.fine_csg, program, view, rng)
        if view is None:
            return self._render_target(program, rng)
        return _Target(program, view, _INEXACT_TOLERANCE)

    def _generate_target(self, rng: Rng) -> ProgramArray:
        max_primitives = self.data.primitives
        if self.featurizer.config.writes != EDITS:
            return baselines.generate_flat_target(self.language, rng, max_primitives)
        if self.fine_csg and self.data.assemblies and sample_uniform(rng) < self.data.assemblies:
            return csg_data.generate_assembly(self.fine_csg, rng, max_primitives)
        if self.is_guided:
            return self.generator.generate_target(rng, max_primitives)
        return self.language.sample_program(rng, 1, max_primitives)

    def _render_target(self, program: ProgramArray, rng: Rng) -> _Target:
        if sample_uniform(rng) < self.data.sketches:
            return _Target(program, self.generator.render_sketch_view(program, rng), 1)  # type: ignore[attr-defined]
        if self.fine_csg and self.data.pixelated and sample_uniform(rng) < self.data.pixelated:
            view = csg_data.render_pixelated_view(self.fine_csg, program, rng)
            return _Target(program, view, _INEXACT_TOLERANCE)
        return _Target(program, self.language.observer.render_view(program), 0)

    def _create_example(self, target: _Target, rng: Rng) -> TrainingExample:
        language, data, writes = self.language, self.data, self.featurizer.config.writes
        if writes != EDITS:
            if writes == PROGRAMS:
                program, labels = baselines.create_csgnet_example(language, target.program)
            else:
                program, labels = baselines.create_repl_example(language, target.program, rng)
            return TrainingExample(target.program, target.view, program, labels)
        last_mutation = None
        if sample_uniform(rng) < data.fresh:
            program = language.sample_program(rng, 1, data.primitives)
        elif self.labeler and sample_uniform(rng) >= data.mutated:
            program = self.labeler.corrupt_program(target.program, rng)
        else:
            program, last_mutation = mutate_target(self.featurizer, data, target.program, rng)
        example = self._label_program(program, target, rng)
        if data.reverse_path or last_mutation is None:
            return example
        labels = compute_undo_labels(self.featurizer, data, program, last_mutation)
        # Only the policy's label changes: the value's is still the distance to the target.
        labels = labels._replace(distance=example.labels.distance)
        return example._replace(program=program, labels=labels)

    def _label_program(self, program: ProgramArray, target: _Target, rng: Rng) -> TrainingExample:
        if self.is_guided:
            program = self.language.normalize_program(program)
        if not self.labeler:
            labels = compute_path_labels(self.featurizer, self.data, program, target.program)
        elif self.fine_csg:
            # An edit cannot correct an error that is smaller than a step of the model's lattice.
            tolerance = max(target.tolerance, 1 / self.featurizer.config.subdivisions)
            labels = csg_data.compute_labels(self.fine_csg, program, target.program, tolerance, rng)
        else:
            labels = self.labeler.compute_labels(program, target.program, rng)
        return TrainingExample(target.program, target.view, program, labels)
