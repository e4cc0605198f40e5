"""Runs scored alike and grouped over seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from analysis import measures, metrics
from analysis.study import Study
from analysis.tables import Table, number
from collect.errors import require

OURS = {"1 - r²": "unexplained", "MCC": "mcc", "MIG": "mig", "SAP": "sap", "DCI": "disentanglement"}
PUBLISHED = {
    "MCC": "published_mcc",
    "MIG": "published_mig",
    "DCI": "published_disentanglement",
    "completeness": "published_completeness",
    "informativeness": "published_informativeness",
}
PLOTTED = {
    "unexplained": "Unexplained variance (lower is better)",
    "mig": "MIG",
    "mcc": "MCC",
}


@dataclass
class Result:
    run: str
    """The run's folder, or the name of another model."""
    settings: dict[str, Any]
    scores: dict[str, float]
    """`unexplained` is the mean of 1 - r squared over units matched one to one to the factors."""
    r: dict[str, float]
    data: str = ""
    """Identifies the shards that a run was trained on."""


Groups = dict[str, list[Result]]


def score(study: Study, factors: Sequence[str] = (), published: bool = False) -> Result:
    """A model's scores on these factors; by default on all that vary."""
    run, varying = study.model.run, measures.varies(study.targets.values)
    known = [name for name, live in zip(study.names, varying, strict=True) if live]
    require(
        known, f"the shards of {study.name} have no factor that varies; give labelled --shards."
    )
    for name in factors:
        require(name in known, f"--factors names {name}; choose among {', '.join(known)}.")
    names = list(dict.fromkeys(factors)) or known
    columns = [study.names.index(name) for name in names]
    problem = study.units, study.targets.take(columns), study.picks[:, columns]
    r = metrics.matched(*problem)
    scores = {"unexplained": float(np.mean(1 - r**2)), **metrics.summary(*problem)}
    if published:
        scores |= {f"published_{k}": v for k, v in metrics.published_summary(*problem).items()}
    if run:
        scores["seconds"] = run.seconds
    return Result(
        run=str(run.path) if run else study.name,
        settings=run.settings if run else {"preset": study.name},
        scores=scores,
        r=dict(zip(names, r.tolist(), strict=True)),
        data=sha256(repr(sorted(run.digests.values())).encode()).hexdigest()[:6] if run else "",
    )


def group(results: Sequence[Result]) -> Groups:
    """Runs that differ only in the seed, named by their preset and what else differs."""
    require(results, "there is nothing to compare; give at least one model.")
    groups = defaultdict(list)
    for result in results:
        require(
            result.r.keys() == results[0].r.keys(),
            f"{result.run} and {results[0].run} have different factors; "
            "compare runs on one source, or choose common --factors.",
        )
        preset = result.settings["preset"]
        peers = [_traits(other) for other in results if other.settings["preset"] == preset]
        apart = [
            f"{name}={value}"
            for name, value in _traits(result).items()
            if name != "seed" and any(peer.get(name) != value for peer in peers)
        ]
        groups[" ".join([preset, *apart])].append(result)
    return dict(sorted(groups.items(), key=lambda item: np.mean(_values(item[1], "unexplained"))))


def tabulate(groups: Groups) -> list[Table]:
    """Means, each with its standard deviation over seeds."""
    first = next(iter(groups.values()))[0]
    overall, matched, published = [], [], []
    for name, results in groups.items():
        seeds = ", ".join(str(result.settings.get("seed", "-")) for result in results)
        seconds = _values(results, "seconds")
        trained = number(float(np.mean(seconds)) if seconds else None, 0)
        overall.append(
            [name, seeds, *(_spread(_values(results, k)) for k in OURS.values()), trained]
        )
        matched.append([name, *(_spread([result.r[f] for result in results]) for f in first.r)])
        if "published_mcc" in first.scores:
            published.append([name, *(_spread(_values(results, k)) for k in PUBLISHED.values())])
    tables = [
        Table("Mean ± deviation over seeds", ["model", "seeds", *OURS, "trained, s"], overall),
        Table("|r| of units matched one to one", ["model", *first.r], matched),
        Table("The metrics in their published forms", ["model", *PUBLISHED], published),
    ]
    return [table for table in tables if table.rows]


def plot(groups: Groups) -> Figure:
    """A bar for each group's mean and a dot for each seed."""
    figure = Figure((12, 1.1 + 0.42 * len(groups)), dpi=120, layout="constrained")
    axes = figure.subplots(1, len(PLOTTED), sharey=True)
    for ax, (key, title) in zip(axes, PLOTTED.items(), strict=True):
        for row, results in enumerate(groups.values()):
            values = _values(results, key)
            ax.barh(row, np.mean(values), height=0.65, color="#9dbcea")
            ax.plot(values, [row] * len(values), ".", color="#1c2026", clip_on=False)
        ax.set_title(title, fontsize=11)
        ax.set_xlim(left=0)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_yticks(range(len(groups)), list(groups), parse_math=False)
    axes[0].invert_yaxis()
    return figure


def _traits(result: Result) -> dict[str, Any]:
    return result.settings | {"data": result.data}


def _values(results: list[Result], key: str) -> list[float]:
    return [result.scores[key] for result in results if key in result.scores]


def _spread(values: list[float]) -> str:
    mean = number(float(np.mean(values)))
    return f"{mean} ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else mean
