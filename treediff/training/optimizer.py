"""Muon for matrices and AdamW for the other parameters, with their learning-rate schedule.

The Muon of timm and of torch both compute in bfloat16, which a CPU without that type emulates so
slowly that the update costs more than the step. This one takes its precision from the device.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from treediff.training.recipe import OptimizerConfig

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315  # from Jordan et al., 2024
_NEWTON_SCHULZ_ITERATIONS = 4
_MIN_MATRIX_ROWS = 24


def _orthogonalize_matrices(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Drive the singular values of each of [matrix, row, column] towards 1."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-9)).to(dtype)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear
        )
    return x.float()


class Muon(torch.optim.Optimizer):
    def __init__(
        self, params: Iterable[Tensor], lr: Tensor, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        pairs_by_shape = defaultdict(list)  # matrices of one shape are orthogonalized together
        updates = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
        for weight, update in zip(weights, updates, strict=True):
            pairs_by_shape[update.flatten(1).shape].append((weight, update.flatten(1)))
        for (rows, columns), pairs in pairs_by_shape.items():
            x = torch.stack([update.T if rows > columns else update for _, update in pairs])
            x = _orthogonalize_matrices(x, self.dtype) * (
                group["lr"] * max(1, rows / columns) ** 0.5
            )
            for (weight, _), update in zip(pairs, x.mT if rows > columns else x, strict=True):
                weight.sub_(update.reshape(weight.shape))


def create_optimizers(
    network: nn.Module, config: OptimizerConfig, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Return AdamW, and then Muon if any matrix is trained by it."""
    layers = (module for module in network.modules() if isinstance(module, nn.Linear | nn.Conv2d))
    matrices = {
        layer.weight: None
        for layer in layers
        if config.muon and layer.weight.requires_grad and len(layer.weight) >= _MIN_MATRIX_ROWS
    }
    others = [item for item in network.parameters() if item.requires_grad and item not in matrices]
    # Learning rates are device tensors, so that a captured CUDA graph reads their current values.
    device = next(network.parameters()).device
    adam_lr, muon_lr = (torch.tensor(lr, device=device) for lr in (config.adam, config.muon))
    adam = torch.optim.AdamW(
        others, adam_lr, (0.9, 0.98), weight_decay=0, fused=True, capturable=device.type == "cuda"
    )
    return [adam, Muon(matrices, muon_lr, config.weight_decay, dtype)] if matrices else [adam]


def set_learning_rates(
    optimizers: list[torch.optim.Optimizer], config: OptimizerConfig, step: int, progress: float
) -> None:
    """`progress` runs from 0 to 1 over the run."""
    warmup = min(1, (step + 1) / max(config.warmup, 1))
    decay = min(1, (1 - progress) / config.cooldown) if config.cooldown else 1
    for optimizer, base_lr in zip(optimizers, (config.adam, config.muon), strict=False):
        optimizer.param_groups[0]["lr"].fill_(base_lr * warmup * decay)
