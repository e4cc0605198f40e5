"""A shard read through once and summed up, small enough to keep for thousands."""

from pathlib import Path

import numpy as np

from collect.shards.reading import Shard


class Tally:
    def __init__(self, path: Path) -> None:
        self.shard = Shard(path)
        arrays, attrs = self.shard.verify(), self.shard.few_attrs("shard", "ending")
        self.digest, self.pairs = self.shard.digest, len(arrays["pairs"])
        self.number: int | None = attrs.get("shard")
        self.ending: str | None = attrs.get("ending")
        self.score = float(arrays["reward"].sum()) if self.ending and "reward" in arrays else None
        self.factors = {
            name: _figures(arrays[f"factors/{name}"]) for name in self.shard.factor_names
        }
        """For each: the frames in which it is present, its sum, its lowest and its highest."""


def _figures(values: np.ndarray) -> tuple[int, float, float, float]:
    present = values[~np.isnan(values)].astype(float)
    low, high = present.min(initial=np.inf), present.max(initial=-np.inf)
    return len(present), float(present.sum()), float(low), float(high)
