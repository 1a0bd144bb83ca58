"""Running a converted Llama-architecture model with ONNX Runtime."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from treediff.atomic_write import get_temporary_path
from treediff.language_models.files import compute_digest
from treediff.language_models.local_model import LocalModel, TokenTree

Segment = list[NDArray[np.float32]]
"""The keys and then the values of each layer in turn: float32[key heads, tokens, head size]."""

_FORMAT_VERSION = 1
_CHUNK_LENGTH = 256  # tokens of a prompt in one run, which bounds the attention matrix
_MAX_CACHED_PREFIXES = 4


def _get_rotary_parameters(config: dict[str, Any]) -> dict[str, Any]:
    defaults = {"rope_theta": config.get("rope_theta", 10000), "rope_type": "default"}
    return defaults | (config.get("rope_parameters") or {})


def is_convertible(config: dict[str, Any]) -> bool:
    unsupported = "rope_scaling", "attention_bias", "mlp_bias", "quantization_config"
    return (
        config.get("model_type") == "llama"
        and config.get("hidden_act") == "silu"
        and _get_rotary_parameters(config)["rope_type"] == "default"
        and not any(map(config.get, unsupported))
    )


def get_graph_directory(cache_directory: Path) -> Path:
    return cache_directory / f"onnx-{_FORMAT_VERSION}"


def _create_session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0] or 0)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    # Prepacking copies all weights on one thread. Without it they stay memory-mapped.
    options.add_session_config_entry("session.disable_prepacking", "1")
    return options


def create_graph_directory(source: Path, config: dict[str, Any], destination: Path) -> None:
    """Convert the checkpoint in `source`. `destination` appears complete or not at all."""
    from treediff.language_models.onnx_conversion import convert_checkpoint

    with tempfile.TemporaryDirectory(dir=destination.parent) as temporary_name:
        directory = Path(temporary_name, "graph")
        directory.mkdir()
        convert_checkpoint(source, config, directory / "model.onnx")
        for name in ("config.json", "tokenizer.json"):
            shutil.copyfile(source / name, directory / name)
        directory.rename(destination)


class OnnxModel(LocalModel):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.directory = directory
        config = json.loads((directory / "config.json").read_text())
        self.session = onnxruntime.InferenceSession(
            directory / "model.onnx", _create_session_options(), ["CPUExecutionProvider"]
        )
        key_head_count, _, head_size = self.session.get_inputs()[-1].shape
        self.group_size = config["num_attention_heads"] // key_head_count
        theta = _get_rotary_parameters(config)["rope_theta"]
        self.frequencies = float(theta) ** (-np.arange(0, head_size, 2) / head_size)
        self.empty_segment = [np.zeros((key_head_count, 0, head_size), np.float32)] * (
            2 * config["num_hidden_layers"]
        )

    def run(
        self,
        segments: list[Segment],
        tokens: NDArray,
        positions: NDArray,
        visible: NDArray,
        output_indices: NDArray,
    ) -> tuple[NDArray[np.float32], Segment]:
        """The logits, and the last segment extended by `tokens`. `visible` masks that segment."""
        angles = positions[None, :, None] * self.frequencies
        lengths = [segment[0].shape[1] for segment in segments[:-1]] + [visible.shape[1]]
        inputs = {
            "tokens": tokens,
            "output_indices": output_indices,
            "lengths": np.array(lengths, np.int64),
            "mask": np.tile(np.where(visible, 0, -1e30).astype(np.float32), (self.group_size, 1)),
            "cos": np.cos(angles).astype(np.float32),
            "sin": np.sin(angles).astype(np.float32),
        }
        for segment_index, segment in enumerate(segments):
            for index, array in enumerate(segment):
                inputs[f"{('key', 'value')[index % 2]}_{segment_index}_{index // 2}"] = array
        logits, *segment = self.session.run(None, inputs)
        return logits, segment

    def _prefill(self, prefix: Segment, tokens: list[int]) -> Segment:
        segment = self.empty_segment
        for start in range(0, len(tokens), _CHUNK_LENGTH):
            chunk = np.array(tokens[start : start + _CHUNK_LENGTH], np.int64)
            positions = prefix[0].shape[1] + start + np.arange(len(chunk))
            visible = np.tri(len(chunk), start + len(chunk), start, dtype=bool)
            segments = [prefix, self.empty_segment, segment]
            _, segment = self.run(segments, chunk, positions, visible, np.zeros(1, np.int64))
        return segment

    def _load_prefix(self, tokens: list[int]) -> Segment:
        path = self.directory / f"prefix-{compute_digest(tokens)}.npy"
        try:
            return list(np.load(path, mmap_mode="r"))
        except (OSError, ValueError, EOFError):  # absent or truncated
            segment = self._prefill(self.empty_segment, tokens)
        cached_paths = sorted(self.directory.glob("prefix-*.npy"), key=os.path.getmtime)
        for stale_path in cached_paths[: 1 - _MAX_CACHED_PREFIXES]:
            stale_path.unlink(missing_ok=True)
        temporary_path = get_temporary_path(self.directory).with_suffix(".npy")
        try:
            np.save(temporary_path, segment)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
        return segment

    def _create_tree(self, prefix: list[int], prompt: list[int]) -> TokenTree:
        prefix_segment = self._load_prefix(prefix)
        segments = [prefix_segment, self._prefill(prefix_segment, prompt), self.empty_segment]
        return _OnnxTree(self, segments, len(prefix) + len(prompt))


class _OnnxTree(TokenTree):
    def __init__(self, model: OnnxModel, segments: list[Segment], prompt_length: int) -> None:
        super().__init__(prompt_length)
        self.model, self.segments = model, segments

    def _compute_logits(
        self, tokens: NDArray, positions: NDArray, visible: NDArray, output_indices: NDArray
    ) -> NDArray[np.float32]:
        arguments = tokens, positions, visible, output_indices
        logits, self.segments[-1] = self.model.run(self.segments, *arguments)
        return logits
