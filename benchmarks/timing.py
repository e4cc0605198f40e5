"""Stopwatches for a command and for a function."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import psutil

from collect.console import stderr
from collect.errors import require

TURN_SECONDS = 4


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak resident memory of the command and its workers."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def timed(
    *command: object,
    status: int = 0,
    rival: Callable[[], None] | None = None,
    env: dict[str, str] | None = None,
) -> Cost:
    """Run `python -m ...`, or `python -c ...` if it begins with that. It must exit with `status`.

    Its threads are as a user gets them, unless `env` sets them. Every few seconds the command and
    its clock stand still, while `rival` has the machine.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    with tempfile.TemporaryFile("w+") as said:
        start, peak, turns = time.perf_counter(), 0, 1
        line = [sys.executable, *["-m"] * (command[0] != "-c"), *map(str, command)]
        process = subprocess.Popen(
            line, stdout=subprocess.DEVNULL, stderr=said, env=inherited | (env or {})
        )
        family = [parent := psutil.Process(process.pid)]
        while process.poll() is None:
            seconds = time.perf_counter() - start
            with suppress(psutil.Error):
                # A child that has only just begun still shows its parent's memory as its own.
                known, family = family, [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family if each in known))
                if rival and seconds > turns * TURN_SECONDS:
                    turns += 1
                    start += _meanwhile(rival, family)
            time.sleep(min(0.01 + seconds / 100, 0.2))
        said.seek(0)
        require(process.returncode == status, said.read())
    cost = Cost(time.perf_counter() - start, peak / 1e9)
    stderr.print(*command, f"took {cost}")
    return cost


def _meanwhile(rival: Callable[[], None], family: list[psutil.Process]) -> float:
    """Run `rival` with these processes suspended, and return how long it took."""
    with ExitStack() as stack:
        for member in family:
            member.suspend()
            stack.callback(member.resume)
        start = time.perf_counter()
        rival()
        return time.perf_counter() - start


@contextmanager
def one_core_busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as program:
        try:
            yield
        finally:
            program.kill()


def rate(work: Callable[[], object], items: int, seconds: float) -> float:
    """Items a second, after one call to warm up."""
    work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    return calls * items / (time.perf_counter() - start)
