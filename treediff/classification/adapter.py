"""The adapter of CLIP-A-self: self-attention over a class's sentences, added as a residual."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from treediff.classification.encoder import Embeddings

_RESIDUAL_RATIO = 0.2
_STEP_COUNT = 10  # more steps fit the examples and generalize worse
_LEARNING_RATE = 1e-3
_WEIGHT_DECAY = 0.1


class SelfAttentionAdapter(nn.Module):
    """Its output projection starts at zero, so an untrained adapter is the plain ensemble."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.attention = nn.MultiheadAttention(feature_count, num_heads=1, bias=False)
        nn.init.zeros_(self.attention.out_proj.weight)

    def compute_residual(self, sentences: Tensor) -> Tensor:
        """From float32[sentences, features] of one class to float32[features]."""
        return self.attention(sentences, sentences, sentences, need_weights=False)[0].mean(dim=0)

    def forward(self, classes: Sequence[Tensor]) -> Tensor:
        """float32[classes, features]: a unit vector for each class's sentence embeddings."""
        vectors = [
            torch.lerp(sentences.mean(dim=0), self.compute_residual(sentences), _RESIDUAL_RATIO)
            for sentences in classes
        ]
        return functional.normalize(torch.stack(vectors), dim=1)


def train_adapter(
    adapter: nn.Module,
    classes: Sequence[Embeddings],
    images: Embeddings,
    labels: NDArray[np.int64],
    logit_scale: float,
) -> None:
    """Minimize the cross-entropy of `labels`, which index `classes`, by full-batch descent."""
    optimizer = torch.optim.AdamW(adapter.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    sentences = list(map(torch.tensor, classes))
    for _ in range(_STEP_COUNT):
        logits = logit_scale * torch.tensor(images) @ adapter(sentences).T
        optimizer.zero_grad()
        functional.cross_entropy(logits, torch.tensor(labels)).backward()
        optimizer.step()


def apply_adapter(adapter: nn.Module, classes: Sequence[Embeddings]) -> Embeddings:
    with torch.no_grad():
        return adapter(list(map(torch.tensor, classes))).numpy()
