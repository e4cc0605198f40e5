"""Time every command and the Python interface: `python benchmarks/speed.py SHARDS`.

Collecting has its own baselines, in collecting.py.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import psutil
import torch
from tyro.conf import Positional

import learner
from collect import cli
from collect.shards import open_folder
from learner import hardware
from learner.autoencoder import GatedAutoencoder
from learner.networks.dense import PaperNetwork
from learner.pairs import Pairs
from learner.settings import PRESETS


@dataclass
class Options:
    """Print Markdown tables of time and peak memory. Run it on an idle machine."""

    shards: Positional[Path]
    """A default Breakout collection."""
    copies: int = 10
    """The large folder is this many copies of it, under new episode ids. 0 leaves it out."""


def timed(*command: object) -> None:
    """Run a command, and print its seconds and peak memory."""
    with tempfile.TemporaryFile("w+") as said:
        start, peak = time.perf_counter(), 0
        line = [sys.executable, "-m", *map(str, command)]
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=said)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        shown = " ".join(each.name if isinstance(each, Path) else str(each) for each in command)
        print(f"| `{shown}` | {time.perf_counter() - start:.1f} | {peak / 1e9:.2f} |", flush=True)
        said.seek(0)
        cli.require(process.returncode == 0 or "--stpes" in command, said.read())


def rate(work: Callable[[], object], items: int, seconds: float = 4) -> float:
    """Items a second, after one call to warm up."""
    work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    return calls * items / (time.perf_counter() - start)


def step_rate(model: GatedAutoencoder, batches: list[np.ndarray]) -> float:
    """Pairs a second of forward, backward and update, on batches that are already in memory."""
    optimiser = torch.optim.Adam(model.train().parameters(), 1e-5, fused=True)
    coming = itertools.cycle(batches)

    def step() -> None:
        optimiser.zero_grad()
        sum(model(torch.from_numpy(next(coming)), 10.0)[0].values()).backward()
        optimiser.step()

    return rate(step, len(batches[0]) // 2, 6)


class PlainPairs(torch.utils.data.Dataset):
    """The usual way: a pair at a time through h5py, with the files kept open."""

    def __init__(self, paths: list[Path]) -> None:
        self.files = [h5py.File(path) for path in paths[:200]]
        self.pairs = [(file, pair) for file in self.files for pair in file["pairs"][::16]]

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> np.ndarray:
        file, (previous, current) = self.pairs[index]
        return file["palette"][:][np.stack([file["frames"][previous], file["frames"][current]])]


def interface(shards: Path, run: Path) -> Iterator[tuple[str, float]]:
    folder, model = open_folder(shards), learner.load(run, "cpu")
    frames = folder[0].rgb(np.arange(folder[0].length))
    codes = model.encode(frames)
    yield "`encode`, frames a second", rate(lambda: model.encode(frames), len(frames))
    one = np.median(timeit.repeat(lambda: model.encode(frames[100:101]), number=1, repeat=500))
    yield "`encode`, microseconds for one frame", 1e6 * one
    yield "`decode`, frames a second", rate(lambda: model.decode(codes), len(frames))
    yield "`gates`, pairs a second", rate(lambda: model.gates(frames[:-1], frames[1:]), len(frames))

    with hardware.training_on(torch.device("cpu")):
        pairs = Pairs(folder, [], seed=0)
        stream = pairs.batches(64, pairs.size)
        batches = list(itertools.islice(stream, 8))
        streamed = rate(lambda: next(stream), 64, 8)
        stream.close()
        plain = iter(torch.utils.data.DataLoader(PlainPairs([s.path for s in folder]), 64, True))
        loaded, default = rate(lambda: next(plain), 64), step_rate(model.module, batches)
        settings = PRESETS["paper"]("atari")
        network = GatedAutoencoder(PaperNetwork.start(pairs, settings), settings)
        paper = step_rate(network, [batches[0][np.r_[:4, 64:68]]])
    yield "Pair stream, pairs a second", streamed
    yield "h5py `Dataset` under a `DataLoader`, pairs a second", loaded
    yield "Default training step, pairs a second", default
    yield "The paper's network in eager float32, pairs a second", paper
    yield "Stream over step", streamed / default
    yield "Stream over `DataLoader`", streamed / loaded
    yield "Default step over the paper's", default / paper


def enlarge(shards: Path, copies: int, out: Path) -> Path:
    out.mkdir()
    for number, shard in enumerate(open_folder(shards) * copies):
        with h5py.File(shutil.copy(shard.path, out / f"{number}.h5"), "r+") as file:
            file["episode"][:] = number
    return out


def main(options: Options) -> None:
    with tempfile.TemporaryDirectory(dir=options.shards.parent) as name:
        work = Path(name)
        run = work / "RUN"
        print("| Command | Seconds | Peak GB |\n| --- | --- | --- |")
        for module in ["collect.breakout", "learner.train", "analysis.probe"]:
            timed(module, "--help")
        timed("learner.train", "--stpes", 1)
        timed("collect.info", options.shards)
        timed("learner.train", options.shards, "--steps", 1, "--out", work / "START")
        timed("learner.train", options.shards, "--out", run)
        for command in ["probe", "report"]:
            timed(f"analysis.{command}", run)
        timed("analysis.compare", run, "--out", work / "compare.png")
        if options.copies:
            large = enlarge(options.shards, options.copies, work / f"{options.copies}-TIMES")
            timed("learner.train", large, "--steps", 1, "--out", work / "LARGE-START")
            timed("learner.train", large, "--out", work / "LARGE")
        print("\n| In Python | |\n| --- | --- |")
        for what, figure in interface(options.shards, run):
            print(f"| {what} | {figure:,.{0 if figure > 100 else 1}f} |", flush=True)


if __name__ == "__main__":
    cli.run(Options, main)
