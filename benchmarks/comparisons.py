"""What the benchmarks of docs/comparisons.md share."""

import json
import shutil
from collections.abc import Callable
from typing import Any

from lab import HERE, Lab

from collect.files import atomic

PAGE = HERE.parent / "docs/comparisons.md"


def kept(lab: Lab, name: str, work: Callable[[], Any]) -> Any:
    """What `work` returns. It runs only once."""
    path = lab.work / f"{name}.json"
    if not path.exists():
        text = json.dumps(work())
        with atomic(path) as partial:
            partial.write_text(text)
    return json.loads(path.read_text())


def train(lab: Lab, shards: str, *options: object, seed: int = 0) -> tuple[str, float]:
    """The run, and the processor seconds of the whole command."""
    run = " ".join(map(str, [shards, "seed", seed, *options]))

    def seconds() -> float:
        if not (lab.work / f"train {run}.txt").exists():  # A resumed run would seem quicker.
            shutil.rmtree(lab.work / run, ignore_errors=True)
        return lab.seconds(lab.train(shards, seed, *options))

    return run, kept(lab, f"seconds {run}", seconds)


def fill(name: str, text: str) -> None:
    """Print a table, and put it in its marked place."""
    print(text, end="\n\n", flush=True)
    above, mark, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
    PAGE.write_text(f"{above}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")
