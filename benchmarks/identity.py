"""Does a sweep keep the person? `python benchmarks/identity.py RUN`, on a run of the faces.

New people are rendered in two views that differ in one factor. A person's code in the first view
gets one unit's value from somebody else in the second, and is decoded. Of everybody's real pictures
in the second view, the nearest should be that person's.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from tyro.conf import Positional

import learner
from collect import cli
from collect.faces.episodes import RANGES, head_model
from collect.faces.render import Renderer

PEOPLE, TRIALS = 20, 20  # a trial is two views, for one factor


@dataclass
class Options:
    """Print, as JSON, how often a decoded picture is nearest to the right one of 20 people."""

    run: Positional[Path]


def recognised(decoded: np.ndarray, real: np.ndarray) -> tuple[float, float]:
    """How often the right person is nearer than one other, and than all the others."""
    distances = cdist(decoded[..., 0].reshape(PEOPLE, -1), real.reshape(PEOPLE, -1))
    beaten = (distances > distances.diagonal()[:, None]).sum(axis=1) / (PEOPLE - 1)
    return beaten.mean(), np.mean(beaten == 1)


def main(options: Options) -> None:
    model, rng = learner.load(options.run), np.random.default_rng(3000)
    people = [Renderer(head_model(None).sample(rng)) for _ in range(PEOPLE)]
    shares, plain = {}, []
    for column, factor in enumerate(RANGES):
        views = rng.uniform(-1, 1, (TRIALS, 2, len(RANGES))) * list(RANGES.values())
        views[:, 1] = np.where(np.arange(len(RANGES)) == column, views[:, 1], views[:, 0])
        real = np.array([[[p.picture(*view) for p in people] for view in two] for two in views])
        first, second = (real[:, side].reshape(-1, *model.size) for side in range(2))
        unit = np.bincount(model.gates(first, second).ravel()).argmax()
        swept = []
        for before, after in real:
            codes, theirs = model.encode(before), model.encode(after)
            codes[:, unit] = np.roll(theirs[:, unit], 1)
            swept.append(recognised(model.decode(codes), after))
            plain.append(recognised(model.decode(theirs), after))
        shares[f"Swept in {factor}"] = swept
    shares["Reconstructed, with no sweep"] = plain
    means = {name: np.mean(trials, axis=0) for name, trials in shares.items()}
    print(json.dumps({name: {"two": two, "all": all} for name, (two, all) in means.items()}))


if __name__ == "__main__":
    cli.run(Options, main)
