"""The losses of one batch. No operation here waits for the device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from treediff.models.network import Logits
from treediff.training.batches import Batch

_MASKED_LOGIT = -1e4
_VALUE_WEIGHT = 2


def compute_losses(logits: Logits, batch: Batch) -> dict[str, Tensor]:
    """The node and symbol losses are in nats for each edit."""
    labels = Batch._make(map(torch.as_tensor, batch))._asdict()
    cell_weights, valid_nodes = labels["cell_weights"], labels["valid_nodes"]
    cell_targets = cell_weights / cell_weights.sum(1, keepdim=True).clamp(min=1e-6)
    is_edit = valid_nodes.any(2)
    edit_count = is_edit.sum().clamp(min=1)

    is_node = labels["segments"][:, None, 1 : 1 + valid_nodes.shape[2]] == 0
    nodes = logits.nodes.float().masked_fill(~is_node, _MASKED_LOGIT)
    # Where several nodes are valid, the loss is on the sum of their probabilities.
    node_losses = nodes.logsumexp(2) - nodes.masked_fill(~valid_nodes, _MASKED_LOGIT).logsumexp(2)
    symbols = logits.symbols.float().masked_fill(~labels["allowed_symbols"], _MASKED_LOGIT)
    symbol_loss = F.cross_entropy(
        symbols.flatten(0, 1), labels["next_symbols"].flatten(), ignore_index=0, reduction="sum"
    )
    return {
        "cell": F.kl_div(logits.cells.float().log_softmax(1), cell_targets, reduction="batchmean"),
        "node": (node_losses * is_edit).sum() / edit_count,
        "symbols": symbol_loss / edit_count,
        "value": _VALUE_WEIGHT * F.mse_loss(logits.value.float(), labels["distances"].log1p()),
    }
