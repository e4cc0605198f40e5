"""Fitting thread pools to the cores that this process may use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import torch
from threadpoolctl import ThreadpoolController

MOST_THREADS = 8  # side by side; each holds a batch in memory, and all share Python's lock


def limit_threads() -> None:
    """Fit this process to the machine, for training or for using a model."""
    # torch and BLAS count the host's cores; a container may be allowed fewer.
    cores = joblib.cpu_count()
    torch.set_num_threads(min(torch.get_num_threads(), cores))
    for pool in ThreadpoolController().lib_controllers:
        pool.set_num_threads(min(pool.num_threads, cores))
    # Having freed a block this large, glibc keeps smaller ones for reuse. Otherwise it asks the
    # system for every batch's memory anew, which takes longer than the work on it.
    np.empty(31 * 2**20, np.uint8)


def thread_map[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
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
