"""Runs a network with torch: on a GPU, or for a checkpoint that has no ONNX graphs."""

from typing import Any

import torch

from treediff.errors import CheckpointError
from treediff.jit.types import Array
from treediff.models.features import Featurizer
from treediff.models.network import Network
from treediff.models.runner import ARRAY_OUTPUT_COUNTS, Runner


def load_network(featurizer: Featurizer, weights: dict[str, Array]) -> Network:
    with torch.device("meta"):  # a damaged config must not be able to allocate all memory
        shapes = {name: value.shape for name, value in Network(featurizer).state_dict().items()}
    if shapes != {name: value.shape for name, value in weights.items()}:
        raise CheckpointError("the checkpoint's weights do not fit its model config")
    network = Network(featurizer)
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return network


class TorchRunner(Runner):
    def __init__(self, network: Network) -> None:
        self.network, self.device = network, network.nowhere.device

    @torch.inference_mode()
    def run_stage(self, stage: str, *inputs: Any) -> list[Any]:
        tensors = (torch.as_tensor(value, device=self.device) for value in inputs)
        outputs, array_count = getattr(self.network, stage)(*tensors), ARRAY_OUTPUT_COUNTS[stage]
        return [*(output.cpu().numpy() for output in outputs[:array_count]), *outputs[array_count:]]
