"""The speed of the Python interface, the pair stream and the training step."""

import itertools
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
from learner.networks.catalogue import initialise
from learner.pairs import Pairs
from learner.settings import PRESETS

Comparison = tuple[str, float, str, float]
"""What was timed and its rate, and the baseline and its rate."""


def step_rate(model: GatedAutoencoder, batches: list[np.ndarray], seconds: float) -> float:
    """Pairs a second of forward, backward and update, on batches that are already in memory."""
    optimiser = torch.optim.Adam(model.train().parameters(), 1e-5, fused=True)
    coming = itertools.cycle(batches)

    def step() -> None:
        optimiser.zero_grad()
        sum(model(torch.from_numpy(next(coming)), 10.0)[0].values()).backward()
        optimiser.step()

    return rate(step, len(batches[0]) // 2, seconds)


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


def one_frame(shards: Path, run: Path, seconds: float) -> Iterator[tuple[str, float]]:
    """The mean seconds of a call."""
    model, frame = learner.load(run, "cpu"), open_folder(shards)[0].rgb([100])
    code = model.encode(frame)
    for name, call in {
        "encode": lambda: model.encode(frame),
        "decode": lambda: model.decode(code),
        "gates": lambda: model.gates(frame, frame),
    }.items():
        yield name, 1 / rate(call, 1, seconds / 4)


def in_bulk(shards: Path, runs: dict[str, Path], seconds: float) -> Iterator[Comparison]:
    """`runs` holds a run of the `gated` and of the `scene` preset."""
    folder = open_folder(shards)
    models = {preset: learner.load(run, "cpu") for preset, run in runs.items()}
    pairs, settings = Pairs(folder, [], seed=0), PRESETS["paper"]("atari")
    module, scene = GatedAutoencoder(initialise(pairs, settings), settings), models["scene"]
    paper, named = learner.Model(module, scene.run, scene.device), "The paper's network"
    frames = np.concatenate([shard.rgb(np.arange(0, shard.length, 4)) for shard in folder[:4]])

    def rates(model: learner.Model, frames: np.ndarray) -> tuple[float, ...]:
        codes, count = model.encode(frames), len(frames)
        return (
            rate(lambda: model.encode(frames), count, seconds),
            rate(lambda: model.decode(codes), count, seconds),
            rate(lambda: model.gates(frames, frames), count, seconds),
        )

    theirs = rates(paper, frames[:8])
    for preset, model in models.items():
        ours = rates(model, frames)
        yield f"`encode`, {preset}, frames", ours[0], named, theirs[0]
        yield f"`decode`, {preset}, frames", ours[1], named, theirs[1]
        yield f"`gates`, {preset}, pairs", ours[2], named, theirs[2]

    with devices.training_on(torch.device("cpu")):
        stream = pairs.batches(64, pairs.size)
        batches = list(itertools.islice(stream, 8))
        streamed = rate(lambda: next(stream), 64, 2 * seconds)
        stream.close()
        loader = torch.utils.data.DataLoader(PlainPairs([s.path for s in folder]), 64, True)
        plain = itertools.chain.from_iterable(itertools.repeat(loader))
        loaded = rate(lambda: next(plain), 64, seconds)
        stepped = step_rate(scene.module, batches, seconds)
        slow = step_rate(module, [batches[0][np.r_[:4, 64:68]]], seconds)
    yield "Pair stream, pairs", streamed, "h5py under a `DataLoader`", loaded
    yield "The same", streamed, "The scene's training step", stepped
    yield "Training step, scene, pairs", stepped, f"{named}, eager float32, batch 4", slow
