"""The speed of the Python interface, the pair stream and the training step."""

import itertools
import timeit
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import torch
from timing import rate

import learner
from collect.shards import open_folder
from learner import devices
from learner.autoencoder import GatedAutoencoder
from learner.networks.dense import PaperNetwork
from learner.pairs import Pairs
from learner.settings import PRESETS

Comparison = tuple[str, float, str, float, str]
"""What was timed and its rate, the baseline and its rate, and the target."""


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


def one_frame(shards: Path, run: Path) -> Iterator[tuple[str, float]]:
    """The median seconds of a call."""
    model, frame = learner.load(run, "cpu"), open_folder(shards)[0].rgb([100])
    code = model.encode(frame)
    for name, call in {
        "encode": lambda: model.encode(frame),
        "decode": lambda: model.decode(code),
        "gates": lambda: model.gates(frame, frame),
    }.items():
        yield name, np.median(timeit.repeat(call, number=1, repeat=500))


def in_bulk(shards: Path, run: Path) -> Iterator[Comparison]:
    folder, model = open_folder(shards), learner.load(run, "cpu")
    pairs, settings = Pairs(folder, [], seed=0), PRESETS["paper"]("atari")
    module = GatedAutoencoder(PaperNetwork.start(pairs, settings), settings)
    paper, named = learner.Model(module, model.run, model.device), "The paper's network"
    frames = np.concatenate([shard.rgb(np.arange(0, shard.length, 4)) for shard in folder[:4]])

    def rates(model: learner.Model, frames: np.ndarray) -> tuple[float, ...]:
        codes, count = model.encode(frames), len(frames)
        return (
            rate(lambda: model.encode(frames), count),
            rate(lambda: model.decode(codes), count),
            rate(lambda: model.gates(frames, frames), count),
        )

    ours, theirs = rates(model, frames), rates(paper, frames[:8])
    yield "`encode`, frames", ours[0], named, theirs[0], "10,000 a second"
    yield "`decode`, frames", ours[1], named, theirs[1], ""
    yield "`gates`, pairs", ours[2], named, theirs[2], ""

    with devices.training_on(torch.device("cpu")):
        stream = pairs.batches(64, pairs.size)
        batches = list(itertools.islice(stream, 8))
        streamed = rate(lambda: next(stream), 64, 8)
        stream.close()
        plain = iter(torch.utils.data.DataLoader(PlainPairs([s.path for s in folder]), 64, True))
        loaded, default = rate(lambda: next(plain), 64), step_rate(model.module, batches)
        slow = step_rate(module, [batches[0][np.r_[:4, 64:68]]])
    yield "Pair stream, pairs", streamed, "h5py under a `DataLoader`", loaded, "10"
    yield "The same", streamed, "The training step", default, "3"
    yield "Training step, pairs", default, f"{named}, eager float32, batch 4", slow, "500"
