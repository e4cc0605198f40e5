"""`python -m analysis.atariari RUN [SHARDS]`"""

import json
from dataclasses import asdict, dataclass

from analysis.options import Subject
from collect import cli
from collect.console import next_command


@dataclass
class Options(Subject):
    """Score a Breakout run by AtariARI's linear probes, beside the published results."""

    json: bool = False
    """Print the scores as JSON, for scripts."""


def main(options: Options) -> None:
    import learner
    from analysis import tables
    from analysis.atariari.linear_probes import FRAMES, PUBLISHED, evaluate
    from analysis.inputs.episodes import Episodes

    model = learner.load(options.run)
    result = evaluate(model, Episodes(model.run.unseen(options.shards), FRAMES))
    if options.json:
        print(json.dumps(asdict(result) | {"published": PUBLISHED}, indent=1))
    else:
        columns = {"units": result.units, "with waves": result.waves, **PUBLISHED}
        rows = [
            [name, *(tables.number(scores.get(name), 2) for scores in columns.values())]
            for name in result.units
        ]
        title = f"Weighted F1, on {result.frames:,} frames of {result.episodes} unseen games"
        tables.show([tables.Table(title, ["variable", *columns], rows)])
        print(
            f"Removed: {result.duplicates} test frames seen in training, "
            f"and {len(result.dropped)} labels of low entropy.\n"
            "The published columns are of another agent's games and of other features."
        )
    next_command("analysis.report", *options.arguments)


if __name__ == "__main__":
    cli.run(Options, main)
