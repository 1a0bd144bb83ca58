"""Runs a network with ONNX Runtime, which needs no torch and starts many times sooner.

The graphs hold no weights, so they serve every checkpoint of their grammar and configuration.
"""

import hashlib
from pathlib import Path
from typing import Any

import onnxruntime

from treediff.errors import CheckpointError
from treediff.jit.types import Array
from treediff.models.config import ModelConfig
from treediff.models.features import Featurizer
from treediff.models.runner import STAGES, Runner
from treediff.resources import CHECKPOINTS

GRAPHS = CHECKPOINTS / "graphs"
# These enter a graph's id only where they differ from the default, so that ids never change.
_OPTIONAL_ID_FIELDS = ("subdivisions", "three_images", "value_sees_program")


def _compute_graph_id(featurizer: Featurizer) -> str:
    """Hash everything that determines the layers."""
    language, config = featurizer.language, featurizer.config
    settings = (
        f"encoder={config.encoder!r}, channels={config.channels}, depths={config.depths}, "
        f"width={config.width}, layers={config.layers}, heads={config.heads}, "
        f"expansion={config.expansion}, window={config.window}, pointing={config.pointing}, "
        f"keep=True, pooled={config.pooled}, sees_current=True, places={config.places}"
    )
    for name in _OPTIONAL_ID_FIELDS:
        if (value := getattr(config, name)) != getattr(ModelConfig, name):
            settings += f", {name}={value}"
    sizes = f"{language.observer.view_side}, {language.grid_size}"
    key = f"({language.grammar.fingerprint!r}, {sizes}, ModelConfig({settings}))"
    return hashlib.sha256(key.encode()).hexdigest()[:10]


def get_graph_paths(featurizer: Featurizer, directory: Path = GRAPHS) -> dict[str, Path]:
    return {stage: directory / f"{_compute_graph_id(featurizer)}-{stage}.onnx" for stage in STAGES}


def has_graphs(featurizer: Featurizer, directory: Path = GRAPHS) -> bool:
    return all(path.exists() for path in get_graph_paths(featurizer, directory).values())


class OnnxRunner(Runner):
    def __init__(
        self, featurizer: Featurizer, weights: dict[str, Array], directory: Path = GRAPHS
    ) -> None:
        self.weights = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(value) for name, value in weights.items()
        }
        paths = get_graph_paths(featurizer, directory)
        self.sessions = {stage: self._open_session(path) for stage, path in paths.items()}
        self.input_names = {
            stage: [argument.name for argument in session.get_inputs()]
            for stage, session in self.sessions.items()
        }

    def _open_session(self, path: Path) -> onnxruntime.InferenceSession:
        graph = path.read_bytes()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the layers are too small to split; pictures use threads
        options.log_severity_level = 4
        used_names = [name for name in self.weights if f"<{name}>".encode() in graph]
        options.add_external_initializers(used_names, [self.weights[name] for name in used_names])
        try:
            return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise CheckpointError("the checkpoint's weights do not fit its model config") from error

    def run_stage(self, stage: str, *inputs: Any) -> list[Any]:
        feeds = dict(zip(self.input_names[stage], inputs, strict=True))
        return self.sessions[stage].run(None, feeds)
