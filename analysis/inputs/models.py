"""Any model, ours or a user's, behind one interface."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch

from analysis.inputs.arrays import to_codes, to_numpy
from analysis.measures.pixels import Pictures
from collect.errors import require
from learner.model import Model
from learner.runs.folder import Run

BATCH = 256  # frames that a user's model gets at a time
MOST_UNITS = 20_000
# Floats whose largest is above this run to 255. A decoder that aims at 1 may overshoot it.
BYTE_RANGE = 8


def run_of(model: Any) -> Run | None:
    """The run that trained a model, which knows the episodes that must not be scored."""
    run = getattr(model, "run", None)
    return run if isinstance(run, Run) else None


class Probed:
    """A model as the analysis sees it. Attributes that are not named here are the original's.

    `original` has `encode`, and may have `decode`, `gates`, `untrained`, `unit_names` and `angles`.
    It is None for codes that came without a model.
    """

    def __init__(self, original: Any, size: tuple[int, int], units: int = 0) -> None:
        self.original, self.size, self.units = original, size, units
        self.unit_names: list[str] = []
        self.angles: list[int] = []
        self.ours, self.run = isinstance(original, Model), run_of(original)
        self.decodes = self._has("decode")
        self.gated = bool(original.heads) if self.ours else self._has("gates")
        self._white: int | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("original"), name)

    @property
    def title(self) -> str:
        if self.run:
            return self.run.path.resolve().name
        return "codes" if self.original is None else type(self.original).__name__

    def name_units(self, units: int, names: Sequence | None, angles: Sequence[int] | None) -> None:
        """Settle what the units are. `names` and `angles` default to the original's."""
        require(
            units <= MOST_UNITS,
            f"the code has {units:,} units, past the limit of {MOST_UNITS:,}; pool or reduce it.",
        )
        names = getattr(self.original, "unit_names", None) if names is None else names
        angles = getattr(self.original, "angles", []) if angles is None else angles
        self.units, self.angles = units, list(angles)
        self.unit_names = (
            [f"unit {n}" for n in range(units)] if names is None else [*map(str, names)]
        )
        require(
            len(self.unit_names) == len(set(self.unit_names)) == units,
            f"there are {len(set(self.unit_names))} different unit names for {units} units; "
            "give each unit its own.",
        )
        require(
            set(self.angles) <= set(range(units)),
            f"angles is {self.angles}; give the numbers of units, from 0 to {units - 1}.",
        )

    def encode(self, frames: Pictures) -> np.ndarray:
        """uint8 (N, H, W, 3) -> (N, units)."""
        what = "the codes from encode"
        return self._batched("encode", lambda codes: to_codes(codes, what), frames)

    def decode(self, codes: np.ndarray) -> Pictures:
        """(N, units) -> uint8 (N, H, W, 3)."""
        require(self.decodes, "the model has no decode, so it cannot draw pictures; add one.")
        return self._batched("decode", self._pictures, np.asarray(codes))

    def through_gate(
        self, previous: Pictures, current: Pictures
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For pairs of frames: the predicted codes, which units opened, and the current codes."""
        before, after = self.encode(previous), self.encode(current)
        if self.ours:
            mixed, taken = self.original.mix(before, after)
            return mixed, self._opened(taken), after
        if not self.gated:
            return after, np.zeros(after.shape, bool), after
        opened = self._batched("gates", self._opened, previous, current)
        return np.where(opened, after, before), opened, after

    def untrained(self) -> Probed | None:
        """The same model with random weights, if it can make one."""
        if not self._has("untrained"):
            return None
        return Probed(self.original.untrained(), self.size, self.units)

    def left_out(self) -> list[str]:
        """A line for each part of the analysis that this model cannot have."""
        if self.original is None:
            return ["Codes without a model have no swap test, sweeps, gates or untrained control."]
        parts = {
            "decode": "sweeps, the swap test and the prediction's error are",
            "gates": "the gates' tables are",
            "untrained": "the untrained control is",
        }
        return [
            f"The model has no {method}(), so {part} left out."
            for method, part in parts.items()
            if not self._has(method)
        ]

    def _has(self, method: str) -> bool:
        if self.ours and method == "decode":
            return self.original.decodes
        return callable(getattr(self.original, method, None))

    def _batched(self, method: str, tidy: Callable, *inputs: np.ndarray) -> np.ndarray:
        call, count = getattr(self.original, method), len(inputs[0])
        if self.ours:  # which makes batches of its own
            return call(*inputs)
        parts = []
        for first in range(0, count, BATCH):
            batch = [array[first : first + BATCH].copy() for array in inputs]  # it may write to it
            try:
                with torch.no_grad():
                    result = call(*batch)
            except Exception as error:
                given = " and ".join(f"{array.dtype} {array.shape}" for array in batch)
                error.add_note(f"gatelens gave {method}() NumPy arrays: {given}.")
                raise
            parts.append(tidy(result).copy())  # it may use its output again
            require(
                len(parts[-1]) == len(batch[0]),
                f"{method} gave {len(parts[-1])} rows for {len(batch[0])}; return one array with "
                "a row for each.",
            )
        return np.concatenate(parts)

    def _pictures(self, decoded: Any) -> Pictures:
        pictures = to_numpy(decoded, "the pictures from decode")
        pictures = pictures[..., None] if pictures.ndim == 3 else pictures
        require(
            pictures.ndim == 4 and {1, 3} & {pictures.shape[1], pictures.shape[3]},
            f"decode gave an array of shape {pictures.shape}; return pictures (N, H, W, 3).",
        )
        pictures = pictures if pictures.shape[3] in (1, 3) else pictures.transpose(0, 2, 3, 1)
        if pictures.dtype != np.uint8:
            self._white = self._white or (255 if pictures.max() > BYTE_RANGE else 1)
            pictures = (pictures * (255 / self._white)).round().clip(0, 255).astype(np.uint8)
        pictures = np.ascontiguousarray(np.broadcast_to(pictures, (*pictures.shape[:3], 3)))
        if pictures.shape[1:3] == self.size:
            return pictures
        return np.stack([cv2.resize(picture, self.size[::-1]) for picture in pictures])

    def _opened(self, gates: Any) -> np.ndarray:
        """(N, units) from the unit that each head took, or from a weight for each unit."""
        taken = to_numpy(gates, "the gates")
        taken = taken.reshape(len(taken), -1 if taken.size else 0)
        if taken.dtype.kind in "iu":
            is_mask = (
                not self.ours and taken.shape[1] == self.units and np.isin(taken, [0, 1]).all()
            )
            if not is_mask and (taken < self.units).all():
                return (taken[:, :, None] == np.arange(self.units)).any(axis=1)
        require(
            taken.shape[1] == self.units,
            f"gates gave {taken.dtype} {taken.shape}; return integers (N, heads) below "
            f"{self.units}, or a mask (N, {self.units}).",
        )
        return taken > 0.5
