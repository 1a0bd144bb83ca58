"""The device, precision and rank of a training process."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist

from treediff.models.devices import resolve_device
from treediff.threads import count_cores

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAX_WORKERS = 32


@dataclass(frozen=True, kw_only=True)
class DistributedContext:
    device: torch.device
    dtype: torch.dtype  # of matrix products
    rank: int
    world_size: int

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def all_reduce_max(self, *values: float) -> list[float]:
        """Return the maximum of each value over all ranks. It is also a barrier."""
        if self.world_size == 1:
            return list(values)
        reduced = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(reduced, dist.ReduceOp.MAX)
        return reduced.tolist()

    def choose_worker_count(self) -> int:
        """A CPU makes its own batches, in a few percent of a step."""
        core_count = count_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(max(core_count - 1, 1), _MAX_WORKERS) if self.is_cuda else 0


@contextmanager
def init_distributed(device_name: str) -> Iterator[DistributedContext]:
    """Select the device and, under `torchrun`, join the process group."""
    device = torch.device(resolve_device(device_name))
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", device.index or 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    if platform.libc_ver()[0] == "glibc":  # by default it returns every large tensor to the system
        for parameter in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(parameter, 1 << 30)
    if world_size > 1:
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        dtype = torch.bfloat16 if has_bfloat16 else torch.float32
        yield DistributedContext(device=device, dtype=dtype, rank=rank, world_size=world_size)
    finally:
        if world_size > 1:
            dist.destroy_process_group()
