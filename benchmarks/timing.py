"""Stopwatches for a command and for a function."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from collect import cli


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak resident memory of the command and its workers."""


def timed(*command: object, status: int = 0) -> Cost:
    """Run `python -m ...`, which must exit with this status."""
    with tempfile.TemporaryFile("w+") as said:
        start, peak = time.perf_counter(), 0
        line = [sys.executable, "-m", *map(str, command)]
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=said)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
            time.sleep(min(0.01 + (time.perf_counter() - start) / 100, 0.2))
        said.seek(0)
        cli.require(process.returncode == status, said.read())
    cost = Cost(time.perf_counter() - start, peak / 1e9)
    cli.stderr.print(*command, cost)
    return cost


def rate(work: Callable[[], object], items: int, seconds: float = 4) -> float:
    """Items a second, after one call to warm up."""
    work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    return calls * items / (time.perf_counter() - start)
