"""`python -m analysis.export RUN [SHARDS]`"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.options import Subject, check_output
from collect import cli
from collect.console import next_command
from collect.files import atomic

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Options(Subject):
    """Write the codes, factors and RAM of every unseen frame as one CSV table."""

    out: Path | None = None
    """The file to write. Default: RUN/codes.csv."""


def table(run: str | Path, shards: str | Path | None = None) -> "pd.DataFrame":
    """A row per unseen frame. The columns' prefixes keep a name from being read as a formula."""
    import numpy as np
    import pandas as pd

    import learner
    from analysis.inputs.episodes import Episodes

    model = learner.load(run)
    episodes = Episodes(model.run.unseen(shards), limit=math.inf)
    codes = np.concatenate([model.encode(frames) for frames in episodes.batches("Encoding")])
    parts = [
        pd.DataFrame({"episode": episodes.episode, "row": episodes.row}),
        pd.DataFrame(episodes.factors, columns=episodes.names).add_prefix("factor/"),
        pd.DataFrame(codes, columns=model.unit_names).add_prefix("unit/"),
        pd.DataFrame(episodes.ram).add_prefix("ram/"),
    ]
    return pd.concat(parts, axis=1)


def main(options: Options) -> None:
    check_output("--out", options.out, ".csv")
    path, rows = options.out or options.run / "codes.csv", table(options.run, options.shards)
    # Most units are whole numbers, which are written in half the time as such.
    whole = {name: "int32" for name in rows.filter(regex="^unit/") if not (rows[name] % 1).any()}
    with atomic(path) as partial:
        rows.astype(whole).to_csv(partial, index=False)
    print(path)
    next_command("analysis.report", *options.arguments)


if __name__ == "__main__":
    cli.run(Options, main)
