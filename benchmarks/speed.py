"""Time every command and the Python interface, into docs/speed.md: `python benchmarks/speed.py`."""

import importlib.util
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import collecting
import interface
import specimens
from interface import Comparison
from page import fill, table
from specimens import SEED
from timing import Cost, one_core_busy, timed

from collect import cli
from collect.console import stderr
from collect.shards import open_folder

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
FIT = """import learner, sys, torch
learner.fit(sys.argv[1], out=sys.argv[-1], encoder=torch.nn.AvgPool2d(3), {})"""
STUDY = """import sys
from analysis.findings import examine
from analysis.study import Study
class Pixels:
    def encode(self, frames):
        return frames[:, ::12, ::12].mean(axis=-1).reshape(len(frames), -1)
examine(Study.of(Pixels(), sys.argv[1], int(sys.argv[2])))"""


class Bench:
    """The inputs, each made when it is first needed, and the rows of the table being timed."""

    def __init__(self, work: Path, tiny: bool) -> None:
        self.work, self.tiny, self.seconds = work, tiny, 0.1 if tiny else 4
        self.rows: dict[str, list[str]] = {}
        self.costs: dict[Path, Cost] = {}  # of the inputs that were made just now
        self.game_counts = self.sizes(12, 500, tiny=9)
        self.frames = 100 if tiny else 6000

    def sizes(self, small: int, large: int, tiny: int = 3) -> list[int]:
        return [tiny] if self.tiny else [small, large]

    def fresh(self, name: str = "scratch") -> Path:
        path = self.work / f"new-{name}"
        shutil.rmtree(path, ignore_errors=True)
        return path

    def made(self, name: str, make: Callable[..., object], *arguments: object) -> Path:
        """An input, which `make(path, *arguments)` writes unless the work folder has it."""
        if not (self.work / name).exists():
            make(new := self.fresh(name), *arguments)
            new.rename(self.work / name)
        return self.work / name

    def output(self, name: str, *command: object) -> Path:
        def make(path: Path) -> None:
            self.costs[self.work / name] = timed(*command, "--out", path)

        return self.made(name, make)

    def games(self, count: int) -> Path:
        return self.output(f"games{count}", *self.collect("breakout", count))

    def collect(self, source: str, episodes: int, *options: object) -> list:
        short = ["--epsilon=0.5"] * (self.tiny and source == "breakout")
        return [f"collect.{source}", *options, *short, f"--episodes={episodes}", f"--seed={SEED}"]

    def train(self, shards: Path, preset: str) -> list:
        return ["learner.train", shards, f"--preset={preset}", *["--steps=10"] * self.tiny]

    def run(self, shards: Path, preset: str) -> Path:
        return self.output(f"{shards.name}-{preset}", *self.train(shards, preset))

    def training(self, shards: Path, preset: str) -> Cost:
        """It trains again if the work folder's run is an earlier one, and keeps the new one."""
        run = self.work / f"{shards.name}-{preset}"
        if run not in self.costs:
            shutil.rmtree(run, ignore_errors=True)
        return self.costs[self.run(shards, preset)]

    def add(self, row: str, size: str, cost: Cost) -> None:
        self.rows.setdefault(row, []).append(f"{size}: {cost}")

    def time(self, row: str, size: str, *command: object, **how: Any) -> None:
        """Adds to the row of this name: first the small case, then the large."""
        self.add(row, size, timed(*command, **how))

    def write(self, row: str, size: str, *command: object, **how: Any) -> None:
        self.time(row, size, *command, "--out", self.fresh(), **how)

    def table(self) -> str:
        rows, self.rows = self.rows, {}
        return table(["", "Small", "Large"], ([name, *row, ""][:3] for name, row in rows.items()))


def atari(bench: Bench) -> str:
    compared = []

    def steps(row: str, count: int, out: Path, *command: object, **how: Any) -> float:
        bench.add(row, f"{count} games", cost := timed(*command, "--out", out, **how))
        return sum(shard.length for shard in open_folder(out)) / cost.seconds

    for count in bench.sizes(12, 100):
        bare = collecting.BareEmulators(bench.fresh())
        command = bench.collect("breakout", count)
        ours = steps("`collect.breakout`", count, bare.folder, *command, rival=bare.turn)
        bare.turn()
        compared.append((f"{count} games, steps", ours, "Bare emulators", bare.rate))
    if importlib.util.find_spec("envpool"):
        pool = collecting.envpool_rate(2.5 * bench.seconds)
        compared.append(("The same", ours, "EnvPool", pool))
    else:
        stderr.print("EnvPool is left out; `pip install envpool` adds it.")

    # In Breakout an untrained agent would mostly wait for the serve, and not be asked.
    usual = collecting.usual_loop("pong", bench.work, 2.5 * bench.seconds)
    count = 1 if bench.tiny else 20
    command = bench.collect(
        "atari", count, "pong", "--epsilon=0", "--agent", bench.work / "cnn.zip"
    )
    ours = steps("`collect.atari pong` with a CNN", count, bench.fresh(), *command)
    compared.append(("Pong with an untrained CNN, steps", ours, "The usual loop", usual))
    count = 100 if bench.tiny else 10_000
    agent = ["collect.train_agent", "breakout", f"--steps={count}", "--trials=1"]
    bench.write("`collect.train_agent`", f"{count:,} steps", *agent)
    return f"{bench.table()}\n\n{beside_baselines(compared)}"


def sources(bench: Bench) -> str:
    for words, large in {
        "balls": 500,
        "faces": 1500,
        "shapes": 1000,
        "shapes --world room": 1000,
        "gym Pendulum-v1": 200,
    }.items():
        source, *options = words.split()
        for count in bench.sizes(12, large):
            command = bench.collect(source, count, *options)
            bench.write(f"`collect.{words}`", f"{count:,} episodes", *command)
    for count in bench.sizes(12, 500):
        size = f"{count * specimens.EPISODE:,} frames"
        file = bench.made(f"arrays{count}.npz", specimens.arrays, count)
        bench.write("`collect.arrays`", size, "collect.arrays", file)
        env = {
            "MINARI_DATASETS_PATH": str(
                bench.made(f"minari{count}", specimens.minari_folder, count)
            )
        }
        bench.write("`collect.minari`", size, "collect.minari", specimens.DATA_SET, env=env)
    return bench.table()


def folders(bench: Bench) -> str:
    for count in bench.game_counts:
        bench.time("`collect.info`", f"{count} games", "collect.info", bench.games(count))
    for count in bench.sizes(50, 5000):
        shards = bench.made(f"small{count}", specimens.small_shards, count)
        bench.time(
            "`collect.info`, shards of 10 frames", f"{count:,} shards", "collect.info", shards
        )
    return bench.table()


def training(bench: Bench) -> str:
    for preset in ["gated", "scene"]:
        for count in bench.game_counts:
            cost = bench.training(bench.games(count), preset)
            bench.add(f"`learner.train --preset {preset}`", f"{count} games", cost)
    return bench.table()


def busy(bench: Bench) -> str:
    rows, games = [], bench.games(bench.game_counts[-1])
    for preset in ["gated", "scene"]:
        idle = bench.training(games, preset)
        with one_core_busy():
            beside = timed(*bench.train(games, preset), "--out", bench.fresh())
        rows.append([f"`{preset}`", str(idle), str(beside), f"{beside.seconds / idle.seconds:.2f}"])
    return table(["Preset", "Idle", "Beside a busy core", "Ratio"], rows)


def faces(bench: Bench) -> str:
    """The steps take most of the time, and a small collection has as many."""
    count = 6 if bench.tiny else 1500
    shards = bench.output(f"faces{count}", *bench.collect("faces", count))
    cost = timed(*bench.train(shards, "gated"), "--out", bench.fresh(), env=ONE_THREAD)
    return f"{count:,} faces take {cost}."


def copies(bench: Bench) -> str:
    count = bench.game_counts[-1]
    specimens.ten_copies(shards := bench.fresh("copies"), bench.games(count))
    cost = timed(*bench.train(shards, "gated"), "--out", bench.fresh())
    shutil.rmtree(shards)
    return f"`gated` on {10 * count:,} games takes {cost}."


def analysis(bench: Bench) -> str:
    frames = f"--frames={bench.frames}"
    for count in bench.game_counts:
        size, run = f"{count} games", bench.run(bench.games(count), "gated")
        for preset in ["gated", "scene"]:
            each = bench.run(bench.games(count), preset)
            bench.time(f"`analysis.probe`, {preset}", size, "analysis.probe", each, frames)
        bench.time("`analysis.report`", size, "analysis.report", run, frames)
        bench.time("`analysis.export`", size, "analysis.export", run)
        plot = f"--out={run / 'compare.png'}"
        bench.time("`analysis.compare`", size, "analysis.compare", run, frames, plot)
        row = "`examine(Study.of(model, shards))`, 252 units"
        bench.time(row, size, "-c", STUDY, bench.games(count), bench.frames)
    return bench.table()


def atariari(bench: Bench) -> str:
    for count in bench.game_counts:
        run = bench.run(bench.games(count), "gated")
        bench.time("`analysis.atariari`", f"{count} games", "analysis.atariari", run)
    return bench.table()


def video(bench: Bench) -> str:
    for count in bench.sizes(600, 10_000, tiny=200):
        size, clip = f"{count:,} frames", bench.made(f"film{count}.mp4", specimens.film, count)
        bench.write("`collect.video`", size, "collect.video", clip)
        shards = bench.made(f"film{count}", (bench.work / "new-scratch").rename)
        bench.add("`learner.train --preset scene`", size, bench.training(shards, "scene"))
        apply = ["analysis.apply", bench.run(shards, "scene"), clip]
        bench.time("`analysis.apply`", size, *apply)
        bench.time("`analysis.apply --overlay`", size, *apply, "--overlay")
    return bench.table()


def experiment(bench: Bench) -> str:
    _, *options = bench.train(bench.games(bench.game_counts[0]), "gated")
    for seeds in bench.sizes(1, 2, tiny=1):
        command = ["analysis.experiment", *options, f"--frames={bench.frames}", "--seed"]
        command += [*range(seeds), "--out", bench.fresh()]
        for row in ["`analysis.experiment`", "The same again, which only scores"]:
            bench.time(row, f"{seeds} run{'s' * (seeds > 1)}", *command)
    return bench.table()


def fit(bench: Bench) -> str:
    steps = "steps=10" * bench.tiny
    for count in bench.game_counts:
        command = ["-c", FIT.format(steps), bench.games(count)]
        bench.write("`learner.fit`, on an encoder that averages pixels", f"{count} games", *command)
    return bench.table()


def calls(bench: Bench) -> str:
    games = bench.games(bench.game_counts[-1])
    runs = {preset: bench.run(games, preset) for preset in ["gated", "scene"]}
    lines = [beside_baselines(interface.in_bulk(games, runs, bench.seconds))]
    for preset, run in runs.items():
        single = interface.one_frame(games, run, bench.seconds)
        times = ", ".join(f"`{name}` {1000 * seconds:.1f} ms" for name, seconds in single)
        lines.append(f"On a single frame, {preset}: {times}.")
    return "\n\n".join(lines)


def startup(bench: Bench) -> str:
    modules = ["collect.breakout", "learner.train", "analysis.probe", "analysis.experiment"]
    costs = {f"`{module} --help`": timed(module, "--help") for module in modules}
    costs["A mistyped option"] = timed("learner.train", "shards", "--stpes", 1, status=1)
    return table(["", "Seconds"], ([row, f"{cost.seconds:.2f}"] for row, cost in costs.items()))


def beside_baselines(compared: Iterable[Comparison]) -> str:
    def figure(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    rows = [
        [what, figure(ours), f"{rival}: {figure(theirs)}", figure(ours / theirs)]
        for what, ours, rival, theirs in compared
    ]
    return table(["", "A second", "Baseline", "Ratio"], rows)


IN_ORDER = [atari, sources, folders, training, busy, faces, copies, fit]
IN_ORDER += [analysis, atariari, video, experiment, calls, startup]
PARTS = {part.__name__: part for part in IN_ORDER}


@dataclass
class Options:
    """Time everything, small and large, with peak memory. Run it on an idle machine."""

    only: tuple[Literal[tuple(PARTS)], ...] = ()
    """The parts to time. The other tables of docs/speed.md stay as they are."""
    work: Path | None = None
    """A folder that keeps the games, runs and other inputs for next time. By default none does."""
    tiny: bool = False
    """Only check that the parts work, on tiny inputs, and leave the page as it is."""


def main(options: Options) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve() / ("tiny" * options.tiny)
        work.mkdir(parents=True, exist_ok=True)
        bench = Bench(work, options.tiny)
        for name in options.only or PARTS:
            text = PARTS[name](bench)
            if options.tiny:
                print(text, end="\n\n", flush=True)
            else:
                fill("speed.md", name, text)


if __name__ == "__main__":
    cli.run(Options, main)
