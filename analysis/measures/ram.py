"""Units against the bytes of a game's RAM, where nothing says what a byte means."""

from dataclasses import dataclass

import numpy as np

from analysis.measures.correlations import correlation, merit
from analysis.measures.variables import Rows, Variables

RAREST = 0.25  # share of frames; a thing that is present in fewer finds a byte by chance
FADED = 0.25  # Below this share of its full size a thing is absent: a soft unit never reaches 0.


@dataclass
class ByteMatch:
    """A unit and a byte, picked on one half of the episodes, with their |r| on the other."""

    index: int
    name: str
    byte: int
    r: float
    present: float
    """The share of the scored frames that were used."""


@dataclass
class Matches:
    """Both lists have the best match first."""

    by_byte: dict[int, ByteMatch]
    by_unit: dict[str, ByteMatch]


def match_all(codes: Variables, names: list[str], ram: Variables, pick: Rows) -> Matches:
    """Each byte's best unit and each unit's best byte, over all frames."""
    fit, test = (abs(correlation(codes[rows], ram[rows])) for rows in (pick, ~pick))
    return _matches(names, fit, test, np.ones(len(names)))


def match_present(codes: Variables, names: list[str], ram: Variables, pick: Rows) -> Matches:
    """The same for units `NAME x` and `NAME y`, over the frames in which `NAME size` is not 0.

    RAM keeps a position for a player that is dying or hidden, while the units rest. Over all
    frames, a unit that is exact whenever there is something to see can so score like a poor one.
    """
    fit, test = np.zeros((2, codes.width, ram.width))
    shares = np.zeros(codes.width)
    for unit, name in enumerate(names):
        if name.endswith((" x", " y")) and (size := f"{name[:-2]} size") in names:
            sizes = codes.values[:, names.index(size)]
            present = sizes > FADED * np.quantile(sizes, 1 - RAREST / 2).clip(min=0)
            shares[unit] = present[~pick].mean()
            if min(present[pick].mean(), shares[unit]) >= RAREST:
                fit[unit], test[unit] = (
                    abs(correlation(codes.take([unit])[rows], ram[rows]))[0]
                    for rows in (present & pick, present & ~pick)
                )
    return _matches(names, fit, test, shares)


def _matches(names: list[str], fit: np.ndarray, test: np.ndarray, shares: np.ndarray) -> Matches:
    if not fit.size:
        return Matches({}, {})

    def ranked(pairs: list[tuple[int, int]]) -> list[ByteMatch]:
        found = [ByteMatch(u, names[u], b, float(test[u, b]), float(shares[u])) for u, b in pairs]
        return sorted((m for m in found if m.r and fit[m.index, m.byte]), key=lambda m: -m.r)

    merits = merit(fit, test)
    by_byte = ranked([(unit, byte) for byte, unit in enumerate(merits.argmax(0).tolist())])
    by_unit = ranked(list(enumerate(merits.argmax(1).tolist())))
    return Matches({m.byte: m for m in by_byte}, {m.name: m for m in by_unit})
