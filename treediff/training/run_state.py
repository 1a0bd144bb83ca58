"""Saving and restoring a network with its optimizers, and initializing it from a checkpoint."""

import logging
from dataclasses import asdict
from pathlib import Path

import torch
import torch.nn.functional as F

from treediff.atomic_write import write_atomic
from treediff.errors import UsageError
from treediff.jit.types import Array
from treediff.languages.array_language import ArrayLanguage
from treediff.models.checkpoints import (
    MODEL_FILE,
    Checkpoint,
    encode_tensors,
    load_checkpoint,
    save_checkpoint,
)
from treediff.models.features import Featurizer
from treediff.models.network import Network, SymbolEmbedding
from treediff.models.torch_runner import load_network
from treediff.training.recipe import Recipe
from treediff.training.run_directory import STATE_FILES, TrainState

_logger = logging.getLogger(__name__)


def save_run(
    directory: Path,
    language: ArrayLanguage,
    recipe: Recipe,
    state: TrainState,
    network: torch.nn.Module,
    optimizers: list[torch.optim.Optimizer],
) -> None:
    """Write the full state for resuming, keeping the previous one, and then the checkpoint."""
    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    tensors = {f"network/{name}": value for name, value in weights.items()}
    for index, optimizer in enumerate(optimizers):
        for weight_index, buffers in optimizer.state_dict()["state"].items():
            for key, value in buffers.items():
                tensors[f"{index}/{weight_index}/{key}"] = value.cpu().numpy()
    content = encode_tensors(tensors, {"recipe": asdict(recipe), "standing": asdict(state)})
    newest, previous = (directory / name for name in STATE_FILES)
    write_atomic(
        newest, content, before_replace=lambda: newest.exists() and newest.replace(previous)
    )
    provenance = {"steps": state.step, "seconds": round(state.seconds), "data": asdict(recipe.data)}
    checkpoint = Checkpoint(
        language=language.name,
        grammar=language.grammar.fingerprint,
        config=recipe.model,
        weights=weights,
        training=provenance | {"batch": recipe.optimiser.batch},
    )
    save_checkpoint(directory / MODEL_FILE, checkpoint)


def restore_tensors(
    tensors: dict[str, Array], network: torch.nn.Module, optimizers: list[torch.optim.Optimizer]
) -> None:
    weights: dict[str, torch.Tensor] = {}
    for name, array in tensors.items():
        stored = torch.from_numpy(array)
        match name.split("/"):
            case ["network", key]:
                weights[key] = stored
            case [index, weight_index, key]:
                optimizer = optimizers[int(index)]
                weight = optimizer.param_groups[0]["params"][int(weight_index)]
                # Fused updates need each buffer on the device and in the layout of its weight.
                optimizer.state[weight][key] = (
                    stored[0].to(weight.device, copy=True)
                    if key == "step"
                    else torch.empty_like(weight).copy_(stored)
                )
    network.load_state_dict(weights)


def _resample_symbol_embeddings(
    network: Network, language: ArrayLanguage, checkpoint: Checkpoint
) -> dict[str, Array]:
    """Interpolate the checkpoint's value symbols onto the lattice of `network`."""
    source, weights = load_network(Featurizer(language, checkpoint.config), checkpoint.weights), {}
    rule_count = len(language.tables.arity)
    for name, module in network.named_children():
        if isinstance(module, SymbolEmbedding):
            rules, values = getattr(source, name)().detach().tensor_split([rule_count])
            size = len(module.own) - rule_count
            values = F.interpolate(values.T[None], size, mode="linear", align_corners=True)[0].T
            weights[f"{name}.own"] = torch.cat([rules, values]).numpy()
            weights[f"{name}.shared"] = torch.zeros(module.shared.shape).numpy()
    return weights


def initialize_weights(network: Network, language: ArrayLanguage, source: str | Path) -> None:
    """Copy a checkpoint's weights. A model of another language gives those whose shapes match."""
    checkpoint, own_weights = load_checkpoint(source), network.state_dict()
    weights = checkpoint.weights
    has_other_lattice = checkpoint.config.subdivisions != network.config.subdivisions
    if has_other_lattice and checkpoint.grammar == language.grammar.fingerprint:
        weights = weights | _resample_symbol_embeddings(network, language, checkpoint)
    matching = {
        name: torch.from_numpy(value)
        for name, value in weights.items()
        if name in own_weights and own_weights[name].shape == value.shape
    }
    if 2 * len(matching) < len(own_weights):
        raise UsageError(f"{source} is a model of another shape than the recipe's")
    if len(matching) < len(own_weights):
        message = "%d of %d weights come from %s, and the rest are initialized at random"
        _logger.info(message, len(matching), len(own_weights), source)
    network.load_state_dict(matching, strict=False)
