"""The interface between the decoding loop and whatever computes the network's layers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from treediff.jit.types import Array

ENCODE_STATE, DECODE_POINTER, DECODE_SYMBOL = "encode_state", "decode_pointer", "decode_symbol"
# Each stage is a method of `Network`. This many of its first outputs are returned as arrays.
ARRAY_OUTPUT_COUNTS = {ENCODE_STATE: 2, DECODE_POINTER: 1, DECODE_SYMBOL: 1}
STAGES = tuple(ARRAY_OUTPUT_COUNTS)

DeviceTensor = Any
"""A tensor in the runner's own representation. Callers only pass it back."""

KeyValueCache = list[DeviceTensor]
"""Each layer's keys and then its values, as [1, head, token, channel]."""


class Encoding(NamedTuple):
    value: Array  # float32[1]: log(1 + edit distance)
    cell_logits: Array  # float32[1, cell]
    cell_features: DeviceTensor  # [1, cell, channel]
    program_tokens: DeviceTensor  # [1, 1 + node, channel]
    pointer_keys: DeviceTensor  # [1, node, channel]
    cache: KeyValueCache


class Runner(ABC):
    """Runs the inference stages of a `Network`, for one state and many edits at a time.

    An `attention_mask` is bool[1, edit, cached token + edit].
    """

    @abstractmethod
    def run_stage(self, stage: str, *inputs: Any) -> list[Any]:
        """Call the `Network` method named `stage`."""

    def encode_state(self, images: Array, nodes: Array, relations: Array) -> Encoding:
        """The arguments are fields of a `StateFeatures`."""
        value, cell_logits, cell_features, program_tokens, pointer_keys, *cache = self.run_stage(
            ENCODE_STATE, images[None], nodes[None], relations[None]
        )
        return Encoding(value, cell_logits, cell_features, program_tokens, pointer_keys, cache)

    def decode_pointer(
        self, encoding: Encoding, relations: Array, cells: Array, attention_mask: Array
    ) -> tuple[Array, DeviceTensor, KeyValueCache]:
        """Return float32[edit, node] logits, the features at int64[edit] `cells`, and the cache."""
        encoded = encoding.cell_features, encoding.program_tokens, encoding.pointer_keys
        logits, local_features, *cache = self.run_stage(
            DECODE_POINTER, *encoded, relations[None], cells[None], attention_mask, *encoding.cache
        )
        return logits[0], local_features, cache

    def decode_symbol(
        self,
        encoding: Encoding,
        token_ids: Array,
        local_features: DeviceTensor,
        positions: Array,
        attention_mask: Array,
        cache: KeyValueCache,
    ) -> tuple[Array, KeyValueCache]:
        """Return float32[edit, symbol] logits after int64[edit, id] `token_ids`, and the cache."""
        inputs = token_ids[None], local_features, encoding.program_tokens, positions[None] + 1
        logits, *cache = self.run_stage(DECODE_SYMBOL, *inputs, attention_mask, *cache)
        return logits[0], cache
