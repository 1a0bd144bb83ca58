"""Exports a network's inference stages as ONNX graphs without weights.

Run `python -m treediff.models.graphs [CHECKPOINT...]` after changing the network or a bundled
configuration.
"""

import sys
from pathlib import Path
from typing import Any

from treediff.atomic_write import write_atomic
from treediff.errors import TreediffError
from treediff.extras import require_extra
from treediff.jit.random import create_rng
from treediff.models.checkpoints import load_checkpoint, load_checkpoint_language
from treediff.models.features import Featurizer
from treediff.models.onnx_runner import GRAPHS, get_graph_paths
from treediff.models.policy import Policy
from treediff.models.runner import Runner
from treediff.resources import CHECKPOINTS

_EDIT_COUNT, _PRIMITIVE_COUNT = 13, 6  # example sizes that no fixed axis has


class _InputRecorder(Runner):
    """Records the first inputs of each stage."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.inputs: dict[str, tuple[Any, ...]] = {}

    def run_stage(self, stage: str, *inputs: Any) -> list[Any]:
        import torch

        self.inputs.setdefault(stage, tuple(torch.as_tensor(value).clone() for value in inputs))
        return self.runner.run_stage(stage, *inputs)


def _record_inputs(
    runner: Runner, featurizer: Featurizer, primitive_count: int, edit_count: int
) -> dict[str, tuple[Any, ...]]:
    recorder, rng, language = _InputRecorder(runner), create_rng(0), featurizer.language
    policy = Policy(featurizer, recorder)
    program = language.sample_program(rng, primitive_count, primitive_count)
    state = policy.encode_state(language.observer.render_view(program), program)
    policy.propose_edits(state, edit_count, 1.0, rng)
    return recorder.inputs


def export_graphs(featurizer: Featurizer, directory: Path = GRAPHS) -> list[Path]:
    require_extra("train", "exporting ONNX graphs")
    import torch

    from treediff.models.network import Network
    from treediff.models.torch_runner import TorchRunner

    class StageModule(torch.nn.Module):
        def __init__(self, stage: str) -> None:
            super().__init__()
            self.network, self.stage = network, stage

        def forward(self, *inputs: torch.Tensor) -> Any:
            return getattr(self.network, self.stage)(*inputs)

    network = Network(featurizer).eval()
    for weight in network.parameters():  # the exporter merges weights that happen to be equal
        torch.nn.init.normal_(weight, std=0.1)
    runner, paths = TorchRunner(network), get_graph_paths(featurizer, directory)
    small_inputs = _record_inputs(runner, featurizer, _PRIMITIVE_COUNT, _EDIT_COUNT)
    large_inputs = _record_inputs(runner, featurizer, _PRIMITIVE_COUNT + 3, _EDIT_COUNT + 4)
    for stage, inputs in small_inputs.items():
        dynamic_axes = tuple(
            {
                axis: torch.export.Dim.DYNAMIC
                for axis in range(small.ndim)
                if small.shape[axis] != large.shape[axis]
            }
            for small, large in zip(inputs, large_inputs[stage], strict=True)
        )
        exported = torch.onnx.export(
            StageModule(stage).eval(),
            inputs,
            dynamic_shapes=(dynamic_axes,),
            optimize=False,
            verbose=False,
        )
        assert exported is not None
        write_atomic(paths[stage], _strip_weights(exported.model_proto, list(network.state_dict())))
    return list(paths.values())


def _strip_weights(model: Any, weight_names: list[str]) -> bytes:
    """Give each weight its checkpoint name, and an external location that marks it as used."""
    import onnx

    names, graph = {f"network.{name}": name for name in weight_names}, model.graph
    for weight in graph.initializer:
        if weight.name in names:
            onnx.external_data_helper.set_external_data(weight, f"<{names[weight.name]}>")
            weight.ClearField("raw_data")
            weight.name = names[weight.name]
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del element.metadata_props[:]  # stack traces, which hold local paths
    del graph.value_info[:]
    return model.SerializeToString()


if __name__ == "__main__":
    try:
        for source in sys.argv[1:] or map(str, CHECKPOINTS.glob("*.safetensors")):
            config = load_checkpoint(source).config
            print(source, *export_graphs(Featurizer(load_checkpoint_language(source), config)))
    except TreediffError as error:
        sys.exit(f"treediff: {error}")
