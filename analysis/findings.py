"""Which unit tracks what, and whether that is real: a study boiled down to verdicts."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from sklearn.linear_model import RidgeCV

from analysis import measures, metrics
from analysis.measures.gates import Match
from analysis.measures.presence import Position, positions
from analysis.study import Study
from analysis.swaps.sprites import SpriteReader
from analysis.swaps.trials import FEWEST, Swap

STRONG = 0.9  # the correlation, and the share of swaps, that a positive verdict needs
FOLDED = 0.8  # A unit that predicts a factor, yet correlates less than this, is folded.
COPY = 0.95  # the correlation between two units at which one is a copy of the other
FRAMES_PER_TRIAL = 20


class Verdict(StrEnum):
    CONTROLS = "one unit controls it"
    TRACKS = "a unit only tracks it"
    SPREAD = "spread over several units"
    NOT_FOUND = "not found"
    CONSTANT = "constant in these episodes"


@dataclass
class Unit:
    index: int
    name: str
    r: float


@dataclass
class Controls:
    untrained: float
    untrained_swap: float | None
    pca: float
    other_factors: float


@dataclass
class Reading:
    """How the picture reader fares on real frames."""

    legible: float
    ceiling: float


@dataclass
class Finding:
    """One factor. Correlations are absolute; docs/analysis.md explains each field."""

    verdict: Verdict
    unit: Unit
    interval: tuple[float, float] | None
    spearman: float
    partial: float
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
    ram: dict[int, Unit]
    ram_while_present: dict[int, Position]


def examine(study: Study) -> Findings:
    """Everything that `analysis.probe` prints."""
    factors = {name: _factor(study, column) for column, name in enumerate(study.names)}
    units = {column: finding.unit.index for column, finding in enumerate(factors.values())}
    objects = study.swap_test.objects
    ram_units, ram_r = measures.best_units(study.codes, study.ram, study.pick)
    return Findings(
        episodes=len(np.unique(study.episodes.episode)),
        frames=len(study.frames),
        units=study.model.units,
        dead_units=int((~measures.varies(study.codes)).sum()),
        factors=factors,
        objects={name: _object(study, {c: units[c] for c in xy}) for name, xy in objects.items()},
        gates=_gates(study, units) if study.model.heads else None,
        prediction_error=study.gates.prediction_error,
        metrics=metrics.summary(study.codes, study.factors, study.pick) if factors else {},
        ram={int(b): _unit(study, ram_units[b], ram_r[b]) for b in np.argsort(-ram_r) if ram_r[b]},
        ram_while_present=positions(study.codes, study.model.unit_names, study.ram, study.pick),
    )


def verdict(alone: float, swap: Swap | None, other_factors: float, all_units: float) -> Verdict:
    """From the correlation that the best unit, the other factors and all units each reach."""
    if alone >= STRONG and swap and swap.passed >= STRONG:
        return Verdict.CONTROLS
    if alone >= STRONG and alone >= other_factors:
        return Verdict.TRACKS
    return Verdict.SPREAD if all_units >= STRONG else Verdict.NOT_FOUND


def _factor(study: Study, column: int) -> Finding:
    codes, target = study.codes, study.factors[:, [column]]
    scores = {name: abs(t.to_numpy()[:, column]) for name, t in study.factor_scores.items()}
    r = scores["pearson"]
    unit, *others = _ranking(study, target)
    alone = max(r[unit], np.sqrt(scores["predictability"][unit]))

    present = study.score & np.isfinite(target[:, 0])
    likeness = abs(measures.pearson(codes[present], codes[present][:, [unit]]))[:, 0]
    likeness[unit] = 0
    twin = int(likeness.argmax())

    swap = study.swap_test.run(study.model, {column: unit}, _trials(study))
    judge, controls = study.swap_test.judges.get(column), _controls(study, column)
    all_units = _regression(study, codes, target)
    testable = all(measures.varies(target[rows, 0]) for rows in (study.pick, study.score))
    outcome = verdict(alone, swap, controls.other_factors, all_units)
    return Finding(
        verdict=outcome if testable else Verdict.CONSTANT,
        unit=_unit(study, unit, r[unit]),
        interval=measures.interval(codes[present, unit], target[present, 0], study.group[present]),
        spearman=float(scores["spearman"][unit]),
        partial=float(scores["partial"][unit]),
        information=float(scores["information"][unit]),
        predictability=float(scores["predictability"][unit]),
        folded=bool(r[unit] < FOLDED and alone >= STRONG),
        all_units=all_units,
        runner_up=_unit(study, others[0], r[others[0]]) if others else None,
        copy=_unit(study, twin, likeness[twin]) if likeness[twin] >= COPY else None,
        controls=controls,
        reader=Reading(judge.legible, judge.ceiling) if judge else None,
        swap=swap,
        gate=study.gates.match(unit, column) if study.model.heads else None,
    )


def _controls(study: Study, column: int) -> Controls:
    target, pick = study.factors[:, [column]], study.pick[study.control]
    (unit,), (r,) = measures.best_units(study.untrained_codes, target[study.control], pick)
    swap = study.swap_test.run(study.untrained, {column: unit}, 2 * FEWEST)
    return Controls(
        untrained=float(r),
        untrained_swap=swap.passed if swap else None,
        pca=float(measures.best_units(study.components, target[study.control], pick)[1][0]),
        other_factors=_regression(study, np.delete(study.factors, column, axis=1), target),
    )


def _ranking(study: Study, target: np.ndarray) -> list[int]:
    """Units by |r| on `pick`. If none is strong, a folded unit that is goes first."""
    codes, target, group = study.codes[study.pick], target[study.pick], study.group[study.pick]
    r = abs(measures.pearson(codes, target))[:, 0]
    if r.max() < STRONG:
        curved = np.sqrt(measures.predictability(codes, target, group % 4 == 0))[:, 0]
        r = np.where(curved >= STRONG, curved, r)
    return np.argsort(-r, kind="stable").tolist()


def _regression(study: Study, inputs: np.ndarray, target: np.ndarray) -> float:
    """The correlation on `score` of a linear read-out of `inputs` fitted on `pick`."""
    inputs, fit = measures.standardise(inputs), study.pick & np.isfinite(target[:, 0])
    if not (inputs.any() and measures.varies(target[fit, 0])):
        return 0.0
    ridge = RidgeCV(alphas=(1, 10, 100, 1000)).fit(inputs[fit], target[fit, 0])
    guess = ridge.predict(inputs[study.score])[:, None]
    return max(float(measures.pearson(guess, target[study.score])[0, 0]), 0.0)


def _object(study: Study, units: dict[int, int]) -> ObjectFinding:
    test, column = study.swap_test, next(iter(units))
    absent = np.flatnonzero(np.isnan(study.factors[:, column]) & study.score)[: _trials(study)]
    judge, empty = test.judges.get(column), []
    if len(absent) and judge and judge.reliable and isinstance(judge.reader, SpriteReader):
        for pictures in study.model.decode(study.codes[absent]), study.frames[absent]:
            empty.append(float(np.mean([not len(judge.reader.blobs(p)) for p in pictures])))
    swap = test.run(study.model, units, _trials(study))
    return ObjectFinding(swap, len(absent), *(empty or (None, None)))


def _gates(study: Study, units: dict[int, int]) -> GateFinding:
    gates, names = study.gates, study.model.unit_names
    opens = {names[u]: float(gates.rates[u]) for u in np.argsort(-gates.rates, kind="stable")}
    return GateFinding(opens, gates.picks(units), gates.counts())


def _trials(study: Study) -> int:
    return max(study.budget // FRAMES_PER_TRIAL, 2 * FEWEST)


def _unit(study: Study, index: int, r: float) -> Unit:
    return Unit(int(index), study.model.unit_names[index], float(r))
