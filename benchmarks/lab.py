"""Running the commands of an experiment. Each one's output is kept, so none is run twice."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collect.console import stderr
from collect.errors import require
from collect.files import atomic

HERE = Path(__file__).resolve().parent


@dataclass
class Lab:
    work: Path
    jobs: int

    def each(self, work: Callable, items: Iterable) -> dict:
        """`work` for each item, side by side."""
        items = list(items)
        with ThreadPoolExecutor(self.jobs) as pool:
            return dict(zip(items, pool.map(work, items), strict=True))

    def once(self, name: str, *command: object) -> str:
        """What a Python command prints. It runs on one thread, whatever the number of jobs."""
        kept = self.work / f"{name}.txt"
        if not kept.exists():
            stderr.print(name)
            line, env = [sys.executable, *map(str, command)], os.environ | {"OMP_NUM_THREADS": "1"}
            done = subprocess.run(line, cwd=self.work, env=env, capture_output=True, text=True)
            require(done.returncode == 0, f"{name} failed: {done.stderr[-2000:]}")
            with atomic(kept) as partial:
                partial.write_text(done.stdout)
        return kept.read_text()

    def collect(self, name: str, *command: object) -> str:
        self.once(f"collect {name}", "-m", *command, "--out", name)
        return name

    def train(self, shards: str, seed: int, *options: object, change: str = "") -> str:
        """The run's name. `change` is one of those in ablate.py."""
        run = _name(shards, "seed", seed, *options, change)
        command = ["learner.train", shards, "--seed", seed, *options, "--out", run]
        self.once(f"train {run}", *_module(change), *command)
        return run

    def analyse(self, command: str, *arguments: object, change: str = "") -> Any:
        line = [*_module(change), f"analysis.{command}", *arguments, "--json"]
        return json.loads(self.once(_name(command, *arguments), *line))

    def script(self, name: str, *arguments: object) -> Any:
        """The JSON that a script in this folder prints."""
        return json.loads(self.once(_name(name, *arguments), HERE / f"{name}.py", *arguments))


def _name(*words: object) -> str:
    return " ".join(map(str, words)).strip()


def _module(change: str) -> list:
    return [HERE / "ablate.py", change] if change else ["-m"]
