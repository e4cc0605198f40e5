"""Where shards are made: in this process, in local worker processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from collect.cli import UserError, extra, stderr

Result = TypeVar("Result")

CONNECT_SECONDS = 10
DIED = "a worker died, perhaps out of memory; run the command again to finish the rest."


@contextmanager
def results(
    task: Callable[[int], Result], numbers: Sequence[int], workers: int, scheduler: str | None
) -> Iterator[Iterator[Result]]:
    """Yield `task(number)` for all numbers, as they finish. Leaving stops every worker."""
    if not scheduler and min(workers, len(numbers)) <= 1:
        yield map(task, numbers)
        return
    with _cluster(scheduler) if scheduler else _processes(min(workers, len(numbers))) as executor:
        # Workers start here and inherit deafness to Ctrl-C, which only this process should answer.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            futures = as_completed([executor.submit(task, number) for number in numbers])
        finally:
            signal.signal(signal.SIGINT, handler)
        yield (future.result() for future in futures)


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    try:
        with ProcessPoolExecutor(count, context, _hold, (lifeline,)) as executor, held_end:
            yield executor
    except BrokenExecutor as error:
        raise UserError(DIED) from error


def _hold(lifeline: Connection) -> None:
    """End this worker when the command lets go of the pipe, as it does even when it is killed."""

    def watch() -> None:
        wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    with extra("cluster"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"no Dask scheduler answers at --scheduler {address}; check the address, or start one."
        ) from error
    with client:
        if not client.nthreads():
            stderr.print(f"Waiting for workers to join {address}.")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise UserError(DIED) from error
