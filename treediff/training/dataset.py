"""A recipe's training data as torch datasets, for training loops of one's own."""

from functools import cached_property

from torch.utils.data import Dataset

from treediff.jit.random import create_rng
from treediff.training.batches import Batch, make_batch
from treediff.training.data_loader import BatchSource
from treediff.training.examples import TRAINING_STREAM, ExampleSampler, TrainingExample
from treediff.training.recipe import Recipe


class _GeneratedData:
    """An item depends only on the recipe and its index."""

    def __init__(self, recipe: Recipe, length: int) -> None:
        self.recipe, self.length = recipe, length

    def __len__(self) -> int:
        return self.length

    @cached_property
    def sampler(self) -> ExampleSampler:
        return BatchSource(recipe=self.recipe).create_sampler()


class ExampleDataset(_GeneratedData, Dataset[TrainingExample]):
    """Single examples, as program arrays and labels of varying size."""

    def __getitem__(self, index: int) -> TrainingExample:
        rng = create_rng(TRAINING_STREAM, self.recipe.seed, range(self.length)[index])
        return next(self.sampler.iter_examples(rng))


class BatchDataset(_GeneratedData, Dataset[Batch]):
    """The padded batch of each training step. Use `DataLoader(dataset, batch_size=None)`."""

    def __getitem__(self, index: int) -> Batch:
        seeds = self.recipe.seed, 0, range(self.length)[index]
        return make_batch(self.sampler, self.recipe.optimiser.batch, *seeds)
