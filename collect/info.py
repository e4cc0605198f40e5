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
    from collect.shards.tally import Tally

# Attributes that describe one file and not the collection.
PER_FILE = {"shard", "digest", "frames_bytes", "noops", "ending"}


@dataclass
class Options:
    """Summarise a folder of shards, and check every byte of its data."""

    folder: Positional[Path] = Path("shards")
    """A folder that a collector wrote."""


def main(options: Options) -> None:
    tallies = verified(options.folder)
    console = Console(markup=False, highlight=False, emoji=False)
    facts = Table.grid(padding=(0, 2))
    facts.add_column()
    facts.add_column(overflow="fold")
    for name, value in summary(tallies).items():
        facts.add_row(name, value)
    console.print(facts)
    if tallies[0].factors:
        console.print(factor_table(tallies))
    console.print("Every shard is whole.")
    next_command("learner.train", options.folder)


def verified(folder: Path) -> list["Tally"]:
    """What each of the folder's shards holds. Every bad one is reported, not only the first."""
    import joblib

    from collect.shards.folders import as_collection, check_each, required_paths
    from collect.shards.tally import Tally

    found = check_each(Tally, required_paths(folder), joblib.cpu_count()).values()
    faults = [str(fault) for fault in found if not isinstance(fault, Tally)]
    require(not faults, "\nerror: ".join(faults))
    tallies = [tally for tally in found if isinstance(tally, Tally)]
    as_collection(tally.shard for tally in tallies)
    return tallies


def summary(tallies: list["Tally"]) -> dict[str, str]:
    shards = [tally.shard for tally in tallies]
    first, frames = shards[0], sum(shard.length for shard in shards)
    size = sum(shard.path.stat().st_size for shard in shards)
    facts = {
        "shards": f"{len(shards):,} ({size / 1e6:,.1f} MB, {size / frames:,.0f} bytes a frame)",
        "episodes": f"{sum(len(shard.episodes) for shard in shards):,}",
        "frames": f"{frames:,} of {first.size[0]}x{first.size[1]}",
        "pairs": f"{sum(tally.pairs for tally in tallies):,}",
    }
    if repeats := len(shards) - len({tally.digest for tally in tallies}):
        facts["repeats"] = f"{repeats} with the same frames as another shard"
    numbers = {tally.number for tally in tallies if tally.number is not None}
    if gaps := max(numbers, default=-1) + 1 - len(numbers):
        facts["missing"] = f"{gaps} below the highest number; the command that made them adds them"
    if scores := [tally.score for tally in tallies if tally.score is not None]:
        facts["score"] = f"mean {sum(scores) / len(scores):.1f}, {min(scores):g} to {max(scores):g}"
    if endings := Counter(tally.ending for tally in tallies if tally.ending):
        facts["endings"] = ", ".join(f"{count} {ending}" for ending, count in endings.most_common())
    for name, value in first.attrs.items():
        if name not in PER_FILE:
            facts[f"{name} (as set)" if name in facts else name] = str(value)
    return facts


def factor_table(tallies: list["Tally"]) -> Table:
    table = Table("factor", "min", "mean", "max", "absent", box=None, padding=(0, 2, 0, 0))
    frames = sum(tally.shard.length for tally in tallies)
    for name in tallies[0].factors:
        counts, sums, lows, highs = zip(*(tally.factors[name] for tally in tallies), strict=True)
        present = sum(counts)
        figures = ["-"] * 3
        if present:
            figures = [f"{figure:.6g}" for figure in (min(lows), sum(sums) / present, max(highs))]
        table.add_row(name, *figures, f"{1 - present / frames:.1%}")
    return table


if __name__ == "__main__":
    cli.run(Options, main)
