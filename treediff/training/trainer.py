"""A network with its optimizers, and one optimization step."""

import math
from collections.abc import Generator
from contextlib import closing
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from treediff.errors import TreediffError
from treediff.models.network import Network
from treediff.training.batches import INPUT_COUNT, Batch
from treediff.training.cuda import CudaGraphStep, iter_cuda_batches
from treediff.training.data_loader import BatchLoader, BatchSource
from treediff.training.distributed import DistributedContext
from treediff.training.losses import compute_losses
from treediff.training.optimizer import create_optimizers, set_learning_rates
from treediff.training.recipe import Recipe
from treediff.training.run_directory import TrainState

_MAX_GRADIENT_NORM = 5.0


class Trainer:
    def __init__(self, recipe: Recipe, context: DistributedContext) -> None:
        self.recipe, self.context, self.state = recipe, context, TrainState()
        self.featurizer = BatchSource(recipe=recipe).create_sampler().featurizer  # validates data
        torch.manual_seed(recipe.seed)
        self.network = Network(self.featurizer)
        if recipe.optimiser.frozen_decoder:
            self.network.requires_grad_(False)
            for weight in self.network.list_vision_parameters():
                weight.requires_grad_(True)
        self.network.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizers = create_optimizers(self.network, recipe.optimiser, context.dtype)
        self._model: Any = self.network
        self._update: Any = self._update_weights
        if context.world_size > 1:  # DDP synchronizes with the host, so it cannot be captured
            self._model = DistributedDataParallel(self.network, find_unused_parameters=True)
        elif context.is_cuda:
            self._update = CudaGraphStep(self._update_weights)

    @property
    def progress(self) -> float:
        if self.state.minutes:
            return self.state.seconds / 60 / self.state.minutes
        return self.state.step / self.recipe.steps

    def iter_batches(self, loader: BatchLoader) -> Generator[Batch, None, None]:
        """Yield batches of tensors on the device, from the current step onwards."""
        if self.context.is_cuda:
            yield from iter_cuda_batches(loader, self.state.step, self.context.device)
            return
        with closing(loader.iter_slots(self.state.step)) as slots:
            for slot in slots:
                yield Batch._make(map(torch.from_numpy, loader.get_batch(slot)))

    def run_step(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses, without waiting for the device."""
        set_learning_rates(self.optimizers, self.recipe.optimiser, self.state.step, self.progress)
        self.state.step += 1
        return self._update(batch)

    def _update_weights(self, batch: Batch) -> dict[str, Tensor]:
        uses_bfloat16 = self.context.dtype == torch.bfloat16
        with torch.autocast(self.context.device.type, torch.bfloat16, uses_bfloat16):
            logits = self._model(*batch[:INPUT_COUNT])
        losses = compute_losses(logits, batch)
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return {name: loss.detach() for name, loss in losses.items()}

    def check_weights(self) -> None:
        """Raise if a weight is not finite in float16, the type that checkpoints store."""
        max_weight = torch.nn.utils.get_total_norm(self.network.parameters(), math.inf)
        if not max_weight < torch.finfo(torch.float16).max:
            raise TreediffError(
                f"the loss or weights stopped being finite by step {self.state.step}. "
                "The last save is intact; lower optimiser.muon and optimiser.adam"
            )
