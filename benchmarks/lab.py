"""Running the commands of an experiment. Each one's output is kept, so none is run twice."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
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
            with TemporaryFile("w+") as out, TemporaryFile("w+") as said:
                child = subprocess.Popen(line, cwd=self.work, env=env, stdout=out, stderr=said)
                _, status, usage = os.wait4(child.pid, 0)
                out.seek(0), said.seek(0)
                require(status == 0, f"{name} failed: {said.read()[-2000:]}")
                kept.with_suffix(".seconds").write_text(str(usage.ru_utime + usage.ru_stime))
                with atomic(kept) as partial:
                    partial.write_text(out.read())
        return kept.read_text()

    def kept(self, name: str, work: Callable[[], Any]) -> Any:
        """What `work` returns. It runs only once."""
        path = self.work / f"{name}.json"
        if not path.exists():
            text = json.dumps(work())
            with atomic(path) as partial:
                partial.write_text(text)
        return json.loads(path.read_text())

    def collect(self, name: str, *command: object) -> str:
        self.once(f"collect {name}", "-m", *command, "--out", name)
        return name

    def train(self, shards: str, seed: int, *options: object) -> str:
        """The run's name."""
        run = _name(shards, "seed", seed, *options)
        if not (self.work / f"train {run}.txt").exists():  # A resumed run would seem quicker.
            shutil.rmtree(self.work / run, ignore_errors=True)
        command = ["learner.train", shards, "--seed", seed, *options, "--out", run]
        self.once(f"train {run}", "-m", *command)
        return run

    def seconds(self, run: str) -> float:
        """The processor time of the whole command that trained a run."""
        return float((self.work / f"train {run}.seconds").read_text())

    def analyse(self, command: str, *arguments: object) -> Any:
        line = ["-m", f"analysis.{command}", *arguments, "--json"]
        return json.loads(self.once(_name(command, *arguments), *line))

    def script(self, name: str, *arguments: object) -> Any:
        """The JSON that a script in this folder prints."""
        return json.loads(self.once(_name(name, *arguments), HERE / f"{name}.py", *arguments))


def _name(*words: object) -> str:
    return " ".join(map(str, words)).strip()
