"""What collecting is compared with, in steps a second. A step is four frames."""

import itertools
import statistics
import time
from pathlib import Path

import h5py
import joblib
import numpy as np
from ale_py import ALEInterface, LoggerMode, roms

from collect.shards import Shard, shard_paths

ENVIRONMENTS = 8


class BareEmulators:
    """One for each core. A turn replays the newest games of a folder that is being filled.

    The cost of a frame depends on what is in it, and a shared machine's speed drifts by a tenth
    within minutes. So they take turns with the collector, and on its games.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.cores = folder, joblib.cpu_count()
        self.rates: list[float] = []

    def turn(self) -> None:
        if newest := shard_paths(self.folder)[-self.cores :]:
            games = itertools.islice(itertools.cycle(newest), self.cores)
            self.rates.append(sum(joblib.Parallel(self.cores)(map(joblib.delayed(replay), games))))

    @property
    def rate(self) -> float:
        return statistics.fmean(self.rates)


def replay(path: Path) -> float:
    """Only `act` is timed: no reset, and no screen or RAM is read."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale, shard = ALEInterface(), Shard(path)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(str(roms.get_rom_path("breakout")))
    codes = np.array([action.value for action in ale.getMinimalActionSet()])
    frames = codes[shard.array("action")].repeat(4).tolist()
    for _ in range(shard.attrs["noops"]):
        ale.act(0)
    start = time.perf_counter()
    for code in frames:
        ale.act(code)
    seconds = time.perf_counter() - start
    assert np.array_equal(ale.getRAM(), shard.array("ram")[-1])
    return shard.length / seconds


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


def usual_loop(game: str, work: Path, seconds: float) -> float:
    """`make_atari_env`, `predict` and h5py. Saves the agent, which is untrained, as `cnn.zip`."""
    from stable_baselines3 import DQN

    from collect.atari.training import pixel_env

    envs = pixel_env(game, ENVIRONMENTS)
    model = DQN("CnnPolicy", envs, buffer_size=ENVIRONMENTS, seed=0, device="cpu")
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
