"""Test doubles for networks and runners, and a recipe that trains in a moment."""

import json

import numpy as np
import torch

from treediff.models.network import Network
from treediff.models.runner import Runner
from treediff.training.data_loader import BatchSource
from treediff.training.recipe import load_recipe
from treediff.training.run import RunOptions, train_model

TINY = "model.width=32", "model.channels=[24,24,24]", "optimiser.batch=4", "check.pictures=0"


class RecordingRunner(Runner):
    """`calls` holds the stage, inputs and outputs of each call."""

    def __init__(self, runner):
        self.runner, self.calls = runner, []

    def run_stage(self, stage, *inputs):
        outputs = self.runner.run_stage(stage, *inputs)
        copies = ([np.asarray(value).copy() for value in values] for values in (inputs, outputs))
        self.calls.append((stage, *copies))
        return outputs


def create_random_network(featurizer):
    torch.manual_seed(0)
    network = Network(featurizer).eval()
    for weight in network.parameters():  # some gains start at 0, and would hide their blocks
        weight.data += 0.05 * torch.randn_like(weight)
    return network


def create_sampler(recipe_name, *settings):
    return BatchSource(recipe=load_recipe(recipe_name, settings)).create_sampler()


def load_tiny_recipe(*settings):
    return load_recipe("csg2d", [*TINY, "steps=12", *settings])


def run_training(recipe, directory, **options):
    """Return the checkpoint's path."""
    options = {"device": "cpu", "save_every": 4} | options
    return train_model(recipe, RunOptions(out=directory, **options)).checkpoint


def read_metrics(directory):
    return [json.loads(line) for line in (directory / "metrics.jsonl").read_text().splitlines()]
