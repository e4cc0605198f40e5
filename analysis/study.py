"""A model on episodes that it never saw: the computations behind probe, report and notebooks."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import learner
from analysis import measures
from analysis.inputs.episodes import Episodes
from analysis.measures import pixels
from analysis.measures.gates import Gates
from analysis.options import FRAMES
from analysis.swaps.trials import SwapTest
from collect.errors import require

FEWEST_FRAMES = 20
FRAME_BYTES = 620_000_000  # The sample stays in memory, so large frames make it smaller.
CONTROL_FRAMES = 600  # An untrained network can be many times slower than the trained one.
COMPONENTS = 32  # of the PCA control; later ones are too fine to follow a factor


class Study:
    """A seeded sample of frames with their codes. Everything else is computed when first used.

    Units are picked on every other episode (`pick`) and scored on the remaining ones (`score`).
    """

    def __init__(self, model: learner.Model, episodes: Episodes, frames: int = FRAMES) -> None:
        require(frames >= FEWEST_FRAMES, f"--frames is {frames}; give at least {FEWEST_FRAMES}.")
        require(
            len(episodes) >= FEWEST_FRAMES,
            f"the unseen episodes have only {len(episodes)} frames; "
            f"give a folder of shards with at least {FEWEST_FRAMES}.",
        )
        self.model, self.episodes, self.names = model, episodes, episodes.names
        fitting = FRAME_BYTES // (3 * episodes.size[0] * episodes.size[1])
        self.budget = max(min(frames, fitting), FEWEST_FRAMES)
        self.index = np.sort(np.random.default_rng(0).permutation(len(episodes))[: self.budget])
        self.frames = episodes.frames(self.index)
        self.codes = model.encode(self.frames)
        self.factors, self.ram = episodes.factors[self.index], episodes.ram[self.index]
        self.group = episodes.group[self.index]
        self.pick = self.group % 2 == 0
        self.score = ~self.pick
        self.control = slice(None, None, max(len(self.index) // CONTROL_FRAMES, 1))
        require(
            self.pick[self.control].any() and self.score[self.control].any(),
            "one unseen episode holds nearly all the frames, which leaves none to check a unit on; "
            "give a folder of shards with more episodes.",
        )

    @classmethod
    def of(cls, run: str | Path, shards: str | Path | None = None, frames: int = FRAMES) -> Self:
        """Study a run on its held-out episodes, or on those in `shards` that it never saw."""
        model = learner.load(run)
        return cls(model, Episodes(model.run.unseen(shards)), frames)

    @cached_property
    def factor_scores(self) -> dict[str, pd.DataFrame]:
        """For each measure, a table of units by factors."""
        return self._scores(self.factors, list(self.names))

    @cached_property
    def ram_scores(self) -> dict[str, pd.DataFrame]:
        """For each measure, a table of units by RAM bytes."""
        return self._scores(self.ram.astype(float), list(range(self.ram.shape[1])))

    @cached_property
    def scored_pairs(self) -> np.ndarray:
        return self.episodes.pairs[self.episodes.group[self.episodes.pairs[:, 0]] % 2 == 1]

    @cached_property
    def gates(self) -> Gates:
        return Gates(self.model, self.episodes, self.scored_pairs, self.budget // 4)

    @cached_property
    def swap_test(self) -> SwapTest:
        return SwapTest(self.frames, self.factors, self.names, self.pick)

    @cached_property
    def untrained(self) -> learner.Model:
        """A control: the same network with random weights."""
        return self.model.untrained()

    @cached_property
    def untrained_codes(self) -> np.ndarray:
        """Of the frames in `control` only, and a few at a time.

        To an untrained scene network every pixel is new, and a full batch takes most of a gigabyte.
        """
        frames = self.frames[self.control]
        parts = np.array_split(frames, len(frames) // 4)
        return np.concatenate([self.untrained.encode(part) for part in parts])

    @cached_property
    def components(self) -> np.ndarray:
        """A control: the principal components of the shrunken pixels, as codes of `control`."""
        seen, pick = pixels.thumbnails(self.frames[self.control], 32), self.pick[self.control]
        with np.errstate(invalid="ignore"):  # frames that never change have no variance to share
            pca = PCA(min(COMPONENTS, pick.sum()), random_state=0).fit(seen[pick])
        return pca.transform(seen)

    def _scores(self, targets: np.ndarray, names: list) -> dict[str, pd.DataFrame]:
        scored = self.codes[self.score], targets[self.score]
        scores = {
            "pearson": measures.pearson(*scored),
            "spearman": measures.spearman(*scored),
            "partial": measures.partial(*scored),
            "information": measures.information(*scored),
            "predictability": measures.predictability(self.codes, targets, self.pick),
        }
        return {name: pd.DataFrame(s, self.model.unit_names, names) for name, s in scores.items()}
