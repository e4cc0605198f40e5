"""Running tasks side by side: in this process, in worker processes, or on a Dask cluster.

The pool is our own because the libraries' workers share one pipe. With a worker killed halfway
through handing back a shard, as when memory runs out, joblib 1.6 and Python 3.11's
ProcessPoolExecutor each hung in 5 trials of 5, and this pool in none.
"""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

from collect.console import stderr
from collect.errors import UserError, extra

type Results[Result] = Generator[Result]

CONNECT_SECONDS = 10
DIED = "a worker died, perhaps out of memory; run the command again to finish the rest."


def results[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], workers: int, scheduler: str | None
) -> Results[Result]:
    """`task(item)` for all items, as they finish. Closing the generator stops the work.

    Tasks, items and results must pickle, and must not be defined in a package's `__main__`, which
    workers do not import. A task's exception is raised here. `scheduler` is a Dask address.
    """
    numbered, numbers = partial(_numbered, task, items), range(len(items))
    if scheduler:
        return _on_cluster(numbered, numbers, scheduler)
    if min(workers, len(items)) > 1:
        return _in_processes(numbered, numbers, min(workers, len(items)))
    return (task(item) for item in items)


def _numbered[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], number: int
) -> Result:
    return task(items[number])


def _in_processes[Result](
    task: Callable[[int], Result], numbers: Sequence[int], count: int
) -> Results[Result]:
    """Each worker has its own pipe, which closes when it dies."""
    context, todo = multiprocessing.get_context("spawn"), iter(numbers)
    processes = []
    busy: list[Any] = []
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_work, args=(theirs,))
            with _ignoring_ctrl_c():
                process.start()
                processes.append(process)
            theirs.close()
            busy.append(ours)
        for pipe in busy:
            pipe.send(task)
            pipe.send(next(todo))
        while busy:
            pipe = busy.pop(busy.index(wait(busy)[0]))
            result = pipe.recv()
            if isinstance(result, Exception):
                raise result
            if (number := next(todo, None)) is not None:
                pipe.send(number)
                busy.append(pipe)
            yield result
    except (EOFError, OSError) as error:
        raise UserError(DIED) from error
    finally:
        for process in processes:
            process.kill()
            process.join()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """A worker started in here inherits that, so that only the command answers Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():  # which alone may set handlers
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # the command has let go of the pipe
        task = pipe.recv()
        while True:
            pipe.send(_attempt(task, pipe.recv()))


def _attempt[Result](task: Callable[[int], Result], number: int) -> Result | Exception:
    try:
        return task(number)
    except OSError as error:  # not to be taken for a broken pipe
        return UserError(str(error))
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _on_cluster[Result](
    task: Callable[[int], Result], numbers: Sequence[int], address: str
) -> Results[Result]:
    with extra("cluster"):
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import FutureCancelledError
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"no Dask scheduler answers at --scheduler {address}; check the address, or start one."
        ) from error
    with client:
        if not client.nthreads():
            stderr.print(f"Waiting for workers to join {address}.")
        # As a future, the task and the agent's weights in it travel to each worker only once.
        shared = client.submit(lambda: task, pure=False)
        futures = as_completed(
            client.map(lambda number, task: task(number), numbers, task=shared, pure=False),
            loop=client.loop,
        )
        try:
            for future in futures:
                yield future.result()
        except KilledWorker as error:
            raise UserError(DIED) from error
        except (FutureCancelledError, OSError) as error:
            raise UserError(
                f"lost the Dask scheduler at {address}; run the command again to finish the rest."
            ) from error
