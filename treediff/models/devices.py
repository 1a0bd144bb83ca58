"""Device names. torch is imported only to ask about a GPU."""

import re

from treediff.errors import UsageError
from treediff.extras import has_extra, require_extra


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def check_device(name: str) -> str:
    """Return `name` in lower case. Raise unless it is auto, cpu, or a GPU of this machine."""
    device = name.lower()
    if not re.fullmatch(r"auto|(cpu|cuda)(:\d+)?", device):
        raise UsageError(f"device must be auto, cpu or cuda, got {name!r}")
    if device.startswith("cuda"):
        require_extra("train", f"device {device}")
        if int(device.partition(":")[2] or 0) >= _count_gpus():
            raise UsageError(f"there is no GPU for device {name} on this machine: use device cpu")
    return device


def resolve_device(name: str) -> str:
    """Return a torch device name. For auto, it is cuda if there is a GPU."""
    if (device := check_device(name)) != "auto":
        return device
    return "cuda" if has_extra("train") and _count_gpus() else "cpu"
