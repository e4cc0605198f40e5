"""Files for speed.py to time the importers on. Each function writes `path`."""

import os
import shutil
import warnings
from pathlib import Path

import av
import h5py
import numpy as np

from collect import balls
from collect.shards import Episode, open_folder, write

SEED = 3000  # of every input; nothing was tuned on it
EPISODE = 100  # frames
DATA_SET = "speed/balls-v0"


def bouncing(number: int, frames: int) -> np.ndarray:
    """64x64 frames of two balls."""
    centres = balls.simulate(np.random.default_rng([SEED, number]), 2, frames, subset=False)
    return np.array([balls.draw(each) for each in centres])


def film(path: Path, frames: int) -> None:
    with av.open(str(path), "w", "mp4") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"}, width=256, height=256)
        for frame in bouncing(0, frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())


def arrays(path: Path, episodes: int) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, images=[bouncing(number, EPISODE) for number in range(episodes)])


def minari_folder(path: Path, episodes: int) -> None:
    import minari
    from gymnasium import spaces
    from minari.data_collector import EpisodeBuffer

    steps, ends = np.zeros(EPISODE - 1, int), np.zeros(EPISODE - 1, bool)
    buffers = [
        EpisodeBuffer(None, None, None, bouncing(number, EPISODE), steps, steps, ends, ends, {})
        for number in range(episodes)
    ]
    pixels = spaces.Box(0, 255, buffers[0].observations.shape[1:], np.uint8)
    os.environ["MINARI_DATASETS_PATH"] = str(path)
    with warnings.catch_warnings(action="ignore"):  # it asks for an author and a description
        minari.create_dataset_from_buffers(
            DATA_SET, buffers, observation_space=pixels, action_space=spaces.Discrete(2)
        )


def small_shards(path: Path, count: int) -> None:
    path.mkdir()
    for number in range(count):
        frames = bouncing(number, 10)
        episode = Episode(number, frames, factors={"brightness": frames.mean(axis=(1, 2, 3))})
        write(path / f"{number}.h5", [episode], {"source": "balls"})


def ten_copies(path: Path, games: Path) -> None:
    """Under new episode ids."""
    path.mkdir()
    for number, shard in enumerate(open_folder(games) * 10):
        with h5py.File(shutil.copy(shard.path, path / f"{number}.h5"), "r+") as file:
            file["episode"][:] = number
