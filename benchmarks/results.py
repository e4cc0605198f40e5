"""Regenerate the tables of docs/results.md: `python benchmarks/results.py`.

Stop it at any time. The same command continues.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import experiments
import joblib
import numpy as np
from experiments import FOUR, UNTRIED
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
    """Some of breakout, ablations, rivals, atariari, worlds, identity and untried."""
    jobs: int = joblib.cpu_count()
    """Runs side by side, each on one core."""


def pick(found: dict, path: str) -> float | None:
    return reduce(lambda within, key: within and within.get(key), path.split("."), found)


def span(runs: Sequence[dict], path: str, digits: int = 3) -> str:
    """The lowest and highest over the seeds."""
    values = [pick(run, path) for run in runs]
    if None in values:
        return "-"
    return " to ".join(dict.fromkeys(f"{each:.{digits}f}" for each in (min(values), max(values))))


BREAKOUT = {
    "Paddle, r": ("factors.paddle_x.unit.r", "0.99"),
    "Paddle, swap test": ("factors.paddle_x.swap.passed", "0.98"),
    "Paddle, runner-up's r": ("factors.paddle_x.runner_up.r", ""),
    "Lives, r": ("factors.lives.unit.r", "0.99"),
    "Lives, swap test": ("factors.lives.swap.passed", "0.98"),
    "Lives, runner-up's r": ("factors.lives.runner_up.r", ""),
    "Ball x, r": ("factors.ball_x.unit.r", "0.98"),
    "Ball y, r": ("factors.ball_y.unit.r", "0.98"),
    "Ball, both swapped": ("objects.ball.swap.passed", "0.90"),
    "No ball drawn when there is none": ("objects.ball.not_drawn", "1"),
    "Bricks right": ("sharp.bricks", "0.99"),
    "Lives digit right": ("sharp.lives", "0.98"),
    "Score digits right": ("sharp.score", "0.98"),
    "Prediction error, over repeating the frame": ("prediction_error", "at most 0.2"),
    "A head's top weight": ("top", "0.99"),
}
CONTROLS = {
    "Untrained: paddle, r": ("factors.paddle_x.controls.untrained", ""),
    "Untrained: paddle, swap test": ("factors.paddle_x.controls.untrained_swap", "fails"),
    "Untrained: lives, r": ("factors.lives.controls.untrained", ""),
    "Untrained: lives, swap test": ("factors.lives.controls.untrained_swap", "fails"),
}


def breakout(lab: Lab) -> str:
    found = experiments.breakout(lab)
    rows = [
        [name, target, *(span(runs, path) for runs in found.values())]
        for name, (path, target) in (BREAKOUT | CONTROLS).items()
    ]
    return table(["", "Target", *found], rows)


def ablations(lab: Lab) -> str:
    columns = {
        "Paddle, r": "factors.paddle_x.unit.r",
        "Paddle, swap": "factors.paddle_x.swap.passed",
        "Lives, r": "factors.lives.unit.r",
        "Ball y, r": "factors.ball_y.unit.r",
        "Ball, swap": "objects.ball.swap.passed",
        "Prediction error": "prediction_error",
        "Top weight": "top",
    }
    rows = [
        [name, *(span(runs, path) for path in columns.values())]
        for name, runs in experiments.ablations(lab).items()
    ]
    return table(["", *columns], rows)


def rivals(lab: Lab) -> str:
    paths = ["scores.unexplained", "scores.mig", *(f"r.{factor}" for factor in FOUR)]
    rows = [
        [f"`{name}`", str(len(runs)), span(runs, "scores.seconds", 0)]
        + [span(runs, path) for path in paths[:2]]
        + [f"{np.mean([pick(run, path) for run in runs]):.2f}" for path in paths[2:]]
        for name, runs in experiments.rivals(lab).items()
    ]
    return table(["Model", "Seeds", "Seconds", "1 - r²", "MIG", *FOUR], rows)


def atariari(lab: Lab) -> str:
    runs, variables = experiments.atariari(lab), ["all", "player_x", "ball_x", "ball_y"]
    ours = {"Our units": "units", "Our units and their waves": "waves"}
    rows = [[name, *(span(runs, f"{key}.{v}", 2) for v in variables)] for name, key in ours.items()]
    for name, scores in runs[0]["published"].items():
        rows.append([f"{name} (published)", *(f"{scores[v]:.2f}" for v in variables)])
    return table(["Features", *variables], rows)


def worlds(lab: Lab) -> str:
    found, rows = experiments.worlds(lab), []
    for name, runs in found.items():
        for index, factor in enumerate(runs[0]["factors"]):
            fields = ["unit.r", "runner_up.r", "swap.passed", "gate.recall"]
            cells = [span(runs, f"factors.{factor}.{field}") for field in fields]
            rows.append(["" if index else name, f"`{factor}`", *cells])
    factors = table(["World", "Factor", "r", "Runner-up's r", "Swap test", "Gate's recall"], rows)
    whole = ["gates.picks_changed_factor", "gates.count_matches", "prediction_error"]
    rows = [
        [name, span(runs, "seconds", 0), *(span(runs, path) for path in whole)]
        for name, runs in found.items()
    ]
    head = ["World", "Seconds", "Picks the one changed factor", "Opens as many as changed"]
    return f"{factors}\n\n{table([*head, 'Prediction error'], rows)}"


def identity(lab: Lab) -> str:
    runs = experiments.identity(lab)
    rows = [[name, *(span(runs, f"{name}.{of}", 2) for of in ("two", "all"))] for name in runs[0]]
    return table(["Decoded picture", "Right of 2 people", "Right of 20"], rows)


def untried(lab: Lab) -> str:
    rows = []
    for game, found in experiments.untried(lab).items():
        label = [game, span([found], "seconds", 0)]
        for axis, byte in zip("xy", map(str, UNTRIED[game]), strict=False):
            unit, sprite = found["ram"].get(byte), found["ram_while_present"].get(byte)
            always = unit and "{r:.2f}, `{name}`".format(**unit)
            present = sprite and "{r:.2f} in {present:.0%}, `{name}`".format(**sprite)
            rows.append([*label, axis, always or "-", present or "-"])
            label = ["", ""]
    return table(["Game", "Seconds", "Axis", "r in all frames", "r while present"], rows)


SECTIONS: dict[str, Callable[[Lab], str]] = {
    section.__name__: section
    for section in [breakout, ablations, rivals, atariari, worlds, identity, untried]
}


def main(options: Options) -> None:
    require(set(options.only) <= set(SECTIONS), f"--only takes {', '.join(SECTIONS)}.")
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.only or SECTIONS:
        fill(name, SECTIONS[name](Lab(options.work.resolve(), options.jobs)))


if __name__ == "__main__":
    cli.run(Options, main)
