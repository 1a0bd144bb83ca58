from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import torch
from model_support import create_sampler, load_tiny_recipe, run_training
from torch.utils.data import DataLoader

import treediff
from treediff.errors import ProgramError
from treediff.jit.random import create_rng
from treediff.languages.registry import load_language
from treediff.models.config import ModelConfig
from treediff.models.features import Featurizer
from treediff.syntax.tables import CHILD, FIRST_RULE, KEEP, RULE
from treediff.syntax.trees import apply_edit, find_subtree_end
from treediff.training import csg_data
from treediff.training.batches import make_batch
from treediff.training.corpus import load_corpus
from treediff.training.corpus_builder import read_programs
from treediff.training.data_loader import HELD_SLOT_COUNT, BatchLoader, BatchSource
from treediff.training.dataset import BatchDataset, ExampleDataset
from treediff.training.distributed import init_distributed
from treediff.training.examples import ExampleSampler
from treediff.training.recipe import DataConfig, load_recipe
from treediff.training.trainer import Trainer

PROGRAMS = "(- (Circle 6 8 8) (Quad 8 8 4 4 G))", "(Quad 8 8 A 4 G)"


def sample_examples(sampler, count=100):
    return list(islice(sampler.iter_examples(create_rng(0)), count))


def sample_run_examples(recipe, directory):
    source = BatchSource(recipe=recipe, corpus_path=directory / "corpus.safetensors")
    return sample_examples(source.create_sampler(), 200)


def test_each_rank_and_step_has_own_examples():
    images = []
    for rank, first_step in ((0, 0), (1, 0), (0, 1)):
        loader = BatchLoader(BatchSource(recipe=load_tiny_recipe(), rank=rank), 0)
        slots = islice(loader.iter_slots(first_step), 2)
        images += [loader.get_batch(slot).images.tobytes() for slot in slots]
    assert images[1] == images[4]
    assert len(set(images)) == 5


def test_ring_buffer_holds_batches_of_single_process_while_in_use():
    recipe, held = load_tiny_recipe(), []
    loader = BatchLoader(BatchSource(recipe=recipe), worker_count=1)
    with closing(loader.iter_slots(7)) as slots:
        for step, slot in zip(range(7, 8 + 2 * len(loader.slots)), slots, strict=False):
            held = [*held, (slot, make_batch(loader.sampler, 4, 0, 0, step))][-HELD_SLOT_COUNT:]
            for held_slot, expected in held:
                np.testing.assert_equal(loader.get_batch(held_slot), expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_steps_receive_own_batches_and_never_synchronize():
    recipe = load_tiny_recipe()
    loader = BatchLoader(BatchSource(recipe=recipe), worker_count=2)
    with init_distributed("cuda") as context:
        trainer, images = Trainer(recipe, context), []
        with closing(trainer.iter_batches(loader)) as batches:
            try:
                for step, batch in enumerate(islice(batches, 20)):
                    torch.cuda.set_sync_debug_mode("error" if step > 4 else "default")
                    losses = trainer.run_step(batch)
                    images.append(batch.images.clone())
                    torch.cuda.set_sync_debug_mode("default")
            finally:
                torch.cuda.set_sync_debug_mode("default")
    assert all(loss.is_cuda and loss.isfinite() for loss in losses.values())
    for step, actual in enumerate(images):
        assert np.array_equal(actual.cpu(), make_batch(loader.sampler, 4, 0, 0, step).images)


def test_datasets_end_and_give_training_batches():
    recipe = load_tiny_recipe()
    batches = list(DataLoader(BatchDataset(recipe, 2), batch_size=None))
    expected = make_batch(BatchSource(recipe=recipe).create_sampler(), 4, 0, 0, 1)
    assert len(batches) == 2 and np.array_equal(batches[1].images, expected.images)
    assert len({example.view.tobytes() for example in ExampleDataset(recipe, 5)}) == 5


@pytest.mark.parametrize("sigma", [2, 3])
def test_paper_labels_replace_small_subtrees(sigma):
    sampler = create_sampler("paper-small", "data.primitives=8", f"model.mutation_size={sigma}")
    tables, sizes = sampler.language.tables, []
    for example in sample_examples(sampler, 200):
        for positions, rows in zip(
            example.labels.positions, example.labels.replacements, strict=True
        ):
            assert rows[0, RULE] >= FIRST_RULE and KEEP not in rows[:, RULE]
            if CHILD not in rows[:, RULE]:  # otherwise only a terminal of the node changes
                start = positions.argmax()
                old = example.program[
                    start : find_subtree_end(tables.arity, example.program, start)
                ]
                sizes += [tables.primitive[part[:, RULE]].sum() for part in (old, rows)]
    assert max(sizes) == sigma


def test_reverse_path_ablation_changes_only_policy_label():
    control, ablated = (
        create_sampler("paper-small", "data.fresh=0", f"data.reverse_path={flag}")
        for flag in ("true", "false")
    )
    changed_count = 0
    for expected, actual in zip(sample_examples(control), sample_examples(ablated), strict=True):
        assert np.array_equal(actual.program, expected.program)
        assert actual.labels.distance == expected.labels.distance
        assert len(actual.labels.replacements) == 1
        changed_count += not np.array_equal(actual.labels.positions, expected.labels.positions)
    assert changed_count > 20
    single = create_sampler(
        "paper-small", "data.fresh=0", "data.reverse_path=false", "data.mutations=1"
    )
    language = single.language
    for target, _, program, labels in sample_examples(single):
        undone = apply_edit(
            language.tables.arity, program, labels.positions.argmax(), labels.replacements[0]
        )
        assert language.format_program(undone) == language.format_program(target)


def test_symmetries_transform_program_and_view_alike():
    language, rng, views = load_language("csg2d-fine"), create_rng(0), set()
    text = "(- (+ (Rect 50 60 70 30 20 5) (Triangle 20 20 90 30 60 110)) (Ellipse 50 55 30 12 10))"
    program = language.parse_program(text)
    for _ in range(60):
        view = language.observer.render_view(program)
        moved, view = csg_data.apply_random_symmetry(language, program, view, rng)
        assert (language.observer.render_view(moved)[0] != view[0]).sum() <= 8
        views.add(view.tobytes())
    assert len(views) == 8


def test_assemblies_fill_canvas_and_are_often_symmetric():
    language, rng = load_language("csg2d-fine"), create_rng(0)
    masks = [language.render_mask(csg_data.generate_assembly(language, rng, 8)) for _ in range(100)]
    extents = [max(np.ptp(np.argwhere(mask), axis=0)) for mask in masks]
    assert 105 < np.median(extents) < 118
    assert 30 < sum((mask != mask[:, ::-1]).sum() < 0.02 * mask.sum() for mask in masks) < 90


def test_programs_file_supplies_its_fraction_of_targets(tmp_path):
    (tmp_path / "programs.txt").write_text("\n\n".join(PROGRAMS))
    recipe = load_tiny_recipe("steps=1", "data.corpus=0.5")
    run_training(recipe, tmp_path, programs=tmp_path / "programs.txt")
    format_program = load_language("csg2d").format_program
    texts = [format_program(example.target) for example in sample_run_examples(recipe, tmp_path)]
    assert all(25 < texts.count(program) < 80 for program in PROGRAMS)


def test_bad_program_is_reported_with_line_number(tmp_path):
    (tmp_path / "programs.txt").write_text(f"{PROGRAMS[0]}\n(Circle 1)\n")
    with pytest.raises(ProgramError, match=r"programs\.txt, line 2"):
        read_programs(tmp_path / "programs.txt", load_language("csg2d"))


def test_pictures_are_solved_once_and_unreadable_ones_skipped(tmp_path):
    language, pictures = load_language("csg2d"), tmp_path / "pictures"
    pictures.mkdir()
    treediff.render(PROGRAMS[0], "csg2d").save(pictures / "a.png")
    (pictures / "b.png").write_bytes(b"not a picture")
    settings = "data.picture_input=solid", "data.picture_seconds=20"
    run_training(load_tiny_recipe("steps=1", *settings), tmp_path, pictures=pictures, workers=0)
    (pictures / "a.png").unlink()
    run_training(load_tiny_recipe("steps=2", *settings), tmp_path, pictures=pictures, resume=True)
    corpus = load_corpus(tmp_path / "corpus.safetensors")
    expected = language.observer.render_view(language.parse_program(PROGRAMS[0]))
    assert len(corpus.targets) == 1
    assert np.array_equal(language.observer.render_view(corpus.targets[0]), expected)
    assert np.array_equal(corpus.views[0], expected)


@pytest.mark.parametrize("init", ["csg2d", None])
def test_visited_states_are_labeled_towards_their_targets(tmp_path, init):
    settings = (
        "steps=1",
        "optimiser.batch=2",
        "check.pictures=0",
        "data.visited=1",
        "data.searches=3",
    )
    recipe = load_recipe("csg2d-gpu", settings)
    run_training(recipe, tmp_path, init=init, workers=0)
    corpus = load_corpus(tmp_path / "corpus.safetensors")
    targets = {corpus.visited_targets[i].tobytes() for i in range(len(corpus.visited_targets))}
    examples = sample_run_examples(recipe, tmp_path)
    assert len(targets) == 3 and {example.target.tobytes() for example in examples} == targets
    assert len({example.program.tobytes() for example in examples}) > 3
    assert len({example.labels.distance for example in examples}) > 1


def test_batches_depend_only_on_seeds_and_labels_pass_mask(language):
    sampler = ExampleSampler(Featurizer(language, ModelConfig()), DataConfig())
    first, repeated, other = (make_batch(sampler, 16, 0, rank, 7) for rank in (0, 0, 1))
    assert all(map(np.array_equal, first, repeated))
    assert not np.array_equal(first.images, other.images)
    is_allowed = np.take_along_axis(first.allowed_symbols, first.next_symbols[..., None], 2)
    assert (first.next_symbols > 0).sum() > 100 and is_allowed[first.next_symbols > 0].all()
