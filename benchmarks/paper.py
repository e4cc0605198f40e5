"""The paper's own network, with its gate and without: `python benchmarks/paper.py`, on a GPU.

Stop it at any time. The same command continues.
"""

from dataclasses import dataclass
from pathlib import Path

import experiments
from experiments import OPEN, World
from lab import HERE, Lab
from page import table
from results import span

from collect import cli

WORLDS = {
    "200 games": World(["collect.breakout"], 200, 20, "paddle_x lives"),
    "faces": experiments.WORLDS["faces"],
}


@dataclass
class Options:
    """Train --preset paper with its gate and with the gate held open, and print a table."""

    work: Path = HERE / "work"
    """Where shards, runs and findings are kept. Empty it after changing the model."""
    steps: int = 400_000
    """Of each run. The paper's schedules stretch to fit."""


def findings(lab: Lab, name: str, steps: int) -> list[dict]:
    """With the gate, and with it held open."""

    def work() -> list[dict]:
        shards, new = experiments.collect(lab, name, WORLDS[name])

        def measure(gate: tuple) -> dict:
            run = lab.train(shards, 0, "--preset", "paper", "--steps", steps, *gate)
            return experiments.probe(lab, run, new, "--frames", 3000)

        return list(lab.each(measure, [(), OPEN]).values())

    return lab.kept(f"paper {name} {steps}", work)


def main(options: Options) -> None:
    options.work.mkdir(parents=True, exist_ok=True)
    lab, rows = Lab(options.work.resolve(), jobs=2), []
    for name, world in WORLDS.items():
        runs = findings(lab, name, options.steps)
        paths = {
            f"`{factor}`, {title}": f"factors.{factor}.{field}"
            for factor in world.factors.split() or runs[0]["factors"]
            for title, field in [("r", "unit.r"), ("swap test", "swap.passed")]
        }
        paths |= {"DCI": "metrics.disentanglement", "Prediction error": "prediction_error"}
        paths |= {"A head's top weight": "top"}
        for index, (title, path) in enumerate(paths.items()):
            rows.append(["" if index else name, title, *(span([run], path, 2) for run in runs)])
    print(table(["World", "", "With the gate", "Gate open"], rows))


if __name__ == "__main__":
    cli.run(Options, main)
