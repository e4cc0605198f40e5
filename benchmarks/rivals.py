"""The default against its rivals, at equal processor time and with more for them.

Stop it at any time. The same command continues.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from comparisons import PAGE, fill, kept, train
from lab import HERE, Lab
from matplotlib.figure import Figure
from page import table

from analysis import metrics
from analysis.compare import comparison
from analysis.study import Study
from collect import cli
from collect.errors import require

DEFAULT = "gated"
RIVALS = ("cl-ica", "ada-gvae", "slow-vae", "beta-vae")
WORLDS = {
    "room": ["collect.shapes", "--world", "room"],
    "sprites": ["collect.shapes", "--world", "sprites"],
    "faces": ["collect.faces"],
}
PILOT_STEPS = 150  # With fewer, the time of a step is lost in that of starting up.
SCORES = {"1 - r²": "unexplained", "MCC, published form": "mcc", "MIG, published form": "mig"}


@dataclass
class Options:
    """Train each method for the same processor time, and fill the table and the plot."""

    work: Path = HERE / "work/rivals"
    """Where shards, runs and scores are kept. Empty it after changing the model."""
    worlds: tuple[str, ...] = tuple(WORLDS)
    """Some of room, sprites and faces."""
    rivals: tuple[str, ...] = RIVALS
    """The presets to compare with the default."""
    times: tuple[float, ...] = (1, 10)
    """The rivals' processor time, in multiples of the default's."""
    seeds: int = 3
    """Runs of each."""


def score(lab: Lab, run: str) -> dict:
    study = Study.of(lab.work / run)
    result, problem = comparison.score(study), (study.codes, study.factors)
    published = {"mcc": metrics.published_mcc(*problem), "mig": metrics.published_mig(*problem)}
    return result.scores | published | {"r": result.r, "steps": result.settings["steps"]}


def measure(lab: Lab, world: str, preset: str, seeds: int, *options: object) -> dict:
    """A row of the table: a result for each seed."""
    results = []
    for seed in range(seeds):
        run, seconds = train(lab, world, "--preset", preset, *options, seed=seed)
        results.append(kept(lab, f"scores {run}", partial(score, lab, run)) | {"seconds": seconds})
    return {"world": world, "preset": preset, "results": results}


def steps_in(lab: Lab, world: str, preset: str, seconds: float) -> int:
    """How many steps a whole command takes in this processor time, judged from two short runs."""
    least, pilot = (
        train(lab, world, "--preset", preset, "--steps", n)[1] for n in (1, PILOT_STEPS)
    )
    return max(1, round((seconds - least) * (PILOT_STEPS - 1) / (pilot - least)))


def mean(row: dict, key: str) -> float:
    return float(np.mean([result[key] for result in row["results"]]))


def tabulate(rows: list[dict]) -> str:
    def cells(row: dict) -> list[str]:
        r = [result["r"] for result in row["results"]]
        return [
            row["world"],
            f"`{row['preset']}`",
            str(len(r)),
            *(f"{mean(row, key):,.0f}" for key in ["steps", "seconds"]),
            *(f"{mean(row, key):.3f}" for key in SCORES.values()),
            ", ".join(f"{name} {np.mean([each[name] for each in r]):.2f}" for name in r[0]),
        ]

    head = ["World", "Preset", "Seeds", "Steps", "Processor, s", *SCORES, "Each factor's r"]
    return table(head, map(cells, rows))


def plot(rows: list[dict]) -> Figure:
    worlds = list(dict.fromkeys(row["world"] for row in rows))
    figure = Figure((1.5 + 4 * len(worlds), 3.4), dpi=110, layout="constrained")
    axes = dict(zip(worlds, figure.subplots(1, len(worlds), squeeze=False)[0], strict=True))
    for world, preset in product(worlds, dict.fromkeys(row["preset"] for row in rows)):
        own = [row for row in rows if (row["world"], row["preset"]) == (world, preset)]
        points = sorted((mean(row, "seconds"), mean(row, "unexplained")) for row in own)
        style = "k*" if preset == DEFAULT else "o-"
        axes[world].plot(*np.transpose(points), style, label=preset, markersize=8, clip_on=False)
    for world, ax in axes.items():
        ax.set(title=world, xscale="log", xlim=(10, None), ylim=(0, 1), xlabel="Processor seconds")
    first = axes[worlds[0]]
    first.set_ylabel("Unexplained variance, 1 - r²")
    figure.legend(*first.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main(options: Options) -> None:
    worlds = options.worlds
    require(worlds and {*worlds} <= {*WORLDS}, f"--worlds takes {', '.join(WORLDS)}.")
    require(options.seeds >= 1, "--seeds must be at least 1.")
    options.work.mkdir(parents=True, exist_ok=True)
    lab, rows, pilots = Lab(options.work.resolve(), jobs=1), [], []
    for world in worlds:
        lab.collect(world, *WORLDS[world])
        rows.append(default := measure(lab, world, DEFAULT, options.seeds))
        for preset in options.rivals:
            pilots.append(measure(lab, world, preset, 1, "--steps", PILOT_STEPS))
            for times in options.times:
                steps = steps_in(lab, world, preset, times * mean(default, "seconds"))
                rows.append(measure(lab, world, preset, options.seeds, "--steps", steps))
    fill("rivals", tabulate(rows))
    plot(rows + pilots).savefig(PAGE.with_name("rivals.png"))


if __name__ == "__main__":
    cli.run(Options, main)
