"""The report's page: a study's numbers and the decoder's pictures, poured into the template."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from analysis import measures, sweeps, tables
from analysis.findings import Findings, examine
from analysis.study import Study
from learner.threads import thread_map

# The pictures' shares of the file, which has to stay under 15 MB whatever the model draws.
FIGURE_BYTES, SLIDER_BYTES, PLAYBACK_BYTES = 800_000, 4_500_000, 5_000_000
SLIDER_PICTURES = 2000  # Past this many, each slider gets fewer steps.
SHORTEST_PLAYBACK = 200
DOTS, VALUES = 600, 120_000  # the scatter plots' most frames, and most codes in all
CURVE_POINTS = 300
GLOW = np.array([255, 190, 40])


def render(study: Study, control: Study | None = None) -> str:
    """The whole report as HTML that needs nothing beside it."""
    findings, run = examine(study), study.model.run
    rows = sweeps.best_rows(study, findings)
    live = measures.varies(study.codes)
    units = [u for u in dict.fromkeys([r.unit for r in rows] + sweeps.busiest(study)) if live[u]]
    steps = sweeps.columns(study, rows)
    share = FIGURE_BYTES / len(rows) / steps
    attrs = study.episodes.attrs
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("report.html").render(
        title=study.name,
        source=attrs.get("game") or attrs["source"],
        findings=findings,
        tables=tables,
        size=study.model.size,
        gated=study.model.gated,
        figure=[(row, _uris(sweeps.row_pictures(study, row, steps), share)) for row in rows],
        settings=run.settings | {"training time": f"{run.seconds:.0f} s"} if run else {},
        source_settings={k: v for k, v in attrs.items() if k not in ("digest", "frames_bytes")},
        data={
            "names": study.model.unit_names,
            "sliders": list(_sliders(study, findings, units)),
            "codes": _rounded(study.codes[_dots(study)][:, units].T),
            "targets": dict(_targets(study, units)),
            "playback": _playback(study, rows),
            "curves": [
                [name, *_rounded(np.array(curve)[:, :: len(curve[0]) // CURVE_POINTS + 1])]
                for name, curve in (run.curves() if run else {}).items()
            ],
        },
    )


def _sliders(study: Study, findings: Findings, units: list[int]) -> Iterator[dict[str, Any]]:
    frame = sweeps.typical_frame(study)
    for steps in (25, 13, 7, 4):
        levels = [sweeps.distinct_levels(study, unit, steps) for unit in units]
        if sum(map(len, levels)) <= SLIDER_PICTURES:
            break
    share = SLIDER_BYTES / max(sum(len(values) + 1 for values in levels), 1)
    for unit, values in zip(units, levels, strict=True):
        own = study.codes[frame, unit]
        start = int(abs(values - own).argmin())
        values[start] = own  # so that every slider starts on the plain reconstruction
        pictures, reach = sweeps.sweep(study, frame, unit, values), sweeps.influence(study, unit)
        glow = np.sqrt(reach)[..., None]
        region = (0.35 * pictures[start] * (1 - glow) + GLOW * glow).astype(np.uint8)
        yield {
            "unit": unit,
            "factors": [
                name for name, f in findings.factors.items() if f.has_unit and f.unit.index == unit
            ],
            "opens": study.gates.rates[unit] if study.model.gated else None,
            "values": _rounded(values),
            "start": start,
            "pictures": _uris(pictures, share),
            "region": _uris(region[None], share)[0],
        }


def _dots(study: Study) -> np.ndarray:
    scored = np.flatnonzero(study.score)
    return scored[:: len(scored) // min(DOTS, VALUES // study.model.units) + 1]


def _targets(study: Study, units: list[int]) -> Iterator[tuple[str, dict[str, Any]]]:
    """For the heat map and the scatter plot: scores in hundredths, as (targets, units)."""
    ram = np.flatnonzero(measures.varies(study.ram))
    for kind, names, columns, values, scores in [
        ("Factors", study.names, slice(None), study.factors, study.factor_scores),
        ("RAM bytes", [f"byte {byte}" for byte in ram], ram, study.ram, study.ram_scores),
    ]:
        if names and units:
            hundredths = {
                name: (100 * table.fillna(0).to_numpy()[units].T[columns])
                .round()
                .astype(int)
                .tolist()
                for name, table in scores.items()
            }
            dots = _rounded(values[_dots(study)].T[columns])
            yield kind, {"names": names, "scores": hundredths, "values": dots}


def _playback(study: Study, rows: list[sweeps.Row]) -> dict[str, Any] | None:
    """The first scored episode, as far as its pictures fit. Short episodes run into the next."""
    pairs = study.scored_pairs[: study.budget]
    if not len(pairs):
        return None
    episode = study.episodes.episode[pairs[:, 1]]
    pairs = pairs[: max(SHORTEST_PLAYBACK, int((episode == episode[0]).sum()))]
    steps, codes, used = [], [], 0
    for real, predicted, opened, code in _play(study, pairs):
        if (used := used + len(real) + len(predicted)) > PLAYBACK_BYTES:
            break
        steps.append([real, predicted, np.flatnonzero(opened).tolist()])
        codes.append(code)
    frames, traces = pairs[: len(steps), 1], np.transpose(codes)
    return {
        "episode": episode[: len(steps)].tolist(),
        "steps": steps,
        "traces": [_trace(study, row, traces[row.unit], frames) for row in rows],
    }


def _play(study: Study, pairs: np.ndarray) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    share = PLAYBACK_BYTES / SHORTEST_PLAYBACK / 2
    for previous, current in study.episodes.pair_batches(pairs):
        mixed, opened, codes = study.model.through_gate(previous, current)
        predicted = study.model.decode(mixed)
        yield from zip(_uris(current, share), _uris(predicted, share), opened, codes, strict=True)


def _trace(study: Study, row: sweeps.Row, code: np.ndarray, frames: np.ndarray) -> dict[str, Any]:
    trace = {"unit": row.unit, "factor": row.factor, "code": _rounded(code)}
    if row.factor is None:
        return trace
    rising = study.factor_scores["pearson"][row.factor].iloc[row.unit] >= 0
    truth = study.episodes.factors[frames, study.names.index(row.factor)]
    return trace | {"truth": _rounded(truth), "rising": bool(rising)}


def _rounded(values: np.ndarray) -> list:
    """Nested lists of short numbers, with None for what is absent."""
    if values.ndim > 1:
        return [_rounded(row) for row in values]
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in values.tolist()]


def _uris(pictures: np.ndarray, limit: float) -> list[str]:
    return thread_map(lambda picture: _uri(Image.fromarray(picture), limit), list(pictures))


def _uri(picture: Image.Image, limit: float) -> str:
    """The picture as a data URI: lossless if that fits in `limit` bytes, or else what does."""
    for shrink, quality in [(1, 0), (1, 85), (1, 50), *((2**n, 50) for n in range(1, 8))]:
        file = io.BytesIO()
        picture.reduce(shrink).save(file, "webp", lossless=not quality, quality=quality, method=1)
        uri = "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()
        if len(uri) <= limit:
            break
    return uri
