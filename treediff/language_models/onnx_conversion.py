"""Converting a Llama-architecture checkpoint to an 8-bit ONNX graph that starts without torch.

Each linear layer rotates its input by a block Hadamard matrix, which spreads outlier activations
over a block, so that one scale for each token and one for each output channel are accurate.

Attention reads its key-value cache as separate segments, so that a long cached prefix stays
memory-mapped and is never copied.
"""

import itertools
import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

SEGMENT_COUNT = 3  # prefix, prompt, generated tokens
_MAX_BLOCK_SIZE = 128
_MAX_WEIGHT = 63  # AVX2 adds pairs of uint8 x int8 products in 16 bits, which 127 would overflow
_PAGE_SIZE = 1 << 16


def _create_hadamard_matrix(feature_count: int) -> NDArray[np.float32]:
    size = math.gcd(feature_count, _MAX_BLOCK_SIZE)
    indices = np.arange(size)
    signs = (-1.0) ** np.bitwise_count(indices[:, None] & indices)
    return (signs / math.sqrt(size)).astype(np.float32)


class _GraphBuilder:
    """Collects nodes, and streams large initializers to `weights_file`."""

    def __init__(self, directory: Path, config: dict[str, Any], weights_file: BinaryIO) -> None:
        shards = [safe_open(path, "np") for path in directory.glob("*.safetensors")]
        self.shard_by_name = {name: shard for shard in shards for name in shard.keys()}  # noqa: SIM118
        self.config, self.weights_file = config, weights_file
        self.head_count = config["num_attention_heads"]
        self.key_head_count = config.get("num_key_value_heads") or self.head_count
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.head_count
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.names = (f"t{index}" for index in itertools.count())

    def read_weight(self, name: str) -> NDArray[np.float32]:
        return self.shard_by_name[f"{name}.weight"].get_tensor(f"{name}.weight").astype(np.float32)

    def add_input(self, name: str, element_type: int, shape: list[Any]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_constant(self, value: Any) -> str:
        array, name = np.asarray(value), next(self.names)
        if array.nbytes < _PAGE_SIZE:
            self.initializers.append(numpy_helper.from_array(array, name))
            return name
        offset = self.weights_file.seek(-self.weights_file.tell() % _PAGE_SIZE, 1)
        self.weights_file.write(np.ascontiguousarray(array).data)
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=element_type)
        tensor.data_location = TensorProto.EXTERNAL
        location = Path(self.weights_file.name).name
        for key, entry in {"location": location, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(entry))
        self.initializers.append(tensor)
        return name

    def add_node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Each input is a tensor's name or a constant."""
        names = [item if isinstance(item, str) else self.add_constant(item) for item in inputs]
        output = output or next(self.names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_linear(self, hidden: str, *layer_names: str) -> list[str]:
        """`hidden` is float32[tokens, features]. Returns the output of each layer."""
        add = self.add_node
        weights = [self.read_weight(name) for name in layer_names]
        feature_count = weights[0].shape[1]
        hadamard = _create_hadamard_matrix(feature_count)
        blocks = add("MatMul", add("Reshape", hidden, [-1, len(hadamard)]), hadamard)
        rotated = add("Reshape", blocks, [-1, feature_count])
        peak = add("Max", add("ReduceMax", add("Abs", rotated), [1]), np.float32(1e-20))
        step, zero_point = np.float32(1 / 127), np.uint8(128)
        quantized = add("QuantizeLinear", add("Div", rotated, peak), step, zero_point)
        outputs = []
        for weight in weights:
            weight = (weight.reshape(-1, len(hadamard)) @ hadamard).reshape(weight.shape)
            scales = np.maximum(np.abs(weight).max(axis=1), 1e-20) / _MAX_WEIGHT
            weight /= scales[:, None]
            integers = np.rint(weight, out=weight).astype(np.int8).T
            arguments = quantized, integers, step, scales, zero_point
            product = add("MatMulIntegerToFloat", *arguments, domain="com.microsoft")
            outputs.append(add("Mul", product, peak))
        return outputs

    def add_norm(self, hidden: str, name: str) -> str:
        epsilon = self.config["rms_norm_eps"]
        return self.add_node("RMSNormalization", hidden, self.read_weight(name), epsilon=epsilon)

    def split_heads(self, hidden: str, *, rotate: bool, output: str = "") -> str:
        """From [tokens, heads * size] to [key heads, heads per key head * tokens, size]."""
        add = self.add_node
        heads = add("Reshape", hidden, [0, -1, self.head_size])
        heads = add("Unsqueeze", add("Transpose", heads, perm=[1, 0, 2]), [0])
        heads = add("RotaryEmbedding", heads, "cos", "sin") if rotate else heads
        return add("Reshape", heads, [self.key_head_count, -1, self.head_size], output=output)

    def add_attention(self, hidden: str, layer: int) -> str:
        add, name = self.add_node, f"model.layers.{layer}.self_attn"
        query, key, value = self.add_linear(hidden, *(f"{name}.{x}_proj" for x in "qkv"))
        query = self.split_heads(query, rotate=True)
        keys, values = (
            [
                self.add_input(
                    f"{kind}_{segment}_{layer}",
                    TensorProto.FLOAT,
                    [self.key_head_count, f"length_{segment}", self.head_size],
                )
                for segment in range(SEGMENT_COUNT)
            ]
            for kind in ("key", "value")
        )
        new_key = self.split_heads(key, rotate=True)
        new_value = self.split_heads(value, rotate=False)
        keys[-1] = add("Concat", keys[-1], new_key, axis=1, output=f"key_{layer}")
        values[-1] = add("Concat", values[-1], new_value, axis=1, output=f"value_{layer}")
        options = {"domain": "com.microsoft", "transB": 1, "alpha": self.head_size**-0.5}
        scores = [add("FusedMatMul", query, segment, **options) for segment in keys]
        scores[-1] = add("Add", scores[-1], "mask")
        probabilities = add("Softmax", add("Concat", *scores, axis=2))
        parts = [next(self.names) for _ in values]
        self.nodes.append(helper.make_node("Split", [probabilities, "lengths"], parts, axis=2))
        mixed = add("Sum", *(add("MatMul", *pair) for pair in zip(parts, values, strict=True)))
        heads = add("Reshape", mixed, [self.head_count, -1, self.head_size])
        merged = add("Reshape", add("Transpose", heads, perm=[1, 0, 2]), [0, -1])
        return self.add_linear(merged, f"{name}.o_proj")[0]

    def add_feed_forward(self, hidden: str, layer: int) -> str:
        add, name = self.add_node, f"model.layers.{layer}.mlp"
        gate, up = self.add_linear(hidden, f"{name}.gate_proj", f"{name}.up_proj")
        activation = add("Mul", add("Mul", gate, add("Sigmoid", gate)), up)
        return self.add_linear(activation, f"{name}.down_proj")[0]

    def build_graph(self) -> onnx.GraphProto:
        add, layers = self.add_node, range(self.config["num_hidden_layers"])
        self.add_input("tokens", TensorProto.INT64, ["token_count"])
        self.add_input("output_indices", TensorProto.INT64, ["output_count"])
        self.add_input("lengths", TensorProto.INT64, [SEGMENT_COUNT])
        self.add_input("mask", TensorProto.FLOAT, ["query_count", "key_count"])
        for name in ("cos", "sin"):
            self.add_input(name, TensorProto.FLOAT, [1, "token_count", self.head_size // 2])
        embedding = self.read_weight("model.embed_tokens").astype(np.float16)
        hidden = add("Cast", add("Gather", embedding, "tokens"), to=TensorProto.FLOAT)
        for layer in layers:
            normalized = self.add_norm(hidden, f"model.layers.{layer}.input_layernorm")
            hidden = add("Add", hidden, self.add_attention(normalized, layer))
            normalized = self.add_norm(hidden, f"model.layers.{layer}.post_attention_layernorm")
            hidden = add("Add", hidden, self.add_feed_forward(normalized, layer))
        hidden = self.add_norm(add("Gather", hidden, "output_indices"), "model.norm")
        head = "lm_head" if "lm_head.weight" in self.shard_by_name else "model.embed_tokens"
        add("Identity", self.add_linear(hidden, head)[0], output="logits")
        names = ["logits", *(f"{kind}_{layer}" for layer in layers for kind in ("key", "value"))]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        return helper.make_graph(self.nodes, "decoder", self.inputs, outputs, self.initializers)


def convert_checkpoint(directory: Path, config: dict[str, Any], output_path: Path) -> None:
    """Write the graph of the checkpoint in `directory`, with its weights in a file beside it."""
    with output_path.with_suffix(".weights").open("wb") as weights_file:
        graph = _GraphBuilder(directory, config, weights_file).build_graph()
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=11), output_path)
