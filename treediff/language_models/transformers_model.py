"""Running a causal language model of any architecture with transformers."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM, DynamicCache

from treediff.language_models.local_model import LocalModel, TokenTree


class TransformersModel(LocalModel):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        network: Any = AutoModelForCausalLM.from_pretrained(
            directory, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        self.network = network.to(self.device)
        self._prefix: list[int] = []
        self._prefix_cache = DynamicCache()

    def _prefill(self, cache: DynamicCache, tokens: list[int]) -> DynamicCache:
        if tokens:
            inputs = torch.tensor([tokens], device=self.device)
            self.network.base_model(inputs, cache=cache, use_cache=True)
        return cache

    @torch.no_grad()
    def _create_tree(self, prefix: list[int], prompt: list[int]) -> TokenTree:
        if prefix != self._prefix:
            self._prefix, self._prefix_cache = prefix, self._prefill(DynamicCache(), prefix)
        cache = self._prefill(copy.deepcopy(self._prefix_cache), prompt)
        return _TransformersTree(self, cache, len(prefix) + len(prompt))


class _TransformersTree(TokenTree):
    def __init__(self, model: TransformersModel, cache: DynamicCache, prompt_length: int) -> None:
        super().__init__(prompt_length)
        self.model, self.cache = model, cache

    @torch.no_grad()
    def _compute_logits(
        self, tokens: NDArray, positions: NDArray, visible: NDArray, output_indices: NDArray
    ) -> NDArray[np.float32]:
        visible = np.pad(visible, ((0, 0), (self.prompt_length, 0)), constant_values=True)
        mask = np.where(visible, 0, -1e30).astype(np.float32)
        inputs = {"input_ids": tokens, "position_ids": positions, "attention_mask": mask[None]}
        tensors = {k: torch.tensor(v[None], device=self.model.device) for k, v in inputs.items()}
        output = self.model.network(**tensors, cache=self.cache, use_cache=True)
        return output.logits[0].cpu().numpy()[output_indices]
