"""Which unit tracks what, and whether that is real: a study boiled down to verdicts."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from analysis import measures, metrics
from analysis.inputs import labels, sampling
from analysis.measures import STRONG, Variables, angles
from analysis.measures.gates import Match
from analysis.measures.ram import ByteMatch, match_all, match_present
from analysis.measures.readout import linear_readout
from analysis.study import Study
from analysis.swaps.judges import FEWEST
from analysis.swaps.sprites import SpriteReader
from analysis.swaps.trials import Swap

FOLDED = 0.8  # A unit that predicts a factor, yet correlates less than this, is folded.
COPY = 0.95  # the correlation between two units at which one is a copy of the other
FRAMES_PER_TRIAL = 20
FULLY_TRIED = 12  # More factors share these ones' trials, or a skeleton's keypoints take minutes.


class Verdict(StrEnum):
    CONTROLS = "one unit controls it"
    TRACKS = "a unit only tracks it"
    SPREAD = "spread over several units"
    NOT_FOUND = "not found"
    CONSTANT = "constant in these episodes"
    TOO_FEW = "too few labelled frames"


@dataclass
class Unit:
    index: int
    name: str
    r: float


@dataclass
class Controls:
    untrained: float | None
    untrained_swap: float | None
    pca: float
    other_factors: float


@dataclass
class Reading:
    """How the picture reader fares on real frames."""

    legible: float
    ceiling: float
    reliable: bool


@dataclass
class Finding:
    """One factor. Correlations are absolute; docs/analysis.md explains each field."""

    verdict: Verdict
    unit: Unit
    labelled: tuple[int, int]
    angle: angles.Angle | None
    categorical: bool
    interval: tuple[float, float] | None
    spearman: float
    partial: float | None
    information: float
    predictability: float
    folded: bool
    all_units: float
    runner_up: Unit | None
    copy: Unit | None
    controls: Controls
    reader: Reading | None
    swap: Swap | None
    gate: Match | None

    @property
    def has_unit(self) -> bool:
        return self.verdict in (Verdict.CONTROLS, Verdict.TRACKS)

    @property
    def scored(self) -> bool:
        return self.verdict not in (Verdict.CONSTANT, Verdict.TOO_FEW)


@dataclass
class ObjectFinding:
    """An object with both an x and a y."""

    swap: Swap | None
    absent_frames: int
    not_drawn: float | None
    not_drawn_ceiling: float | None


@dataclass
class GateFinding:
    opens: dict[str, float]
    picks_changed_factor: float | None
    count_matches: float | None


@dataclass
class Findings:
    episodes: int
    frames: int
    units: int
    dead_units: int
    factors: dict[str, Finding]
    objects: dict[str, ObjectFinding]
    gates: GateFinding | None
    prediction_error: float | None
    metrics: dict[str, float]
    ram: dict[int, ByteMatch]
    ram_by_unit: dict[str, ByteMatch]
    ram_while_present: dict[int, ByteMatch]
    ram_while_present_by_unit: dict[str, ByteMatch]
    left_out: list[str]


def examine(study: Study) -> Findings:
    """Everything that `analysis.probe` prints."""
    factors = {name: _factor(study, column) for column, name in enumerate(study.names)}
    units = {c: finding.unit.index for c, finding in enumerate(factors.values()) if finding.scored}
    objects = {
        name: _object(study, {column: factors[study.names[column]].unit.index for column in xy})
        for name, xy in labels.points(study.names).items()
        if study.model.decodes
    }
    against_ram = study.units, study.model.unit_names, study.bytes, study.pick
    always, while_present = match_all(*against_ram), match_present(*against_ram)
    return Findings(
        episodes=len(np.unique(study.episodes.episode)),
        frames=len(study.frames),
        units=study.model.units,
        dead_units=int((~measures.varies(study.codes)).sum()),
        factors=factors,
        objects=objects,
        gates=_gates(study, units) if study.model.gated else None,
        prediction_error=study.gates.prediction_error,
        metrics=metrics.summary(study.units, study.targets, study.picks) if units else {},
        ram=always.by_byte,
        ram_by_unit=always.by_unit,
        ram_while_present=while_present.by_byte,
        ram_while_present_by_unit=while_present.by_unit,
        left_out=study.model.left_out(),
    )


def verdict(alone: float, swap: Swap | None, all_units: float) -> Verdict:
    """From the correlation that the best unit reaches, and that all units reach together."""
    if alone >= STRONG:
        return Verdict.CONTROLS if swap and swap.passed >= STRONG else Verdict.TRACKS
    return Verdict.SPREAD if all_units >= STRONG else Verdict.NOT_FOUND


def _factor(study: Study, column: int) -> Finding:
    target, pick = study.targets.take([column]), study.picks[:, column]
    scores = {name: abs(t.to_numpy()[:, column]) for name, t in study.factor_scores.items()}
    r = scores["pearson"]
    unit, *others = _ranking(study, target, pick, r)
    alone = max(r[unit], np.sqrt(scores["predictability"][unit]))

    rows = ~pick & np.isfinite(target.values[:, 0])
    own = study.units[rows].take([unit])
    likeness = abs(measures.correlation(study.units[rows], own))[:, 0]
    likeness[unit] = 0
    twin = int(likeness.argmax())

    judge, swap = None, None
    if study.model.decodes:
        judge = study.swap_test.judges.get(column)
        swap = study.swap_test.run(study.model, {column: unit}, _trials(study), study.codes)
    all_units = linear_readout(study.units, target, pick)
    picked_on, scored_on = study.labelled[column].tolist()
    shown = all(measures.varies(target.values[half, 0]) for half in (pick, ~pick))
    if min(picked_on, scored_on) < sampling.FEWEST_LABELS:
        outcome = Verdict.TOO_FEW
    else:
        outcome = verdict(alone, swap, all_units) if shown else Verdict.CONSTANT
    partial = scores["partial"][unit]
    return Finding(
        verdict=outcome,
        unit=_unit(study, unit, r[unit]),
        labelled=(picked_on, scored_on),
        angle=angles.describe(own, target[rows]) if shown and target.circular[0] else None,
        categorical=bool(target.categorical[0]),
        interval=measures.interval(own, target[rows], study.group[rows]) if shown else None,
        spearman=float(scores["spearman"][unit]),
        partial=float(partial) if r[unit] and np.isfinite(partial) else None,
        information=float(scores["information"][unit]),
        predictability=float(scores["predictability"][unit]),
        folded=bool(r[unit] < FOLDED and alone >= STRONG),
        all_units=all_units,
        runner_up=_unit(study, others[0], r[others[0]]) if others else None,
        copy=_unit(study, twin, likeness[twin]) if likeness[twin] >= COPY else None,
        controls=_controls(study, column),
        reader=Reading(judge.legible, judge.ceiling, judge.reliable) if judge else None,
        swap=swap,
        gate=study.gates.match(unit, column) if study.model.gated and shown else None,
    )


def _controls(study: Study, column: int) -> Controls:
    target, pick = study.targets.take([column]), study.picks[:, column]
    few = target[study.control], pick[study.control]
    untrained, swap = None, None
    if study.untrained and study.untrained_codes:
        (unit,), (r,) = measures.best_units(study.untrained_codes, *few)
        untrained = float(r)
        if study.untrained.decodes and study.model.decodes:
            swap = study.swap_test.run(study.untrained, {column: unit}, 2 * FEWEST)
    others = study.targets.take(np.arange(len(study.names)) != column)
    return Controls(
        untrained=untrained,
        untrained_swap=swap.passed if swap else None,
        pca=float(measures.best_units(study.components, *few)[1][0]),
        other_factors=linear_readout(others, target, pick),
    )


def _ranking(study: Study, target: Variables, pick: measures.Rows, scored: np.ndarray) -> list[int]:
    """Units by their merit. If none is strong, a folded unit that is goes first."""
    codes, target = study.units[pick], target[pick]
    r = abs(measures.correlation(codes, target))[:, 0]
    merit = measures.merit(r, scored)
    if r.max() < STRONG:
        half = sampling.alternate(study.group[pick])
        curved = np.sqrt(measures.predictability(codes, target, half))[:, 0]
        merit = np.where(curved >= STRONG, curved, r)
    return np.argsort(-merit, kind="stable").tolist()


def _object(study: Study, units: dict[int, int]) -> ObjectFinding:
    test, column = study.swap_test, next(iter(units))
    absent = np.isnan(study.factors[:, column]) & ~study.picks[:, column]
    absent = np.flatnonzero(absent)[: _trials(study)]
    judge, empty = test.judges.get(column), []
    if len(absent) and judge and judge.reliable and isinstance(judge.reader, SpriteReader):
        for pictures in study.model.decode(study.codes[absent]), study.frames[absent]:
            counts = np.array([len(judge.reader.blobs(picture)) for picture in pictures])
            empty.append(float(np.mean(counts < judge.reader.count)))
    swap = test.run(study.model, units, _trials(study), study.codes)
    # If most real frames without a label show the object, it was only left unlabelled there.
    drawn, ceiling = empty if empty and empty[1] >= 0.5 else (None, None)
    return ObjectFinding(swap, len(absent), drawn, ceiling)


def _gates(study: Study, units: dict[int, int]) -> GateFinding:
    gates, names = study.gates, study.model.unit_names
    opens = {names[u]: float(gates.rates[u]) for u in np.argsort(-gates.rates, kind="stable")}
    return GateFinding(opens, gates.picks(units), gates.counts())


def _trials(study: Study) -> int:
    share = min(1, FULLY_TRIED / len(study.names))
    return max(int(share * study.budget / FRAMES_PER_TRIAL), 2 * FEWEST)


def _unit(study: Study, index: int, r: float) -> Unit:
    return Unit(int(index), study.model.unit_names[index], float(r))
