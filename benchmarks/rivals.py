"""The gated learner against its rivals, at equal processor time and at a tenth of theirs.

Stop it at any time. The same command continues.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from lab import HERE, Lab
from matplotlib.figure import Figure
from page import DOCS, fill, table

from analysis import metrics
from analysis.compare import comparison
from analysis.study import Study
from collect import cli
from collect.errors import require

SECONDS, LONG_SECONDS = 120, 1200
OURS, OUR_STEPS = "gated", 8000  # half of its default, which fits into SECONDS on a Zen 3
RIVALS = ["cl-ica", "slow-vae", "ada-gvae", "ada-gvae --beta 4", "ada-gvae --beta 16"]
WORLDS = {
    "faces": ["collect.faces"],
    "room": ["collect.shapes", "--world", "room"],
    "sprites": ["collect.shapes", "--world", "sprites"],
}
AT_HOME = ["cl-ica", "slow-vae"]  # among the discs, which move as these two assume
TIE = 0.01  # Of rivals that leave this much more than the best, the first gets the long run.
PILOT_STEPS = 150  # With fewer, the time of a step is lost in that of starting up.
SCORES = {"1 - r²": "unexplained", "MCC": "mcc", "MIG": "mig"}


@dataclass
class Options:
    """Train each method for the same processor time, and fill the tables and the plot."""

    work: Path = HERE / "work/rivals"
    """Where shards, runs and scores are kept. Empty it after changing the model."""
    seeds: int = 1
    """Runs of each. A seed takes about two hours."""


def score(lab: Lab, run: str) -> dict:
    study = Study.of(lab.work / run)
    result, problem = comparison.score(study), (study.codes, study.factors)
    published = {"mcc": metrics.published_mcc(*problem), "mig": metrics.published_mig(*problem)}
    return result.scores | published | {"r": result.r, "steps": result.settings["steps"]}


def measure(lab: Lab, world: str, method: str, steps: int, seeds: int) -> dict:
    """A row of the table: a result for each seed."""
    results = []
    for seed in range(seeds):
        run = lab.train(world, seed, "--preset", *method.split(), "--steps", steps)
        scores = lab.kept(f"scores {run}", partial(score, lab, run))
        results.append(scores | {"seconds": lab.seconds(run)})
    return {"world": world, "method": method, "results": results}


def timed(lab: Lab, world: str, method: str, seconds: float, seeds: int) -> dict:
    """A row for as many steps as fit into this processor time, judged from two short runs."""
    preset = ["--preset", method.split()[0]]
    least, pilot = (
        lab.seconds(lab.train(world, 0, *preset, "--steps", n)) for n in (1, PILOT_STEPS)
    )
    steps = max(1, round((seconds - least) * (PILOT_STEPS - 1) / (pilot - least)))
    return measure(lab, world, method, steps, seeds)


def mean(row: dict, key: str) -> float:
    return float(np.mean([result[key] for result in row["results"]]))


def tabulate(rows: list[dict]) -> str:
    def cells(row: dict) -> list[str]:
        r = [result["r"] for result in row["results"]]
        return [
            row["world"],
            f"`{row['method']}`",
            *(f"{mean(row, key):,.0f}" for key in ["steps", "seconds"]),
            *(f"{mean(row, key):.3f}" for key in SCORES.values()),
            ", ".join(f"{name} {np.mean([each[name] for each in r]):.2f}" for name in r[0]),
        ]

    return table(
        ["World", "Preset", "Steps", "Seconds", *SCORES, "Each factor's r"], map(cells, rows)
    )


def plot(rows: list[dict]) -> Figure:
    figure = Figure((12, 3.4), dpi=100, layout="constrained")
    axes = dict(zip(WORLDS, figure.subplots(1, len(WORLDS), sharey=True), strict=True))
    for world, method in product(WORLDS, [OURS, *RIVALS]):
        own = [row for row in rows if (row["world"], row["method"]) == (world, method)]
        points = sorted((mean(row, "seconds"), mean(row, "unexplained")) for row in own)
        style = "k*" if method == OURS else "o-"
        axes[world].plot(*np.transpose(points), style, label=method, markersize=8, clip_on=False)
    for world, ax in axes.items():
        ax.set(title=world, xscale="log", xlim=(10, 2000), ylim=(0, 1), xlabel="Processor seconds")
    first = figure.axes[0]
    first.set_ylabel("Unexplained variance, 1 - r²")
    figure.legend(*first.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main(options: Options) -> None:
    require(options.seeds >= 1, "--seeds must be at least 1.")
    options.work.mkdir(parents=True, exist_ok=True)
    lab, seeds, rows, pilots = Lab(options.work.resolve(), jobs=1), options.seeds, [], []
    for world, command in WORLDS.items():
        lab.collect(world, *command)
        ours = measure(lab, world, OURS, OUR_STEPS, seeds)
        rivals = [timed(lab, world, method, SECONDS, seeds) for method in RIVALS]
        least = min(mean(row, "unexplained") for row in rivals)
        best = next(row["method"] for row in rivals if mean(row, "unexplained") < least + TIE)
        rows += [ours, *rivals, timed(lab, world, best, LONG_SECONDS, seeds)]
        presets = [method for method in RIVALS if " " not in method]
        pilots += [measure(lab, world, preset, PILOT_STEPS, 1) for preset in presets]
    fill("results.md", "rivals", tabulate(rows))
    plot(rows + pilots).savefig(DOCS / "rivals.png")

    lab.once("collect discs", HERE / "discs.py", "--out", "discs")
    at_home = [timed(lab, "discs", method, SECONDS, seeds) for method in AT_HOME]
    fill("rivals.md", "discs", tabulate(at_home))


if __name__ == "__main__":
    cli.run(Options, main)
