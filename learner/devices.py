"""Fitting training to the device: precision, feeding it, and `torchrun`."""

import os
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from collect.errors import UserError, require
from learner.threads import limit_threads


def find_device(name: str) -> torch.device:
    """Under torchrun, each process on a machine takes the GPU of its own number."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        processes, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
        require(
            processes <= gpus,
            f"each process needs a GPU of its own, and this machine has {gpus} for {processes}; "
            "lower --nproc-per-node, or use --device cpu.",
        )
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"--device {name} is not available here; use --device cpu.") from error


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is up to thirty times slower than float32.

    A trial would answer differently on a busy machine, and one seed would then give two models.
    """
    if device.type != "cpu":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    # Convolutions get it from oneDNN, which ONEDNN_MAX_CPU_ISA holds to older instructions.
    if not torch.backends.mkldnn.is_available() or "ONEDNN_MAX_CPU_ISA" in os.environ:
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def feed(batches: Iterator[np.ndarray], device: torch.device) -> Generator[Tensor]:
    """The batches on the device. Each is made while the one before is trained on."""

    def fetch() -> Tensor:
        frames = torch.from_numpy(next(batches))
        if device.type != "cuda":
            return frames
        with torch.cuda.device(device):
            return frames.pin_memory()

    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(fetch)
        while True:
            frames, coming = coming.result(), helper.submit(fetch)
            yield frames.to(device, non_blocking=device.type == "cuda")


def from_rank_0(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rank 0's tensors, whose shapes the other processes may not know."""
    sent = [state]
    dist.broadcast_object_list(sent)
    return sent[0]


def average_gradients(parameters: list[nn.Parameter]) -> None:
    """Over the processes, in one exchange. A gradient that one of them lacks counts as 0."""
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / dist.get_world_size()
    dist.all_reduce(flat)
    for each, mean in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        each.grad = torch.empty_like(each).copy_(mean.view(each.shape))


@contextmanager
def training_on(device: torch.device) -> Iterator[tuple[int, int]]:
    """Set this process up to train. Yields its rank and the number of processes."""
    limit_threads()
    cv2.setNumThreads(0)  # frames are too small to share out, and its idle threads spin
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    with ExitStack() as restore:  # the process may be a user's notebook
        restore.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        restore.enter_context(torch.enable_grad())
        torch.set_flush_denormal(True)
        restore.callback(torch.set_flush_denormal, False)
        # On the CPU, a resumed run must end with the weights of an unbroken one.
        before = torch.are_deterministic_algorithms_enabled()
        restore.callback(torch.use_deterministic_algorithms, before)
        torch.use_deterministic_algorithms(device.type == "cpu")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        if not dist.is_available() or not dist.is_torchelastic_launched():
            yield 0, 1
            return
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        restore.callback(dist.destroy_process_group)
        yield dist.get_rank(), dist.get_world_size()
