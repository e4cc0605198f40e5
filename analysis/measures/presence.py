"""A sprite's position against RAM, in the frames where the sprite is present.

RAM keeps a position for a player that is dying or hidden, while the sprite's units rest. Over all
frames, a unit that is exact whenever there is something to see can so score like a poor one.
"""

from dataclasses import dataclass

import numpy as np

from analysis import measures

RAREST = 0.25  # share of frames; a sprite that is present in fewer finds a byte by chance


@dataclass
class Position:
    name: str
    r: float
    present: float
    """Share of the scored frames in which the model says that the sprite is there."""


def positions(
    codes: measures.Codes, unit_names: list[str], ram: np.ndarray, pick: measures.Rows
) -> dict[int, Position]:
    """For each byte, best first, the x or y unit that follows it best on the `pick` rows."""
    best, found = np.zeros(ram.shape[1]), {}
    for unit, name in enumerate(unit_names):
        if name.endswith((" x", " y")):
            present = codes[:, unit_names.index(f"{name[:-2]} size")] > 0
            if min(present[pick].mean(), present[~pick].mean()) >= RAREST:
                fit, test = (
                    abs(measures.pearson(codes[rows][:, [unit]], ram[rows]))[0]
                    for rows in (present & pick, present & ~pick)
                )
                for byte in np.flatnonzero(fit > best).tolist():
                    found[byte] = Position(name, float(test[byte]), float(present[~pick].mean()))
                best = np.maximum(best, fit)
    return dict(sorted(found.items(), key=lambda item: -item[1].r))
