"""What a unit does to the picture: encode a frame, vary that one unit, and decode."""

from dataclasses import dataclass

import numpy as np

from analysis import measures
from analysis.findings import Finding, Findings, Verdict
from analysis.measures import pixels
from analysis.measures.pixels import Pictures
from analysis.measures.variables import TURN
from analysis.study import Study

SCENES = 3  # frames on which a unit's influence is measured
ROWS, MOST_ROWS = 4, 12  # Figure 2 is filled up to the first, and cut at the second.
OUTLIERS = 0.005  # A sweep leaves out this share of a unit's values at either end.


@dataclass
class Row:
    """A unit worth showing, with the factor that it follows, if any."""

    unit: int
    name: str
    factor: str | None = None


def typical_frame(study: Study) -> int:
    """A scored frame with middling factors, and with as many of them legible as can be."""
    legible = np.zeros(len(study.codes))
    for judge in study.swap_test.judges.values():
        legible[judge.right] += judge.reliable
    middling = measures.standardise(study.factors if study.names else study.codes)
    absent = np.isnan(study.factors).sum(1)
    return int(np.lexsort(((middling**2).sum(1), study.pick, absent, -legible))[0])


def unit_values(study: Study, unit: int) -> np.ndarray:
    """A unit in each sampled frame. An angle is unrolled, so that a sweep along it never jumps."""
    return study.units.take([unit]).unrolled()[:, 0]


def levels(values: np.ndarray, steps: int, angle: bool = False) -> np.ndarray:
    """Evenly spaced over `values`, each moved to the nearest that occurs: a digit stays a digit."""
    low, high = np.quantile(values, [OUTLIERS, 1 - OUTLIERS])
    if high - low < np.ptp(values) / 4:  # the outliers are all that this unit does
        low, high = values.min(), values.max()
    if angle:  # A whole turn would end on the picture that it began with.
        high = min(high, low + TURN * (steps - 1) / steps)
    even = np.linspace(low, high, steps)
    return values[abs(values - even[:, None]).argmin(1)]


def distinct_levels(study: Study, unit: int, steps: int) -> np.ndarray:
    """`levels` without near repeats: a brick's unit has two, and a paddle's has all `steps`."""
    found = levels(unit_values(study, unit), steps, unit in study.model.angles)
    return found[np.diff(found, prepend=-np.inf) > np.ptp(found) / (3 * steps)]


def sweep(study: Study, frame: int, unit: int, values: np.ndarray) -> Pictures:
    """The sampled `frame`, decoded with `unit` set to each of `values`."""
    codes = np.tile(study.codes[frame], (len(values), 1))
    codes[:, unit] = values
    return study.model.decode(codes)


def influence(study: Study, unit: int) -> np.ndarray:
    """(H, W), from 0 to 1: each pixel's largest change over the unit's range, in a few scenes."""
    scenes = np.random.default_rng(0).choice(len(study.codes), SCENES)
    values = distinct_levels(study, unit, 16)
    swept = (sweep(study, scene, unit, values) for scene in scenes)
    return np.max([pixels.difference(p.max(0), p.min(0)) for p in swept], axis=0) / 255


def best_rows(study: Study, findings: Findings) -> list[Row]:
    """The units that follow a factor, best verdicts first, and then the busiest of the others."""
    verdicts = list(Verdict)
    ranked = sorted(findings.factors.items(), key=lambda item: verdicts.index(item[1].verdict))
    closest = {f.unit.index: name for name, f in sorted(ranked, key=_closeness) if f.has_unit}
    units = [*dict.fromkeys([f.unit.index for _, f in ranked if f.has_unit] + busiest(study))]
    count = min(max(len(closest), ROWS), MOST_ROWS)
    live = [unit for unit in units[:count] if measures.varies(study.codes[:, unit])]
    return [Row(u, study.model.unit_names[u], closest.get(u)) for u in live or units[:1]]


def _closeness(item: tuple[str, Finding]) -> float:
    return item[1].unit.r


def busiest(study: Study) -> list[int]:
    """Units by how often they open, then by their variance; dead units last."""
    keys = -study.codes.std(0), -study.gates.rates, ~measures.varies(study.codes)
    return np.lexsort(keys).tolist()


def columns(study: Study, rows: list[Row]) -> int:
    """Figure 2's width: seven steps, or down to five where a row would repeat itself."""
    return max(5, min(len(distinct_levels(study, row.unit, 7)) for row in rows))


def row_pictures(study: Study, row: Row, steps: int) -> Pictures:
    """The typical frame, with the unit swept over the values it takes while its object is there."""
    values = unit_values(study, row.unit)
    if row.factor:
        present = np.isfinite(study.factors[:, study.names.index(row.factor)])
        values = values[present] if present.any() else values
    swept = levels(values, steps, row.unit in study.model.angles)
    return sweep(study, typical_frame(study), row.unit, swept)
