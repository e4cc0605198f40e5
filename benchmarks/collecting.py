"""What collecting is compared with, in steps a second. A step is four frames."""

import itertools
import multiprocessing
import time
from pathlib import Path

import h5py
import joblib
import numpy as np
from ale_py import ALEInterface, LoggerMode, roms

from collect.shards import Shard, open_folder

ENVIRONMENTS = 8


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


def usual_loop(game: str, work: Path, seconds: float) -> float:
    """`make_atari_env`, `predict` and h5py. Saves the agent, which is untrained, as `cnn.zip`."""
    from stable_baselines3 import DQN

    from collect.arcade.training import pixel_env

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
