"""The image encoder: an NF-ResNet over the target and its difference from the current image."""

from typing import Any, cast

import timm
import torch
import torch.nn.functional as F
from timm.models.nfnet import NfCfg, NormFreeNet
from torch import Tensor, nn

from treediff.languages.array_language import ArrayLanguage
from treediff.models.config import SMALL_ENCODER, ModelConfig
from treediff.models.decoder import split_in_half


class Encoder(nn.Module):
    """Returns the features of each cell [batch, cell, channel] and the visual prefix."""

    def __init__(self, language: ArrayLanguage, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.channels
        self.norm = nn.LayerNorm(config.width)
        self.cell_places = nn.Parameter(0.1 * torch.randn(language.grid_size**2, fine))
        self.patch_size = 1
        input_channels = (3 if config.three_images else 2) * language.observer.channel_count
        if config.encoder != SMALL_ENCODER:
            self.body: Any = timm.create_model(
                config.encoder, num_classes=0, in_chans=input_channels
            )
            self.to_prefix = nn.Linear(cast(int, self.body.num_features), config.width)
            return
        # The stem has a stride of 2, so 2 x 2 patches become one cell.
        self.patch_size = language.observer.view_side // language.grid_size // 2
        # timm's types ask for four stages, but any number works.
        stages: Any = config.depths, (middle, coarse)
        body_config = NfCfg(
            stages[0], stages[1], stem_type="3x3", stem_chs=fine, bottle_ratio=1, act_layer="relu"
        )
        self.body = NormFreeNet(
            body_config, num_classes=0, in_chans=input_channels * self.patch_size**2
        )
        self.from_coarse = nn.Conv2d(coarse, middle, 1)
        self.from_middle = nn.Conv2d(middle, fine, 1)
        self.blend = nn.Conv2d(fine, fine, 1)
        self.to_prefix = nn.Linear(middle, config.width)
        self.prefix_places = nn.Parameter(
            0.3 * torch.randn((language.grid_size // 2) ** 2, config.width)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # Patches become channels while the pixels are still bytes, and channels go last in memory.
        patches = images.unflatten(3, (-1, self.patch_size)).unflatten(2, (-1, self.patch_size))
        target, current = split_in_half(
            patches.permute(0, 2, 4, 1, 3, 5).flatten(3).float() / 127.5, 3
        )
        planes = [target - 1, target - current]
        if self.config.three_images:
            planes = [target - 1, current - 1, (target - current).abs()]
        x = torch.cat(planes, 3).permute(0, 3, 1, 2)
        if self.config.encoder != SMALL_ENCODER:
            prefix = self.norm(self.to_prefix(self.body(x)))[:, None]
            return self.cell_places.expand(len(x), -1, -1), prefix
        fine = self.body.stem(x)
        middle = self.body.stages[0](fine)
        coarse = self.body.stages[1](middle)
        middle = middle + F.interpolate(self.from_coarse(coarse.relu()), middle.shape[2:])
        fine = fine.relu() + F.interpolate(self.from_middle(middle.relu()), fine.shape[2:])
        fine = fine + self.blend(fine).relu()
        prefix = self.norm(self.to_prefix(middle.flatten(2).mT) + self.prefix_places)
        return (
            fine.flatten(2).mT + self.cell_places,
            prefix.mean(1, keepdim=True) if self.config.pooled else prefix,
        )
