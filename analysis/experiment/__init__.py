"""Every combination of some settings and seeds, trained and put side by side."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.experiment.options import SWEPT, Experiment
from collect.errors import require

if TYPE_CHECKING:
    import pandas as pd

PATHS = ["shards", "out", "score_on", "plot"]


def sweep(shards: Path | str, *, workers: int | None = 1, **options: Any) -> pd.DataFrame:
    """Do as `python -m analysis.experiment` does, and return a row for each run.

    `options` are the command's. Each of learner.train's takes a value or a list of them, as in
    `seed=range(3), gate=["change", "open"], steps=2000`. The rows are indexed by their group, with
    the best group first. A run that failed has an `error` and no scores.

    With more `workers` than one, or `None` for as many as fit, each imports the calling script.
    """
    import numpy as np
    import pandas as pd

    from analysis.experiment.running import conduct

    options |= {"shards": shards, "workers": workers}
    for name, value in options.items():
        if name in [*SWEPT, "factors"]:
            values = np.ravel(np.array(value, object))
            require(len(values) or name == "factors", f"{name} has no values; give at least one.")
            options[name] = tuple(v.item() if isinstance(v, np.generic) else v for v in values)
        elif name in PATHS and value is not None:
            options[name] = Path(value)
    groups, failed = conduct(Experiment(**options))
    rows = [
        {"model": name, "run": result.run, **result.settings, **result.scores, "error": None}
        | {f"r/{factor}": r for factor, r in result.r.items()}
        for name, results in groups.items()
        for result in results
    ]
    rows += [
        {"model": "failed", "run": str(trial.folder), **asdict(trial.settings), "error": cause}
        for trial, cause in failed
    ]
    return pd.DataFrame(rows).set_index("model")
