"""Batches the network calls of several threads, so that a GPU's launch cost is shared."""

import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

import torch
from torch import Tensor

from treediff.models.network import Network
from treediff.models.runner import ARRAY_OUTPUT_COUNTS, DECODE_POINTER, ENCODE_STATE
from treediff.models.torch_runner import TorchRunner

_TOKEN_AXIS = 2  # of a key-value cache


class _Request(NamedTuple):
    stage: str
    inputs: tuple[Any, ...]
    outputs: Future[list[Any]]


class BatchingRunner(TorchRunner):
    """Requests that arrive while a batch runs form the next batch. A lone request never waits."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._queue: list[_Request] = []
        self._is_running, self._condition = False, threading.Condition()

    def run_stage(self, stage: str, *inputs: Any) -> list[Any]:
        own_request = _Request(stage, inputs, Future())
        with self._condition:
            self._queue.append(own_request)
            self._condition.wait_for(lambda: own_request.outputs.done() or not self._is_running)
            if own_request.outputs.done():
                return own_request.outputs.result()
            requests, self._queue, self._is_running = self._queue, [], True
        try:
            for batch_stage in {request.stage for request in requests}:
                batch = [request for request in requests if request.stage == batch_stage]
                results = self.run_batch(batch_stage, [request.inputs for request in batch])
                for request, outputs in zip(batch, results, strict=True):
                    request.outputs.set_result(outputs)
        except BaseException as error:  # the other threads would otherwise block forever
            for request in requests:
                if not request.outputs.done():
                    request.outputs.set_exception(error)
        with self._condition:
            self._is_running = False
            self._condition.notify_all()
        return own_request.outputs.result()

    @torch.inference_mode()
    def run_batch(self, stage: str, requests: list[tuple[Any, ...]]) -> list[list[Any]]:
        """Return what `TorchRunner.run_stage` does for each request, from one padded batch."""
        rows = [[torch.as_tensor(value) for value in inputs] for inputs in requests]
        batch = [_concatenate_padded(column) for column in zip(*rows, strict=True)]
        if stage == ENCODE_STATE:
            node_counts = torch.tensor([row[1].shape[1] for row in rows])
            batch.append(torch.arange(1 + batch[1].shape[1]) <= node_counts[:, None])
        else:
            mask_index = [tensor.dtype for tensor in batch].index(torch.bool)
            # A mask's columns are the cached tokens and then the new ones. Each part is padded.
            masks = [row[mask_index] for row in rows]
            parts = zip(*(mask.tensor_split([-mask.shape[1]], 2) for mask in masks), strict=True)
            batch[mask_index] = torch.cat([_concatenate_padded(part) for part in parts], 2)
        outputs = list(getattr(self.network, stage)(*(tensor.to(self.device) for tensor in batch)))
        array_count = ARRAY_OUTPUT_COUNTS[stage]
        outputs[:array_count] = (output.cpu().numpy() for output in outputs[:array_count])
        return [
            _remove_padding(stage, [output[index : index + 1] for output in outputs], row, batch)
            for index, row in enumerate(rows)
        ]


def _concatenate_padded(tensors: tuple[Tensor, ...]) -> Tensor:
    """Concatenate batches of size 1, zero-padding the end of every other axis."""
    if all(tensor.shape == tensors[0].shape for tensor in tensors):
        return torch.cat(tensors)
    shape = map(max, zip(*(tensor.shape[1:] for tensor in tensors), strict=True))
    batch = tensors[0].new_zeros(len(tensors), *shape)
    for index, tensor in enumerate(tensors):
        batch[index][tuple(slice(size) for size in tensor.shape[1:])] = tensor[0]
    return batch


def _remove_padding(
    stage: str, outputs: list[Any], inputs: list[Tensor], batch: list[Tensor]
) -> list[Any]:
    """Crop one request's `outputs`, given its own `inputs` and their padded `batch`."""
    if stage == ENCODE_STATE:
        value, cell_logits, cell_features, program_tokens, keys, *cache = outputs
        node_count = inputs[1].shape[1]
        token_count = cache[0].shape[_TOKEN_AXIS] - (batch[1].shape[1] - node_count)
        program = program_tokens[:, : 1 + node_count], keys[:, :node_count]
        cache = [tensor[:, :, :token_count] for tensor in cache]
        return [value, cell_logits, cell_features, *program, *cache]
    if stage == DECODE_POINTER:
        node_logits, local_features, *cache = outputs
        node_count, edit_count = inputs[2].shape[1], inputs[4].shape[1]
        leading = [node_logits[:, :edit_count, :node_count], local_features[:, :edit_count]]
    else:
        symbol_logits, *cache = outputs
        edit_count = inputs[0].shape[1]
        leading = [symbol_logits[:, :edit_count]]
    own_length, padded_length = inputs[-1].shape[_TOKEN_AXIS], batch[-1].shape[_TOKEN_AXIS]
    cached, added = slice(own_length), slice(padded_length, padded_length + edit_count)
    cache = [torch.cat([part[:, :, cached], part[:, :, added]], _TOKEN_AXIS) for part in cache]
    return [*leading, *cache]
