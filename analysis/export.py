"""`python -m analysis.export RUN [SHARDS]`"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from analysis import outputs
from analysis.options import Subject
from collect import cli
from collect.console import next_command

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Options(Subject):
    """Write the codes, factors and RAM of every unseen frame as one CSV table."""

    out: Path | None = None
    """The file to write. Default: RUN/codes.csv."""


def table(run: str | Path, shards: str | Path | None = None) -> pd.DataFrame:
    """A row per unseen frame. The columns' prefixes keep a name from being read as a formula."""
    import numpy as np
    import pandas as pd

    import learner
    from analysis.inputs import following
    from analysis.inputs.episodes import Episodes

    model = learner.load(run)
    episodes = Episodes(model.run.unseen(shards), limit=math.inf)
    if following.needs_whole_clips(model, episodes):
        codes = following.followed(model, episodes)
    else:
        codes = np.concatenate(list(model.follow(episodes.batches("Encoding"))))
    parts = [
        pd.DataFrame({"episode": episodes.episode, "row": episodes.row}),
        episodes.origins(),
        pd.DataFrame(episodes.factors, columns=episodes.names).add_prefix("factor/"),
        pd.DataFrame(codes, columns=model.unit_names).add_prefix("unit/"),
        pd.DataFrame(episodes.ram).add_prefix("ram/"),
    ]
    return pd.concat(parts, axis=1)


def main(options: Options) -> None:
    path = options.out or options.run / "codes.csv"
    if options.out or options.run.is_dir():
        outputs.check("--out", path, ".csv")
    rows = table(options.run, options.shards)
    if "clip" in rows:  # A spreadsheet would take a name such as "=1+1.mp4" for a formula.
        rows["clip"] = rows["clip"].str.replace(r"^(?=[=+\-@\t\r])", "./", regex=True)
    # Units that are whole numbers are written in half the time as such.
    whole = {name: "int32" for name in rows.filter(regex="^unit/") if not (rows[name] % 1).any()}
    with outputs.replacing("--out", path) as partial:
        rows.astype(whole).to_csv(partial, index=False)
    print(path)
    next_command("analysis.report", *options.arguments)


if __name__ == "__main__":
    cli.run(Options, main)
