"""Time every command and the Python interface: `python benchmarks/speed.py`."""

import importlib.util
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import collecting
import h5py
import interface
import numpy as np
from interface import Comparison
from page import fill, table
from timing import Cost, timed

from collect import balls, cli
from collect.console import stderr
from collect.errors import require
from collect.shards import open_folder

FEW = 12  # games, or episodes, in the small cases
BASELINE_SECONDS = 10


@dataclass
class Options:
    """Time everything beside its baseline, with peak memory. Run it on an idle machine."""

    games: int = 500
    """In the large case. Ten copies of them are written too, which takes 15 MB a game."""


class Bench:
    def __init__(self, work: Path, games: int) -> None:
        self.work, self.games = work, games
        self.shards, self.run = work / f"games{games}", work / f"run{games}"
        self.costs: dict[str, list[Cost]] = {}

    def time(self, name: str, *command: object, **how: Any) -> Cost:
        """Adds to the table's row of this name: first the small case, then the large."""
        self.costs.setdefault(name, []).append(timed(*command, **how))
        return self.costs[name][-1]

    def steps(self, name: str, out: Path, *command: object, **how: Any) -> float:
        """The steps a second of a command that collects games."""
        cost = self.time(name, *command, "--out", out, **how)
        return sum(shard.length for shard in open_folder(out)) / cost.seconds

    def collecting(self) -> Iterator[Comparison]:
        for games, target in (FEW, ""), (self.games, "0.9"):
            bare = collecting.BareEmulators(self.work / f"games{games}")
            command = ["collect.breakout", "--episodes", games]
            ours = self.steps("`collect.breakout`", bare.folder, *command, rival=bare.turn)
            bare.turn()
            yield f"Collecting {games} games, steps", ours, "Bare emulators", bare.rate, target
        if importlib.util.find_spec("envpool"):
            yield "The same", ours, "EnvPool", collecting.envpool_rate(BASELINE_SECONDS), "1"
        else:
            stderr.print("EnvPool is left out; `pip install envpool` adds it.")

        # In Breakout an untrained agent would mostly wait for the serve, and not be asked.
        usual = collecting.usual_loop("pong", self.work, BASELINE_SECONDS)
        command = ["collect.atari", "pong", "--episodes=80", "--epsilon=0"]
        name = "`collect.atari pong`, 80 games of a CNN"
        ours = self.steps(name, self.work / "cnn", *command, "--agent", self.work / "cnn.zip")
        yield "Collecting Pong with an untrained CNN, steps", ours, "The usual loop", usual, "2.5"

    def commands(self, games: int) -> None:
        shards, run = self.work / f"games{games}", self.work / f"run{games}"
        self.time("`collect.info`", "collect.info", shards)
        self.train("`learner.train`", shards, run)
        for command in ["probe", "report", "export"]:
            self.time(f"`analysis.{command}`", f"analysis.{command}", run)
        self.time("`analysis.compare`", "analysis.compare", run, "--out", run / "compare.png")
        for source in ["balls", "faces"]:
            made = ["--episodes", games, "--out", self.work / f"{source}{games}"]
            self.time(f"`collect.{source}`", f"collect.{source}", *made)
        clip = film(self.work / f"{games}.mp4", 20 * games)
        name = "`collect.video`, 20 frames of 256x256 for each game"
        self.time(name, "collect.video", clip, "--out", clip.with_suffix(""))

    def train(self, name: str, shards: Path, run: Path) -> None:
        self.time(
            f"{name}, to its first step", "learner.train", shards, "--steps=1", f"--out={run}-1"
        )
        self.time(name, "learner.train", shards, "--out", run)

    def others(self) -> None:
        self.train("`learner.train` on ten copies", enlarge(self.shards, 10), self.work / "ten")
        self.time(f"`analysis.atariari`, {FEW} games", "analysis.atariari", self.work / f"run{FEW}")
        agent = ["breakout", "--steps=20000", "--trials=1", "--out", self.work / "agent"]
        self.time("`collect.train_agent`, 20,000 steps", "collect.train_agent", *agent)
        for module in ["collect.breakout", "learner.train", "analysis.probe"]:
            self.time(f"`{module} --help`", module, "--help")
        self.time("A mistyped option", "learner.train", "shards", "--stpes", 1, status=1)


def film(path: Path, frames: int) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"}, width=256, height=256)
        for centres in balls.simulate(np.random.default_rng(0), 2, frames, subset=False):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(balls.draw(centres))))
        container.mux(stream.encode())
    return path


def enlarge(shards: Path, copies: int) -> Path:
    """Copies of the games, under new episode ids."""
    out = shards.with_name("copies")
    out.mkdir()
    for number, shard in enumerate(open_folder(shards) * copies):
        with h5py.File(shutil.copy(shard.path, out / f"{number}.h5"), "r+") as file:
            file["episode"][:] = number
    return out


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main(options: Options) -> None:
    require(options.games > FEW, f"--games must be above {FEW}.")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name), options.games)
        compared = list(bench.collecting())
        for games in FEW, options.games:
            bench.commands(games)
        bench.others()
        cells = {
            name: ["", *(f"{cost.seconds:.1f} s, {cost.gigabytes:.1f} GB" for cost in costs)][-2:]
            for name, costs in bench.costs.items()
        }
        head = ["Command", f"{FEW} games", f"{options.games} games, or the size named"]
        fill("commands", table(head, ([name, *row] for name, row in cells.items())))

        compared += interface.in_bulk(bench.shards, bench.run)
        rows = [
            [what, figure(ours), f"{rival}: {figure(theirs)}", figure(ours / theirs), target]
            for what, ours, rival, theirs, target in compared
        ]
        calls = interface.one_frame(bench.shards, bench.run)
        single = ", ".join(f"`{name}` {1000 * seconds:.1f} ms" for name, seconds in calls)
        rates = table(["", "A second", "Baseline", "Ratio", "Target"], rows)
        fill("rates", f"{rates}\n\nOn a single frame: {single}.")


if __name__ == "__main__":
    cli.run(Options, main)
