"""`python -m analysis.compare RUN...`"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tyro.conf import Positional

from analysis import outputs
from analysis.options import FRAMES
from collect import cli
from collect.console import next_command, progress, stderr
from collect.errors import require


@dataclass
class Options:
    """Put runs side by side, grouped over seeds, as a table and a plot."""

    runs: Positional[list[Path]]
    """Folders that learner.train wrote."""
    shards: Path | None = None
    """Shards to score on, less any episodes trained on. By default, those each run held out."""
    factors: tuple[str, ...] = ()
    """Score on these factors only."""
    frames: int = FRAMES
    """How many frames to sample."""
    published: bool = False
    """Add MCC, MIG and DCI in their published forms. That DCI can take minutes for each run."""
    json: bool = False
    """Print every run's scores as JSON, for scripts."""
    out: Path = Path("compare.png")
    """Where the plot goes: .png, .pdf or .svg."""


def main(options: Options) -> None:
    require(options.runs, "no run is given; name the folders that learner.train wrote.")
    outputs.check("--out", options.out, *outputs.STILLS)
    from analysis import figures, tables
    from analysis.compare import comparison
    from analysis.study import Study

    results, runs = [], list(dict.fromkeys(options.runs))
    with progress("Scoring runs", len(runs)) as advance:
        for run in runs:
            study = Study.of(run, options.shards, options.frames)
            results.append(comparison.score(study, options.factors, options.published))
            del study  # before the next one's frames are read
            advance(1)
    groups = comparison.group(results)
    if options.json:
        print(json.dumps(groups, indent=1, default=asdict))
    else:
        tables.show(comparison.tabulate(groups))
    figures.save(comparison.plot(groups), options.out, "--out")
    stderr.print(f"The plot is in {options.out}")
    best = next(iter(groups.values()))[0].run
    next_command("analysis.report", best, *filter(None, [options.shards]))


if __name__ == "__main__":
    cli.run(Options, main)
