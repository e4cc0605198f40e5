"""What a folder of shards holds, and whether it is whole: `python -m collect.info shards/`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from tyro.conf import Positional

from collect import cli
from collect.console import next_command
from collect.errors import require

if TYPE_CHECKING:
    from collect.shards import Shard

# Attributes that describe one file and not the collection.
PER_FILE = {"shard", "digest", "frames_bytes", "noops", "ending"}


@dataclass
class Options:
    """Summarise a folder of shards, and check every byte of its data."""

    folder: Positional[Path] = Path("shards")
    """A folder that a collector wrote."""


def main(options: Options) -> None:
    shards = verified(options.folder)
    console = Console(markup=False, highlight=False, emoji=False)
    facts = Table.grid(padding=(0, 2))
    facts.add_column()
    facts.add_column(overflow="fold")
    for name, value in summary(shards).items():
        facts.add_row(name, value)
    console.print(facts)
    if shards[0].factor_names:
        console.print(factor_table(shards))
    console.print("Every shard is whole.")
    next_command("learner.train", options.folder)


def verified(folder: Path) -> list["Shard"]:
    """The folder's shards. Every bad one is reported, not only the first."""
    import joblib

    from collect.shards.folders import faults, open_folder, shard_paths

    found = faults(shard_paths(folder), joblib.cpu_count())
    require(not found, "\nerror: ".join(map(str, found.values())))
    return open_folder(folder)


def summary(shards: list["Shard"]) -> dict[str, str]:
    first, frames = shards[0], sum(shard.length for shard in shards)
    size = sum(shard.path.stat().st_size for shard in shards)
    facts = {
        "shards": f"{len(shards):,} ({size / 1e6:,.1f} MB, {size / frames:,.0f} bytes a frame)",
        "episodes": f"{sum(len(shard.episodes) for shard in shards):,}",
        "frames": f"{frames:,} of {first.size[0]}x{first.size[1]}",
        "pairs": f"{sum(len(shard.array('pairs')) for shard in shards):,}",
    }
    if repeats := len(shards) - len({shard.digest for shard in shards}):
        facts["repeats"] = f"{repeats} with the same frames as another shard"
    numbers = {shard.attrs["shard"] for shard in shards if "shard" in shard.attrs}
    if gaps := max(numbers, default=-1) + 1 - len(numbers):
        facts["missing"] = f"{gaps} below the highest number; the command that made them adds them"
    if all("ending" in shard.attrs for shard in shards):
        scores = [shard.array("reward").sum() for shard in shards]
        facts["score"] = f"mean {sum(scores) / len(scores):.1f}, {min(scores)} to {max(scores)}"
        endings = Counter(shard.attrs["ending"] for shard in shards)
        facts["endings"] = ", ".join(f"{count} {ending}" for ending, count in endings.most_common())
    return facts | {name: str(value) for name, value in first.attrs.items() if name not in PER_FILE}


def factor_table(shards: list["Shard"]) -> Table:
    import numpy as np

    table = Table("factor", "min", "mean", "max", "absent", box=None, padding=(0, 2, 0, 0))
    for name in shards[0].factor_names:
        values = np.concatenate([shard.array(f"factors/{name}") for shard in shards], dtype=float)
        present = values[~np.isnan(values)]
        figures = [f"{f(present):.4g}" if present.size else "-" for f in (np.min, np.mean, np.max)]
        table.add_row(name, *figures, f"{1 - present.size / values.size:.1%}")
    return table


if __name__ == "__main__":
    cli.run(Options, main)
