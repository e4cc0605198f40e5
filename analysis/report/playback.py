"""An unseen episode for the report: its pictures, the units' traces, and the gates that opened."""

from typing import Any

import numpy as np

from analysis.measures import Variables, angles
from analysis.report.encoding import rounded, uris
from analysis.study import Study
from analysis.sweeps import Row

PICTURE_BYTES = 5_000_000  # the playback's share of the file
SHORTEST, LONGEST = 200, 4000  # steps. Short episodes run into the next.
GATE_ROWS = 16


def play(study: Study, rows: list[Row]) -> dict[str, Any] | None:
    """The first scored episode. Pictures and traces stop when their bytes are spent."""
    model, episodes = study.model, study.episodes
    pairs = study.scored_pairs[: min(study.budget, LONGEST)]
    if not len(pairs) or model.original is None:
        return None
    episode = episodes.episode[pairs[:, 1]]
    pairs = pairs[: max(SHORTEST, int((episode == episode[0]).sum()))]
    pictures: list[tuple[str, ...]] = []
    gates, codes, used = [], [], 0
    for previous, current in episodes.pair_batches(pairs):
        mixed, opened, code = model.through_gate(previous, current)
        gates.append(opened)
        codes.append(code[:, [row.unit for row in rows]])
        if used < PICTURE_BYTES:
            shown = [current, model.decode(mixed)] if model.decodes else [current]
            for step in zip(*(uris(p, PICTURE_BYTES / SHORTEST / 2) for p in shown), strict=True):
                if (used := used + sum(map(len, step))) < PICTURE_BYTES:
                    pictures.append(step)
    opened, frames = np.concatenate(gates), pairs[:, 1]
    traces = zip(rows, np.concatenate(codes)[: len(pictures)].T, strict=True)
    return {
        "episode": episode[: len(pairs)].tolist(),
        "frame": _frame_numbers(study, frames).tolist(),
        "pictures": pictures,
        "opened": [np.flatnonzero(step).tolist() for step in opened[: len(pictures)]],
        "traces": [_trace(study, row, code, frames[: len(code)]) for row, code in traces],
        "gates": _gates(study, rows, opened, pairs) if model.gated else [],
    }


def _frame_numbers(study: Study, frames: np.ndarray) -> np.ndarray:
    """In the original clip where that is known, and otherwise from the episode's start."""
    origins, episode = study.episodes.origins(), study.episodes.episode
    if "frame" in origins and origins["frame"].notna().all():
        return origins["frame"].to_numpy()[frames]
    ids, firsts = np.unique(episode, return_index=True)
    return frames - firsts[ids.searchsorted(episode[frames])]


def _trace(study: Study, row: Row, code: np.ndarray, frames: np.ndarray) -> dict[str, Any]:
    trace = {"unit": row.unit, "factor": row.factor, "code": rounded(code)}
    if row.factor is None:
        return trace
    column = study.names.index(row.factor)
    truth = study.episodes.factors[frames, column]
    present, rising = np.isfinite(truth), study.factor_scores["pearson"].iloc[row.unit, column] >= 0
    code = code if study.episodes.sparse[column] else np.where(present, code, np.nan)
    unit, period = study.units.take([row.unit]), study.targets.periods[column]
    if period and present.any() and not study.episodes.sparse[column]:
        # Turned onto the factor, the unit wraps round where the factor does.
        seen = Variables.of(code[present, None], {0: unit.periods[0]})
        points = angles.aligned(seen, Variables.of(truth[present, None], {0: period}))
        (code[present], truth[present]), rising = np.angle(points), True
    return trace | {"code": rounded(code), "truth": rounded(truth), "rising": bool(rising)}


def _gates(study: Study, rows: list[Row], opened: np.ndarray, pairs: np.ndarray) -> list[dict]:
    """For the factors' units and the busiest: when it opened, and when its factor changed."""
    factors = {row.unit: row.factor for row in rows if row.factor}
    counts, changes = opened.sum(0), study.episodes.changes(pairs)
    busiest = [unit for unit in np.argsort(-counts, kind="stable").tolist() if counts[unit]]
    strips = []
    for unit in [*dict.fromkeys([*factors, *busiest])][:GATE_ROWS]:
        factor = factors.get(unit)
        changed = np.flatnonzero(changes[:, study.names.index(factor)]).tolist() if factor else []
        steps = np.flatnonzero(opened[:, unit]).tolist()
        strips.append({"unit": unit, "factor": factor, "opened": steps, "changed": changed})
    return strips
