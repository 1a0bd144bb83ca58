"""The policy network and its value head.

The decoder reads the visual prefix, an <EDIT> token and one token for each node. An edit is then
<AT cell>, <POS node> and a replacement. Many edits of one program share one sequence and cannot
attend to each other, in training (`forward`) as in sampling (`encode_state`, `decode_pointer` and
`decode_symbol`). Attribute names are the tensor names of checkpoint format 1.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from treediff.models.decoder import Decoder
from treediff.models.encoder import Encoder
from treediff.models.features import (
    OLD_SYMBOL,
    RELATION,
    RELATION_COUNT,
    SLOT,
    SYMBOL,
    TOKEN_ID_COUNT,
    Featurizer,
)
from treediff.rendering.signed_distance import TOUCHES
from treediff.syntax.decoding_masks import POINTER_SLOT

_MAX_OFFSET = 3  # values this many steps from the old value get an additional logit
_WINDOW_CHANNELS = 6
_FREQUENCY_COUNT = 24  # for each subdivision of the lattice


class Logits(NamedTuple):
    value: Tensor  # [batch]: log(1 + edit distance)
    cells: Tensor  # [batch, cell]
    nodes: Tensor  # [batch, edit, node]
    symbols: Tensor  # [batch, token, symbol]


def _gather_rows(table: Tensor, index: Tensor) -> Tensor:
    """Return table[batch, row, channel] at index[batch, n]."""
    if torch.compiler.is_exporting():  # a graph has a batch of 1, so it needs no index per channel
        return F.embedding(index, table[0])
    return table.gather(1, index[..., None].expand(-1, -1, table.shape[2]))


class SymbolEmbedding(nn.Module):
    """A vector for each symbol. Neighboring values share parameters through a cosine basis."""

    waves: Tensor

    def __init__(self, featurizer: Featurizer, scale: float) -> None:
        super().__init__()
        config, symbol_count = featurizer.config, featurizer.symbol_count
        rule_count = len(featurizer.tables.arity)
        frequency_count = _FREQUENCY_COUNT * config.subdivisions
        # Once transformers has loaded a model, `torch.linspace` ignores a default device.
        value_count = symbol_count - rule_count
        phases = torch.arange(value_count)[:, None] * (torch.pi / max(value_count - 1, 1))
        basis = (phases * torch.arange(frequency_count)).cos() * (2 / frequency_count) ** 0.5
        self.register_buffer("waves", F.pad(basis, (0, 0, rule_count, 0)), persistent=False)
        self.own = nn.Parameter(scale * 0.5 * torch.randn(symbol_count, config.width))
        self.shared = nn.Parameter(scale * torch.randn(frequency_count, config.width))

    def forward(self) -> Tensor:
        return self.own + 2 * self.waves @ self.shared


class Network(nn.Module):
    def __init__(self, featurizer: Featurizer) -> None:
        super().__init__()
        config, language = featurizer.config, featurizer.language
        self.config, self.grid_size = config, language.grid_size
        width, cell_channels = config.width, config.channels[0]
        self.encoder, self.decoder = Encoder(language, config), Decoder(config)
        self.nowhere = nn.Parameter(torch.zeros(1, 1, cell_channels))  # the null cell's features
        self.see_node = nn.Linear(cell_channels, width)
        self.see_cell = nn.Linear(cell_channels, width)
        self.see_aim = nn.Linear(cell_channels, 1)
        self.see_window = nn.Linear(cell_channels, _WINDOW_CHANNELS)
        self.see_around = nn.Linear(_WINDOW_CHANNELS * max(config.window, 1) ** 2, width)
        self.see_mixed = nn.Linear(width, width)

        self.edit_token = nn.Parameter(0.3 * torch.randn(1, 1, width))
        self.node_in = nn.Linear(featurizer.feature_count, width)
        self.symbol_in = SymbolEmbedding(featurizer, 0.15)
        self.old_in = SymbolEmbedding(featurizer, 0.15)
        self.slot_in = nn.Parameter(0.5 * torch.randn(featurizer.slot_count, width))
        self.relation_in = nn.Parameter(0.3 * torch.randn(RELATION_COUNT, width))

        self.value_out = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.cell_out = nn.Linear(width, cell_channels)
        self.node_key = nn.Linear(width, width)
        self.node_query = nn.Linear(width, width + RELATION_COUNT)
        self.symbol_out = SymbolEmbedding(featurizer, 0.01)
        self.nudge_out = nn.Linear(width, 2 * _MAX_OFFSET + 1)

    def list_vision_parameters(self) -> list[nn.Parameter]:
        """Return the parameters that are trained when the decoder is frozen."""
        prefixes = ("encoder.", "see_", "nowhere")
        return [value for name, value in self.named_parameters() if name.startswith(prefixes)]

    def _embed_state(
        self, images: Tensor, nodes: Tensor, relations: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the cell features, the visual prefix and the program's tokens."""
        features, prefix = self.encoder(images)
        batch_size = features.shape[0]
        features = torch.cat(
            [features, self.nowhere.expand(batch_size, -1, -1).to(features.dtype)], 1
        )
        tokens = self.node_in(nodes)
        if self.config.pointing or not self.config.pooled:
            touched = (relations % (2 * TOUCHES)).to(features.dtype)
            mean_features = touched @ features / (touched.sum(2, keepdim=True) + 1e-3)
            tokens = tokens + self.see_node(mean_features)
        return features, prefix, torch.cat([self.edit_token.expand(batch_size, -1, -1), tokens], 1)

    def _predict_value(self, prefix: Tensor, summary: Tensor) -> Tensor:
        context = summary if self.config.value_sees_program else prefix.amax(1)
        return self.value_out(torch.cat([context, prefix.mean(1)], 1))[:, 0]

    def _predict_cells(self, features: Tensor, summary: Tensor) -> Tensor:
        scores = features @ self.cell_out(summary)[..., None] / features.shape[2]
        return (self.see_aim(features) + scores)[..., 0]

    def _compute_windows(self, cells: Tensor) -> Tensor:
        """Return [batch, edit, row, column] cell indices. Off the canvas is the null cell."""
        radius, size = self.config.window // 2, self.grid_size
        offsets = torch.arange(-radius, self.config.window - radius, device=cells.device)
        rows = cells[..., None, None] // size + offsets[:, None]
        columns = cells[..., None, None] % size + offsets
        is_inside = (rows >= 0) & (rows < size) & (columns >= 0) & (columns < size)
        return torch.where(is_inside, rows * size + columns, size * size)

    def _gather_local_features(self, features: Tensor, cells: Tensor) -> Tensor:
        local = self.see_cell(_gather_rows(features, cells))
        if self.config.window and self.config.pointing:
            window = _gather_rows(
                self.see_window(features), self._compute_windows(cells).flatten(1)
            )
            window = window.reshape(cells.shape[0], cells.shape[1], self.see_around.in_features)
            local = local + self.see_mixed(self.see_around(window).relu())
        return local

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        return (
            F.embedding(token_ids[..., SYMBOL], self.symbol_in())
            + F.embedding(token_ids[..., SLOT], self.slot_in)
            + F.embedding(token_ids[..., OLD_SYMBOL], self.old_in())
            + F.embedding(token_ids[..., RELATION], self.relation_in)
        )

    def _predict_nodes(
        self, hidden: Tensor, keys: Tensor, relations: Tensor, cells: Tensor
    ) -> Tensor:
        projected = self.node_query(hidden)
        query, relation_biases = projected[..., :-RELATION_COUNT], projected[..., -RELATION_COUNT:]
        biases = relation_biases.gather(2, _gather_rows(relations.mT, cells).long())
        return query @ keys.mT / keys.shape[2] ** 0.5 + 3 * biases

    def _predict_symbols(self, hidden: Tensor, token_ids: Tensor) -> Tensor:
        logits, old_symbols = hidden @ self.symbol_out().T, token_ids[..., OLD_SYMBOL, None]
        offsets = torch.arange(-_MAX_OFFSET, _MAX_OFFSET + 1, device=hidden.device)
        neighbors = (old_symbols + offsets).clamp(0, logits.shape[2] - 1)
        offset_logits = self.nudge_out(hidden) * (old_symbols > 0)
        return logits.scatter_add(2, neighbors, offset_logits.to(logits.dtype))

    def forward(
        self,
        images: Tensor,
        nodes: Tensor,
        relations: Tensor,
        token_ids: Tensor,
        segments: Tensor,
        positions: Tensor,
        cells: Tensor,
        pointer_tokens: Tensor,
    ) -> Logits:
        """The arguments are the first fields of a `training.batches.Batch`."""
        features, prefix, program = self._embed_state(images, nodes, relations)
        local = self._gather_local_features(features, cells)
        local = _gather_rows(local, (segments - 1).clamp(min=0))
        edits = self._embed_tokens(token_ids) + local + _gather_rows(program, positions)
        length = token_ids.shape[1]
        padded_program = F.pad(program, (0, 0, 0, length - program.shape[1]))
        tokens = torch.where(segments[..., None] == 0, padded_program, edits)
        causal = torch.ones(length, length, dtype=torch.bool, device=tokens.device).tril()
        mask = (segments[:, None] == 0) | ((segments[:, None] == segments[..., None]) & causal)
        mask = F.pad(mask, (prefix.shape[1], 0), value=True)
        hidden, _ = self.decoder(tokens, self.decoder.prefill_cache(prefix), mask)
        keys = self.node_key(hidden[:, 1 : program.shape[1]])
        return Logits(
            value=self._predict_value(prefix, hidden[:, 0]),
            cells=self._predict_cells(features, hidden[:, 0]),
            nodes=self._predict_nodes(_gather_rows(hidden, pointer_tokens), keys, relations, cells),
            symbols=self._predict_symbols(hidden, token_ids),
        )

    def encode_state(
        self, images: Tensor, nodes: Tensor, relations: Tensor, token_mask: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Return the fields of an `Encoding`. bool[batch, token] `token_mask` hides padding."""
        features, prefix, program = self._embed_state(images, nodes, relations)
        if token_mask is not None:
            token_mask = F.pad(token_mask[:, None], (prefix.shape[1], 0), value=True)
        hidden, cache = self.decoder(program, self.decoder.prefill_cache(prefix), token_mask)
        value = self._predict_value(prefix, hidden[:, 0])
        cell_logits = self._predict_cells(features, hidden[:, 0])
        return value, cell_logits, features, program, self.node_key(hidden[:, 1:]), *cache

    def decode_pointer(
        self,
        features: Tensor,
        program: Tensor,
        keys: Tensor,
        relations: Tensor,
        cells: Tensor,
        attention_mask: Tensor,
        *cache: Tensor,
    ) -> tuple[Tensor, ...]:
        """Return the node logits and local features for each of `cells`, and the extended cache."""
        local = self._gather_local_features(features, cells)
        token_ids = F.one_hot(torch.full_like(cells, SLOT), TOKEN_ID_COUNT) * POINTER_SLOT
        tokens = self._embed_tokens(token_ids) + local + program[:, :1]
        hidden, extended_cache = self.decoder(tokens, list(cache), attention_mask)
        return self._predict_nodes(hidden, keys, relations, cells), local, *extended_cache

    def decode_symbol(
        self,
        token_ids: Tensor,
        local: Tensor,
        program: Tensor,
        positions: Tensor,
        attention_mask: Tensor,
        *cache: Tensor,
    ) -> tuple[Tensor, ...]:
        """Return the logits of each edit's next symbol, and the extended cache."""
        tokens = self._embed_tokens(token_ids) + local + _gather_rows(program, positions)
        hidden, extended_cache = self.decoder(tokens, list(cache), attention_mask)
        return self._predict_symbols(hidden, token_ids), *extended_cache
