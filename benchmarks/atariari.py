"""AtariARI's 22 games: collect random play, train the tracker, probe, and fill the table."""

import math
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from lab import HERE, Lab
from page import fill, table

import learner
from analysis import metrics
from analysis.atariari import linear_probes
from analysis.atariari.published import RANDOM_PLAY
from analysis.inputs.episodes import Episodes
from analysis.study import Study
from collect import cli
from collect.atari.avatars import AVATARS
from collect.errors import require
from collect.shards import atariari, open_folder

# Named before any of them was trained on. Nothing may be tuned on these.
HELD_OUT = ("asteroids", "bowling", "demon_attack", "frostbite", "seaquest", "tennis")
TRAINING_FRAMES = 15_000
FEWEST_GAMES = 6  # A run holds out two, and some games last 4,500 frames.
PLAYERS = {"breakout": ["paddle_x"], "pong": ["player_y"], "space_invaders": ["cannon_x"]} | {
    game: [f"{avatar.name}_{axis}" for axis in "xy" if callable(getattr(avatar, axis))]
    for game, avatar in AVATARS.items()
}
FOUND = 0.9  # the correlation at which a coordinate counts as having a unit


@dataclass
class Options:
    """Score the tracker on AtariARI. The same command again resumes."""

    work: Path = HERE / "work/atariari"
    """Where shards, runs and scores are kept. Empty it after changing the model."""
    games: tuple[str, ...] = atariari.GAMES
    """The games to run and to tabulate."""


def random_play(lab: Lab, game: str, seed: int, frames: int) -> str:
    """A folder of whole games with at least `frames` frames, merged as the authors' are."""
    name, games = f"{game} seed {seed}", FEWEST_GAMES
    command = ["collect.atari", game, "--agent", "random", "--merge", "--seed", seed]
    while True:
        options = ["--episodes", games, "--workers", 1, "--out", name]
        lab.once(f"collect {name} {games}", "-m", *command, *options)
        held = sum(shard.length for shard in open_folder(lab.work / name)[:games])
        if held >= frames:
            return name
        games = math.ceil(games * frames / held)


def measure(lab: Lab, game: str) -> dict:
    run = lab.train(random_play(lab, game, 0, TRAINING_FRAMES), 0, "--preset", "scene")
    shards = lab.work / random_play(lab, game, 1, linear_probes.FRAMES)
    model, began = learner.load(lab.work / run), time.process_time()
    episodes = Episodes(model.run.unseen(shards), linear_probes.FRAMES)
    task = linear_probes.Task.of(episodes)
    f1 = linear_probes.evaluate(model, episodes, task, ["waves"])["waves"]
    probing = time.process_time() - began

    study, r = Study(model, episodes, frames=2000), {}
    for name in PLAYERS[game]:
        column = [study.names.index(name)]
        (r[name],) = metrics.matched(
            study.units, study.targets.take(column), study.picks[:, column]
        )
    seconds = lab.seconds(run)
    return {"f1": f1, "r": r, "units": model.units, "training": seconds, "probing": probing}


def tabulate(found: dict[str, dict]) -> str:
    def scores(game: str) -> list[float]:
        return [found[game]["f1"]["all"], *RANDOM_PLAY[game]]

    def seconds(game: str) -> list[float]:
        return [found[game]["training"], found[game]["probing"]]

    def summary(title: str, games: list[str]) -> list[str]:
        ahead = sum(round(scores(game)[0], 2) > scores(game)[1] for game in games)
        tracked = sum(min(found[game]["r"].values()) >= FOUND for game in games)
        return [
            f"**{title}**: ahead of ST-DIM in {ahead} of {len(games)}",
            *(f"**{mean:.2f}**" for mean in np.mean([*map(scores, games)], axis=0)),
            f"all at least {FOUND} in {tracked}",
            "",
            *(f"{mean:.0f}" for mean in np.mean([*map(seconds, games)], axis=0)),
        ]

    rows = []
    for title, held_out in [("Held out", True), ("The others", False)]:
        games = [game for game in sorted(found) if (game in HELD_OUT) == held_out]
        rows += [
            [
                game,
                *(f"{score:.2f}" for score in scores(game)),
                ", ".join(f"{name[-1]} {r:.2f}" for name, r in found[game]["r"].items()),
                str(found[game]["units"]),
                *(f"{each:.0f}" for each in seconds(game)),
            ]
            for game in games
        ]
        rows += [summary(title, games)] if games else []
    head = ["Game", "F1, waves", "F1, ST-DIM", "F1, supervised", "Player's r", "Units"]
    return table([*head, "Training, s", "Probing, s"], [*rows, summary("All", list(found))])


def main(options: Options) -> None:
    games = options.games
    require(games and {*games} <= {*atariari.GAMES}, f"--games takes {', '.join(atariari.GAMES)}.")
    options.work.mkdir(parents=True, exist_ok=True)
    lab = Lab(options.work.resolve(), jobs=1)
    found = {game: lab.kept(f"scores {game}", partial(measure, lab, game)) for game in games}
    fill("results.md", "atariari", tabulate(found))


if __name__ == "__main__":
    cli.run(Options, main)
