"""Collecting beside its baselines, in one run: `python benchmarks/collecting.py`."""

import importlib.util
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import joblib
import numpy as np
import rich
from ale_py import ALEInterface, LoggerMode, roms
from rich.table import Table

from collect import cli
from collect.shards import Shard, open_folder

ENVIRONMENTS = 8


@dataclass
class Options:
    """Steps a second (a step is four frames) of collecting and of its baselines, on all cores."""

    episodes: int = 16
    """Games for each core with the shipped agent."""
    seconds: float = 6
    """For each baseline."""
    cnn: Path | None = None
    """A CNN DQN's zip for Breakout. Without one, an untrained network plays Pong: in Breakout it
    would spend half its steps waiting for the serve, when the network is not asked."""


def collect(out: Path, game: str, episodes: int, *options: object) -> tuple[int, float]:
    """Steps and seconds of the whole command."""
    command = ["-m", "collect.atari", game, "--out", out, "--episodes", episodes, *options]
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    return sum(shard.length for shard in open_folder(out)), seconds


def collecting(out: Path, game: str, episodes: int, *options: object) -> tuple[float, float]:
    """The whole command's rate, and that of the games beyond one for each core."""
    few = collect(out.with_suffix(".few"), game, joblib.cpu_count(), "--seed=1", *options)
    many = collect(out, game, episodes * joblib.cpu_count(), *options)
    return many[0] / many[1], (many[0] - few[0]) / (many[1] - few[1])


def bare_emulator(shards: list[Shard], seconds: float) -> float:
    """Replay the collected games, since the cost of a frame depends on what is in it."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(str(roms.get_rom_path("breakout")))
    codes, fresh = ale.getMinimalActionSet(), ale.cloneState()
    games = [(shard.attrs["noops"], shard.array("action").tolist()) for shard in shards]
    steps, start = 0, time.perf_counter()
    for noops, actions in itertools.cycle(games):
        ale.restoreState(fresh)
        for _ in range(noops):
            ale.act(codes[0])
        for action in actions:
            for _ in range(4):
                ale.act(codes[action])
        steps += len(actions)
        if time.perf_counter() - start > seconds:
            break
    return steps / (time.perf_counter() - start)


def bare_emulators(folder: Path, seconds: float) -> float:
    cores, shards = joblib.cpu_count(), open_folder(folder)
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        return sum(pool.starmap(bare_emulator, [(shards[i::cores], seconds) for i in range(cores)]))


def envpool_rate(seconds: float) -> float:
    """Full frames and RAM, random actions, nothing written."""
    import envpool

    full_frames = {"img_height": 210, "img_width": 160, "gray_scale": False, "stack_num": 1}
    envs = envpool.make_gymnasium(
        "Breakout-v5", num_envs=ENVIRONMENTS, num_threads=joblib.cpu_count(), **full_frames
    )
    envs.reset()
    rng, steps, start = np.random.default_rng(0), 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        envs.step(rng.integers(4, size=ENVIRONMENTS))
        steps += ENVIRONMENTS
    return steps / (time.perf_counter() - start)


def usual_loop(game: str, weights: Path | None, work: Path, seconds: float) -> float:
    """`make_atari_env`, `predict` and h5py. Saves the agent as `cnn.zip`."""
    from stable_baselines3 import DQN

    from collect.arcade.training import pixel_env

    envs = pixel_env(game, ENVIRONMENTS)
    model = DQN("CnnPolicy", envs, buffer_size=ENVIRONMENTS, seed=0, device="cpu")
    if weights:
        model.set_parameters(str(weights))
    model.save(work / "cnn.zip")
    ales = envs.get_attr("ale")
    observations = envs.reset()
    with h5py.File(work / "usual.h5", "w") as file:
        shape = (210, 160, 3)
        frames = file.create_dataset(
            "frames", (10**7, *shape), np.uint8, chunks=(1, *shape), compression="gzip"
        )
        steps, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            observations = envs.step(model.predict(observations, deterministic=True)[0])[0]
            frames[steps : steps + ENVIRONMENTS] = [ale.getScreenRGB() for ale in ales]
            steps += ENVIRONMENTS
    return steps / (time.perf_counter() - start)


def main(options: Options) -> None:
    table = Table("", "steps a second", "ratio", "target", title=f"{joblib.cpu_count()} cores")

    def compare(name: str, rates: tuple[float, float], baseline: float, target: str) -> None:
        for span, rate in zip(["whole command", "after start-up"], rates, strict=True):
            table.add_row(f"  {name}, {span}", f"{rate:,.0f}", f"{rate / baseline:.2f}", target)

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shipped = collecting(work / "shipped", "breakout", options.episodes)
        bare = bare_emulators(work / "shipped", options.seconds)
        table.add_row("Bare emulators", f"{bare:,.0f}")
        compare("shipped agent", shipped, bare, "0.90")

        if importlib.util.find_spec("envpool"):
            pooled = envpool_rate(options.seconds)
            table.add_row("EnvPool", f"{pooled:,.0f}")
            compare("shipped agent", shipped, pooled, "above 1")
        else:
            cli.stderr.print("EnvPool is left out; `pip install envpool` adds it.")

        game = "breakout" if options.cnn else "pong"
        usual = usual_loop(game, options.cnn, work, options.seconds)
        table.add_row(f"Usual CNN loop, {game}", f"{usual:,.0f}")
        cnn = collecting(
            work / "cnn", game, options.episodes, "--agent", work / "cnn.zip", "--epsilon=0"
        )
        compare("same CNN", cnn, usual, "2.5")
    rich.print(table)


if __name__ == "__main__":
    cli.run(Options, main)
