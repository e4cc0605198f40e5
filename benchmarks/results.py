"""Regenerate the tables of docs/results.md: `python benchmarks/results.py`.

Stop it at any time. The same command continues.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import experiments
import joblib
from experiments import UNTRIED, WORLDS, World
from lab import HERE, Lab
from page import fill, table

from collect import cli
from collect.errors import require


@dataclass
class Options:
    """Run the experiments, and put their tables into docs/results.md."""

    work: Path = HERE / "work"
    """Where shards, runs and findings are kept. Empty it after changing the model."""
    only: tuple[str, ...] = ()
    """Some of breakout, worlds, identity and untried."""
    jobs: int = joblib.cpu_count()
    """Runs side by side, each on one core."""


def pick(found: dict, path: str) -> float | None:
    return reduce(lambda within, key: within and within.get(key), path.split("."), found)


def span(runs: Sequence[dict], path: str, digits: int = 3) -> str:
    """The lowest and highest over the seeds."""
    values = [pick(run, path) for run in runs]
    if None in values or not values:
        return "-"
    return " to ".join(dict.fromkeys(f"{each:.{digits}f}" for each in (min(values), max(values))))


BREAKOUT = {
    "Paddle, r": "factors.paddle_x.unit.r",
    "Paddle, swap test": "factors.paddle_x.swap.passed",
    "Paddle, runner-up's r": "factors.paddle_x.runner_up.r",
    "Lives, r": "factors.lives.unit.r",
    "Lives, swap test": "factors.lives.swap.passed",
    "Lives, runner-up's r": "factors.lives.runner_up.r",
    "Lost lives that open its gate": "factors.lives.gate.recall",
    "Ball x, r": "factors.ball_x.unit.r",
    "Ball y, r": "factors.ball_y.unit.r",
    "Ball, both swapped": "objects.ball.swap.passed",
    "Bricks right": "sharp.bricks",
    "Lives digit right": "sharp.lives",
    "Score digits right": "sharp.score",
    "Prediction error": "prediction_error",
    "A head's top weight": "top",
    "Untrained: paddle, r": "factors.paddle_x.controls.untrained",
    "Untrained: lives, r": "factors.lives.controls.untrained",
    "Units": "units",
}


def breakout(lab: Lab) -> str:
    found = experiments.breakout(lab)
    rows = [
        [name, *(span(runs, path, 0 if path == "units" else 3) for runs in found.values())]
        for name, path in BREAKOUT.items()
    ]
    return table(["", *found], rows)


def worlds(lab: Lab, specs: dict[str, World] = WORLDS) -> str:
    factors, wholes = [], []
    for name, spec in specs.items():
        runs, control = experiments.world(lab, name)
        for index, factor in enumerate(spec.factors.split() or runs[0]["factors"]):
            fields = [(runs, "unit.r"), (runs, "swap.passed"), (control, "unit.r")]
            cells = [span(each, f"factors.{factor}.{field}") for each, field in fields]
            factors.append(["" if index else name, f"`{factor}`", *cells])
        scores = [span(each, "metrics.disentanglement", 2) for each in (runs, control)]
        scores += [span(runs, "prediction_error", 2), span(runs, "units", 0)]
        wholes.append([name, str(spec.seeds), *scores])
    first = table(["World", "Factor", "r", "Swap test", "r, gate open"], factors)
    head = ["World", "Seeds", "DCI", "DCI, gate open", "Prediction error", "Units"]
    return f"{first}\n\n{table(head, wholes)}"


def untried(lab: Lab) -> str:
    return worlds(lab, UNTRIED)


def identity(lab: Lab) -> str:
    runs = experiments.identity(lab)
    rows = [[name, *(span(runs, f"{name}.{of}", 2) for of in ("two", "all"))] for name in runs[0]]
    return table(["Decoded picture", "Right of 2 people", "Right of 20"], rows)


SECTIONS: dict[str, Callable[[Lab], str]] = {
    section.__name__: section for section in [breakout, worlds, identity, untried]
}


def main(options: Options) -> None:
    require(set(options.only) <= set(SECTIONS), f"--only takes {', '.join(SECTIONS)}.")
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.only or SECTIONS:
        fill("results.md", name, SECTIONS[name](Lab(options.work.resolve(), options.jobs)))


if __name__ == "__main__":
    cli.run(Options, main)
