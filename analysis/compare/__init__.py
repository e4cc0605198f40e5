"""Models side by side, grouped over seeds."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from analysis.study import Study


def table(
    studies: Iterable[Study],
    factors: Sequence[str] = (),
    published: bool = False,
    plot: str | Path | None = None,
) -> pd.DataFrame:
    """A row of scores for each study, indexed by its group, with the best group first.

    Runs whose settings differ only in the seed form a group, and so do other models of one name.
    `published` adds the published forms of the metrics, and `plot` is a file for the bar chart.
    """
    import pandas as pd

    from analysis import figures, outputs
    from analysis.compare import comparison

    if plot:
        outputs.check("plot", Path(plot), *outputs.STILLS)
    groups = comparison.group([comparison.score(study, factors, published) for study in studies])
    if plot:
        figures.save(comparison.plot(groups), Path(plot), "plot")
    rows = [
        {"model": name, **result.scores, **{f"r/{f}": r for f, r in result.r.items()}}
        for name, results in groups.items()
        for result in results
    ]
    return pd.DataFrame(rows).set_index("model")
