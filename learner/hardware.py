"""Fitting training to the machine: the device, threads, precision and `torchrun`."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
import joblib
import numpy as np
import torch
import torch.distributed as dist
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from collect.cli import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # side by side; each holds a batch in memory, and all share Python's lock


def settle() -> None:
    """Fit this process to the machine, for training or for using a model."""
    # torch and BLAS count the host's cores; a container may be allowed fewer.
    cores = joblib.cpu_count()
    torch.set_num_threads(min(torch.get_num_threads(), cores))
    for pool in ThreadpoolController().lib_controllers:
        pool.set_num_threads(min(pool.num_threads, cores))
    # Having freed a block this large, glibc keeps smaller ones for reuse. Otherwise it asks the
    # system for every batch's memory anew, which takes longer than the work on it.
    np.empty(31 * 2**20, np.uint8)


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` for each item, an item to a core. Small operations gain little from sharing cores."""
    cores = torch.get_num_threads()
    if min(cores, len(items)) <= 1:
        return [work(item) for item in items]
    try:
        with ThreadPoolExecutor(min(cores, MOST_THREADS), initializer=_keep_to_one_core) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(cores)  # which later threads would else inherit as 1


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # a thread's first call resets its count
    torch.set_num_threads(1)


def find_device(name: str) -> torch.device:
    if name == "auto":
        local_rank = os.environ.get("LOCAL_RANK", 0)
        name = f"cuda:{local_rank}" if torch.cuda.is_available() else "cpu"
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
    # The first asks the processor. The second heeds `ONEDNN_MAX_CPU_ISA=AVX2`.
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def compile_if_possible(module: nn.Module) -> None:
    """Compile the module's children in place. Without a compiler they run as they are."""
    torch._dynamo.config.suppress_errors = True
    for child in module.children():
        # `child.compile()` would skip an `nn.Sequential`, whose code is all torch's own.
        child.forward = torch.compile(lambda inputs, plain=child.forward: plain(inputs))


def feed(batches: Iterator[np.ndarray], device: torch.device) -> Generator[Tensor, None, None]:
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


@contextmanager
def training_on(device: torch.device) -> Iterator[tuple[int, int]]:
    """Set this process up to train. Yields its rank and the number of processes."""
    settle()
    cv2.setNumThreads(0)  # frames are too small to share out, and its idle threads spin
    torch.set_flush_denormal(True)
    # On the CPU, a resumed run must end with the weights of an unbroken one.
    torch.use_deterministic_algorithms(device.type == "cpu")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if not dist.is_available() or not dist.is_torchelastic_launched():
        yield 0, 1
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield dist.get_rank(), dist.get_world_size()
    finally:
        dist.destroy_process_group()
