"""A model on episodes that it never saw: the computations behind probe, report and notebooks."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import learner
from analysis import measures
from analysis.inputs import following, labels, sampling
from analysis.inputs.arrays import to_codes
from analysis.inputs.episodes import Episodes
from analysis.inputs.models import Probed, run_of
from analysis.measures import Variables, correlations, pixels
from analysis.measures.gates import Gates
from analysis.measures.variables import TURN
from analysis.options import FRAMES
from analysis.swaps.trials import SwapTest
from collect.errors import require
from collect.shards import open_folder

FEWEST_FRAMES = 20  # that may be asked for; a short clip can hold fewer
FRAME_BYTES = 620_000_000  # The sample stays in memory, so large frames make it smaller.
CONTROL_FRAMES = 600  # An untrained network can be many times slower than the trained one.
COMPONENTS = 32  # of the PCA control; later ones are too fine to follow a factor


class Study:
    """A seeded sample of frames with their codes. Everything else is computed when first used.

    Units are picked on every other episode (`pick`) and scored on the remaining ones (`score`).
    `model` is an object with `encode`, or a table with a row of codes for each frame of `episodes`.
    """

    def __init__(
        self,
        model: Any,
        episodes: Episodes,
        frames: int = FRAMES,
        name: str | None = None,
        angles: Sequence[int] | None = None,
        categorical: Collection[str] | None = None,
    ) -> None:
        require(frames >= FEWEST_FRAMES, f"--frames is {frames}; give at least {FEWEST_FRAMES}.")
        require(len(episodes) > 1, "there is only one unseen frame; give shards with more.")
        self.episodes, self.names = episodes, episodes.names
        for factor in categorical or ():
            known = ", ".join(self.names)
            require(factor in self.names, f"categorical names {factor}; choose among {known}.")
        self._categorical = categorical
        fitting = FRAME_BYTES // (3 * episodes.size[0] * episodes.size[1])
        self.budget = max(min(frames, fitting), FEWEST_FRAMES)
        self.index = sampling.sample(episodes.factors, self.budget)
        self.frames = episodes.frames(self.index)
        self.factors, self.ram = episodes.factors[self.index], episodes.ram[self.index]
        self.group = episodes.group[self.index]
        self.pick = episodes.pick[self.index]
        if self.pick.all() or not self.pick.any():  # as when sparse labels lie in one episode
            self.pick = sampling.alternate(self.group)
        self.score = ~self.pick
        self.control = slice(None, None, max(len(self.index) // CONTROL_FRAMES, 1))

        if isinstance(model, pd.DataFrame):
            self.model, names = Probed(None, episodes.size), list(model.columns)
            self.codes = model.to_numpy()[self.index]
        else:
            self.model, names = Probed(model, episodes.size), None
            if following.needs_whole_clips(model, episodes):
                self.codes = following.followed(model, episodes)[self.index]
            else:
                self.codes = self.model.encode(self.frames)
        self.model.name_units(self.codes.shape[1], names, angles)
        self.name = name or self.model.title

    @classmethod
    def of(
        cls,
        model: Any,
        shards: str | Path | None = None,
        frames: int = FRAMES,
        *,
        episodes: Collection[int] | None = None,
        name: str | None = None,
        angles: Sequence[int] | None = None,
        categorical: Collection[str] | None = None,
        headings: Mapping[str, tuple[str, str]] | None = None,
    ) -> Self:
        """Study a run's folder, any object with `encode`, or an array of codes.

        A run is studied on its held-out episodes, or on those in `shards` that it never saw.
        Anything else is studied on all of `shards`, for each of whose frames an array has a row.

        Args:
            episodes: The ids of the only episodes to use.
            name: What reports and comparisons call the model.
            angles: The units that are angles in radians. By default, the model's `angles`.
            categorical: The factors whose values have no order. By default their names decide.
            headings: Further factors, by name: the direction from one labelled point to another.
        """
        model = learner.load(Path(model)) if isinstance(model, str | os.PathLike) else model
        encodes = callable(getattr(model, "encode", None))
        require(
            encodes or hasattr(model, "shape") or isinstance(model, list),
            f"a {type(model).__name__} has no encode(frames); give a run's folder, an object with "
            "that method, or an array of codes.",
        )
        if run := run_of(model):
            found = run.unseen(shards)
        else:
            require(shards, "only a run knows its shards; name their folder after the model.")
            folder = open_folder(Path(shards or ""))
            found = [(shard, episode) for shard in folder for episode in shard.episodes]
        found = [each for each in found if episodes is None or each[1] in episodes]
        require(found, "none of `episodes` is among the unseen ones; give their ids in the shards.")
        chosen = Episodes(found, headings=headings or {})
        if not encodes:
            codes = to_codes(model, "the codes")
            rows = chosen.rows_in(folder, len(codes))
            names = model.columns if isinstance(model, pd.DataFrame) else None
            model = pd.DataFrame(codes[rows], columns=names)
            model = model.add_prefix("unit ") if model.columns.dtype.kind == "i" else model
        return cls(model, chosen, frames, name, angles, categorical)

    @cached_property
    def units(self) -> Variables:
        """The codes, with the angles marked."""
        return Variables.of(self.codes, dict.fromkeys(self.model.angles, TURN))

    @cached_property
    def picks(self) -> np.ndarray:
        """(frames, factors): `pick`, except for a factor that one half would hardly show."""
        halves = [sampling.split(values, self.group, self.pick) for values in self.factors.T]
        return np.reshape(halves, self.factors.T.shape).T.astype(bool)

    @cached_property
    def labelled(self) -> np.ndarray:
        """(factors, 2): the frames with a value that pick each factor's unit, and that score it."""
        present = np.isfinite(self.factors)
        return np.column_stack([(present & half).sum(0) for half in (self.picks, ~self.picks)])

    @cached_property
    def targets(self) -> Variables:
        """The factors as they are scored.

        Positions are in the stored frames' pixels, angles and categories are marked, and a factor
        with too few labels is absent throughout.
        """
        named = self._categorical
        targets = Variables.of(
            self.episodes.in_stored_pixels(self.index),
            {self.names.index(name): period for name, period in self.episodes.periods.items()},
            [
                column
                for column, (name, values) in enumerate(
                    zip(self.names, self.factors.T, strict=True)
                )
                if name not in self.episodes.periods
                and (labels.is_categorical(name, values) if named is None else name in named)
            ],
        ).only(self.labelled.min(1) >= sampling.FEWEST_LABELS)
        periods = correlations.find_periods(self.units, targets.only(self.picks))
        return replace(targets, periods=periods)

    @cached_property
    def bytes(self) -> Variables:
        """The RAM as it is scored: a byte that hardly ever changes counts as constant."""
        lively = correlations.changes_often(self.ram[self.score])
        return Variables.of(self.ram * lively)

    @cached_property
    def factor_scores(self) -> dict[str, pd.DataFrame]:
        """For each measure, a table of units by factors."""
        return self._scores(self.targets, self.picks, list(self.names))

    @cached_property
    def ram_scores(self) -> dict[str, pd.DataFrame]:
        """For each measure, a table of units by RAM bytes."""
        picks = np.broadcast_to(self.pick[:, None], self.ram.shape)
        return self._scores(self.bytes, picks, list(range(self.ram.shape[1])))

    @cached_property
    def scored_pairs(self) -> np.ndarray:
        return self.episodes.pairs[~self.episodes.pick[self.episodes.pairs[:, 0]]]

    @cached_property
    def gates(self) -> Gates:
        """Of no pairs at all, if the model has neither a gate nor a decoder."""
        pairs = self.scored_pairs[: None if self.model.gated or self.model.decodes else 0]
        return Gates(self.model, self.episodes, pairs, self.budget // 4)

    @cached_property
    def swap_test(self) -> SwapTest:
        return SwapTest(self.frames, self.targets, self.names, self.picks)

    @cached_property
    def untrained(self) -> Probed | None:
        """A control: the same network with random weights."""
        return self.model.untrained()

    @cached_property
    def untrained_codes(self) -> Variables | None:
        """Of the frames in `control` only, and a few at a time.

        To an untrained scene network every pixel is new, and a full batch takes most of a gigabyte.
        """
        if self.untrained is None:
            return None
        frames = self.frames[self.control]
        parts = np.array_split(frames, max(len(frames) // 4, 1))
        return replace(self.units, values=np.concatenate([*map(self.untrained.encode, parts)]))

    @cached_property
    def components(self) -> Variables:
        """A control: the principal components of the shrunken pixels, as codes of `control`."""
        seen, pick = pixels.thumbnails(self.frames[self.control], 32), self.pick[self.control]
        fitted = seen[pick] if pick.any() else seen
        with np.errstate(invalid="ignore"):  # frames that never change have no variance to share
            pca = PCA(min(COMPONENTS, len(fitted)), random_state=0).fit(fitted)
        return Variables.of(pca.transform(seen))

    def _scores(
        self, targets: Variables, picks: np.ndarray, names: list
    ) -> dict[str, pd.DataFrame]:
        def scored(measure: Callable) -> Callable:
            return lambda codes, targets, pick: measure(codes[~pick], targets[~pick])

        each = {
            "pearson": scored(measures.correlation),
            "spearman": scored(measures.spearman),
            "partial": scored(measures.partial),
            "information": scored(measures.information),
            "predictability": measures.predictability,
        }
        scores = np.zeros((len(each), self.model.units, targets.width))
        for pick in {half.tobytes(): half for half in picks.T}.values():
            same = (pick == picks.T).all(1)
            for table, measure in zip(scores, each.values(), strict=True):
                table[:, same] = measure(self.units, targets, pick)[:, same]
        units = self.model.unit_names
        return {name: pd.DataFrame(s, units, names) for name, s in zip(each, scores, strict=True)}
