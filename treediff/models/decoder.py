"""A decoder-only transformer whose visual prefix is read at every layer and never rewritten."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from treediff.models.config import ModelConfig

Cache = list[Tensor]
"""Each layer's keys [batch, head, token, channel], and then its values."""


def split_in_half(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Replaces `chunk`, which exports to a slow sequence operator."""
    half = x.shape[axis] // 2
    return x.narrow(axis, 0, half), x.narrow(axis, half, half)


def _compute_attention(
    queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None
) -> Tensor:
    """Explicit, because torch's fused CPU kernel is five times slower on such short sequences."""
    scores = (queries * queries.shape[3] ** -0.5) @ keys.mT
    return (scores if bias is None else scores + bias).softmax(3) @ values


class Layer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.mix = nn.Linear(width, width)
        self.up = nn.Linear(width, config.expansion * width)
        self.down = nn.Linear(config.expansion * width, width)

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2).contiguous()

    def project_keys_values(self, x: Tensor) -> Cache:
        return [
            self._split_heads(F.linear(x, weight))
            for weight in split_in_half(self.key_value.weight, 0)
        ]

    def forward(self, x: Tensor, cached: Cache, bias: Tensor | None) -> tuple[Tensor, Cache]:
        normalized = self.before_attention(x)
        keys, values = (
            torch.cat(pair, 2)
            for pair in zip(cached, self.project_keys_values(normalized), strict=True)
        )
        attended = _compute_attention(self._split_heads(self.query(normalized)), keys, values, bias)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.down(self.up(self.before_mlp(x)).relu()), [keys, values]


class Decoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)

    def prefill_cache(self, prefix: Tensor) -> Cache:
        return [part for layer in self.layers for part in layer.project_keys_values(prefix)]  # type: ignore[operator]

    def forward(
        self, x: Tensor, cache: Cache, attention_mask: Tensor | None
    ) -> tuple[Tensor, Cache]:
        """`attention_mask` is bool [batch, new token, cached or new token], or None for all."""
        bias, extended_cache = None, []
        if attention_mask is not None:
            bias = (1e4 * attention_mask.float() - 1e4)[:, None].to(cache[0].dtype)
        for index, layer in enumerate(self.layers):
            x, cached = layer(x, cache[2 * index : 2 * index + 2], bias)
            extended_cache += cached
        return self.norm(x), extended_cache
