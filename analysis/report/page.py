"""The report's page: a study's numbers and the decoder's pictures, poured into the template."""

from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np

from analysis import measures, sweeps, tables
from analysis.findings import Findings, examine
from analysis.inputs import sampling
from analysis.report import playback
from analysis.report.encoding import rounded, uris
from analysis.study import Study
from collect.errors import require

# The pictures' shares of the file, which has to stay under 15 MB whatever the model draws.
FIGURE_BYTES, SLIDER_BYTES = 800_000, 4_500_000
SLIDER_PICTURES = 2000  # Past this many, each slider gets fewer steps.
MOST_UNITS = 256  # that get a slider and a column of the heat map
DOTS, VALUES = 600, 120_000  # the scatter plots' most frames, and most codes in all
CURVE_POINTS = 300
GLOW = np.array([255, 190, 40])


def render(study: Study, control: Study | None = None) -> str:
    """The whole report as HTML that needs nothing beside it."""
    beside = _control(study, control) if control else None
    findings, model, run = examine(study), study.model, study.model.run
    rows = sweeps.best_rows(study, findings)
    units, attrs = _units(study, findings, rows), study.episodes.attrs
    dots = sampling.sample(study.factors, min(DOTS, VALUES // max(len(units), 1)))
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
        model=model,
        figure=_figure(study, rows),
        control=beside,
        settings=run.settings | {"training time": f"{run.seconds:.0f} s"} if run else {},
        source_settings={k: v for k, v in attrs.items() if k not in ("digest", "frames_bytes")},
        data={
            "names": model.unit_names,
            "units": units,
            "sliders": list(_sliders(study, findings, units)) if model.decodes else [],
            "codes": rounded(study.codes[dots][:, units].T),
            "targets": dict(_targets(study, units, dots)),
            "playback": playback.play(study, rows),
            "curves": [
                [name, *rounded(np.array(curve)[:, :: len(curve[0]) // CURVE_POINTS + 1])]
                for name, curve in (run.curves() if run else {}).items()
            ],
        },
    )


def _units(study: Study, findings: Findings, rows: list[sweeps.Row]) -> list[int]:
    """The live units that are shown: Figure 2's, then the busiest, and any that leads a target."""
    leaders = {f.unit.index for f in findings.factors.values()}
    leaders |= {match.index for match in findings.ram.values()} | {row.unit for row in rows}
    live = measures.varies(study.codes)
    order = [u for u in dict.fromkeys([r.unit for r in rows] + sweeps.busiest(study)) if live[u]]
    kept = set(sorted(order, key=lambda unit: unit not in leaders)[:MOST_UNITS])
    return [unit for unit in order if unit in kept]


def _figure(study: Study, rows: list[sweeps.Row]) -> list[tuple[sweeps.Row, list[str]]]:
    if not study.model.decodes:
        return []
    steps = sweeps.columns(study, rows)
    share = FIGURE_BYTES / len(rows) / steps
    return [(row, uris(sweeps.row_pictures(study, row, steps), share)) for row in rows]


def _control(study: Study, control: Study) -> dict[str, Any]:
    """The control's findings and Figure 2, and the settings in which it differs."""
    require(
        set(control.names) == set(study.names) and control.model.size == study.model.size,
        f"{control.name} and {study.name} have different factors or frames; "
        "give a control of the same source.",
    )
    findings = examine(control)
    own, other = (s.model.run.settings if s.model.run else {} for s in (study, control))
    return {
        "name": control.name,
        "findings": findings,
        "figure": _figure(control, sweeps.best_rows(control, findings)),
        "differs": [
            f"{name} {other[name]} in place of {value}"
            for name, value in own.items()
            if other.get(name, value) != value
        ],
    }


def _sliders(study: Study, findings: Findings, units: list[int]) -> Iterator[dict[str, Any]]:
    frame = sweeps.typical_frame(study)
    for steps in (25, 13, 7, 4):
        levels = [sweeps.distinct_levels(study, unit, steps) for unit in units]
        if sum(map(len, levels)) <= SLIDER_PICTURES:
            break
    share = SLIDER_BYTES / max(sum(len(values) + 1 for values in levels), 1)
    for unit, values in zip(units, levels, strict=True):
        own = sweeps.unit_values(study, unit)[frame]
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
            "values": rounded(values),
            "start": start,
            "pictures": uris(pictures, share),
            "region": uris(region[None], share)[0],
        }


def _targets(
    study: Study, units: list[int], dots: np.ndarray
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For the heat map and the scatter plot: scores in hundredths, as (targets, units)."""
    bytes_ = [f"byte {byte}" for byte in range(study.ram.shape[1])]
    for kind, names, targets, values, scores in [
        ("Factors", study.names, study.targets, study.factors, study.factor_scores),
        ("RAM bytes", bytes_, study.bytes, study.ram, study.ram_scores),
    ]:
        columns = np.flatnonzero(measures.varies(targets.values)).tolist()
        if columns and units:
            hundredths = {
                name: [
                    [None if np.isnan(score) else round(100 * score) for score in row]
                    for row in table.to_numpy()[units].T[columns].tolist()
                ]
                for name, table in scores.items()
            }
            shown = rounded(values[dots].T[columns])
            yield (
                kind,
                {"names": [names[c] for c in columns], "scores": hundredths, "values": shown},
            )
