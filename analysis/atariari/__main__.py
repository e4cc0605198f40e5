"""`python -m analysis.atariari RUN [SHARDS]`"""

import json
from dataclasses import dataclass
from typing import Literal

from analysis.options import Subject
from collect import cli
from collect.console import next_command, stderr

FEATURES = {
    "units": "the run's units, standardised",
    "waves": "an expansion of the units to at most 256 features, which uses no label",
}


@dataclass
class Options(Subject):
    """Score a run on one of AtariARI's 22 games by its probes, beside the published results."""

    features: Literal["both", "units", "waves"] = "both"
    """What the classifiers see: the units, or an expansion of them to 256 features."""
    json: bool = False
    """Print the scores as JSON, for scripts."""


def main(options: Options) -> None:
    import learner
    from analysis import tables
    from analysis.atariari import published
    from analysis.atariari.linear_probes import FRAMES, Task, collecting, evaluate
    from analysis.inputs.episodes import Episodes

    model = learner.load(options.run)
    episodes = Episodes(model.run.unseen(options.shards), FRAMES)
    task = Task.of(episodes)
    random_play = episodes.attrs.get("epsilon") == 1
    if len(episodes) < FRAMES or not random_play:
        stderr.print(
            f"The protocol takes {FRAMES:,} frames of random play; to follow it, name SHARDS from "
            f"`{collecting(task.game)}`."
        )
    features = {k: text for k, text in FEATURES.items() if options.features in ("both", k)}
    scores = evaluate(model, episodes, task, list(features))
    play, theirs = published.nearest(task.game, random_play)
    games = int(episodes.group.max()) + 1
    if options.json:
        counts = {"frames": len(episodes), "episodes": games, "duplicates": task.duplicates}
        about = {"game": task.game, **counts, "dropped": task.dropped, "features": features}
        print(json.dumps(about | scores | {"published": theirs, "published_on": play}, indent=1))
    else:
        rows = [
            [name, *(tables.number(column.get(name), 2) for column in (scores | theirs).values())]
            for name in next(iter(scores.values()))
        ]
        title = f"Weighted F1 on {task.game}, from {len(episodes):,} frames of {games} unseen games"
        tables.show([tables.Table(title, ["variable", *scores, *theirs], rows)])
        for name, text in features.items():
            print(f"{name}: {text}.")
        print(
            f"{', '.join(theirs)}: published, for 256 features of a convolutional network on "
            f"{play}.\nRemoved: {task.duplicates} test frames seen in training, "
            f"and {len(task.dropped)} labels of low entropy."
        )
    next_command("analysis.report", *options.arguments)


if __name__ == "__main__":
    cli.run(Options, main)
