"""From a checkpoint to a policy, on the device that runs it faster."""

import logging
import os
from pathlib import Path

from treediff.extras import require_extra
from treediff.languages.registry import Dsl
from treediff.models.baseline_policies import create_policy
from treediff.models.checkpoints import load_checkpoint, load_checkpoint_language
from treediff.models.devices import check_device, resolve_device
from treediff.models.features import Featurizer
from treediff.models.onnx_runner import GRAPHS, OnnxRunner, has_graphs
from treediff.models.policy import Policy

# A smaller network finishes on one CPU core before a GPU has launched its kernels. On a GPU it
# would expand fewer nodes a second, and so solve fewer pictures in their time budget.
MIN_GPU_PARAMETERS = 8_000_000

_logger = logging.getLogger(__name__)


def load_policy(
    source: str | os.PathLike[str], dsl: Dsl = "auto", device: str = "cpu", graphs: Path = GRAPHS
) -> Policy:
    """Load a checkpoint file, a run directory or a bundled model's name.

    A `device` of auto or cuda takes effect only for a network that is faster on a GPU.
    """
    device, language = check_device(device), load_checkpoint_language(source, dsl)
    checkpoint = load_checkpoint(source, language)
    featurizer = Featurizer(language, checkpoint.config)
    parameter_count = sum(weight.size for weight in checkpoint.weights.values())
    if parameter_count < MIN_GPU_PARAMETERS:
        if device.startswith("cuda"):
            _logger.warning(
                "running on the CPU, which is faster for a model of %d parameters", parameter_count
            )
        device = "cpu"
    device = resolve_device(device)
    on_gpu = device.startswith("cuda")
    if not on_gpu and has_graphs(featurizer, graphs):
        return create_policy(featurizer, OnnxRunner(featurizer, checkpoint.weights, graphs))

    require_extra("train", f"{source}, whose model config is not a bundled one,")
    from treediff.models.batching_runner import BatchingRunner
    from treediff.models.torch_runner import TorchRunner, load_network

    network = load_network(featurizer, checkpoint.weights).to(device).eval()
    return create_policy(featurizer, (BatchingRunner if on_gpu else TorchRunner)(network))
