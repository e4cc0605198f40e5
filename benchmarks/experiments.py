"""The experiments behind docs/results.md."""

from dataclasses import dataclass
from itertools import product

from lab import HERE, Lab

import learner

NEW = ["--seed", 2000]  # collections that no run trains on, and that guided no tuning
PLAYERS: dict[str, list] = {
    "DQN": ["--episodes", 20, *NEW],
    "epsilon 0.3": ["--episodes", 40, "--epsilon", 0.3, *NEW],
    "random": ["--episodes", 60, "--agent", "random", *NEW],
}
SEEDS, CONTROL_SEEDS = range(5), range(1)
OPEN = ("--gate", "open")


@dataclass
class World:
    collect: list
    episodes: int
    new: int
    """Episodes to score on."""
    factors: str = ""
    """Those in the table; by default all."""
    seeds: int = 3
    control: bool = False
    """Whether seed 0 is also run with the gate held open."""
    spoiled: bool = False


SHAPES = ["collect.shapes", "--world"]
RANDOM = ["--changes", "random"]
WORLDS = {
    "faces": World(["collect.faces"], 1500, 100, control=True),
    "room": World([*SHAPES, "room"], 1000, 40, control=True),
    "room, several changes": World([*SHAPES, "room", *RANDOM], 1000, 40, seeds=1),
    "sprites": World([*SHAPES, "sprites"], 1000, 40, control=True),
    "sprites, several changes": World([*SHAPES, "sprites", *RANDOM], 1000, 40, seeds=1),
    "40 games": World(["collect.breakout"], 40, 20, "paddle_x lives"),
    "16 random games": World(["collect.breakout", "--agent", "random"], 16, 60, "paddle_x lives"),
    "spoiled": World(["collect.breakout"], 22, 6, "paddle_x lives", spoiled=True),
    "Pendulum": World(["collect.gym", "Pendulum-v1"], 200, 20, "angle"),
    "balls": World(["collect.balls"], 500, 40),
    "Pong": World(["collect.atari", "pong"], 40, 4, "player_y opponent_y ball_x ball_y"),
}
# CartPole guided one threshold, and the others nothing.
UNTRIED = {
    "MountainCar": World(["collect.gym", "MountainCar-v0"], 100, 20, seeds=1),
    "CartPole": World(["collect.gym", "CartPole-v1"], 600, 150),
    "Freeway": World(["collect.atari", "freeway"], 12, 4, "player_y enemy_car_x_0", seeds=1),
    "Boxing": World(["collect.atari", "boxing"], 16, 4, "player_x player_y enemy_x enemy_y", 1),
}


def breakout(lab: Lab) -> dict[str, list[dict]]:
    """The probe's findings on each player's games, and with the gate open on two players'."""
    lab.collect("breakout", "collect.breakout")
    for name, options in PLAYERS.items():
        lab.collect(name, "collect.breakout", *options)

    def measure(job: tuple[int, tuple]) -> dict[str, dict]:
        seed, options = job
        run, found = lab.train("breakout", seed, *options), {}
        for player in ["DQN", "random"] if options else PLAYERS:
            sharp = lab.script("sharpness", run, player, "--frames", 1000)
            title = f"{player}, gate open" if options else player
            found[title] = probe(lab, run, player) | {"sharp": sharp}
        return found

    runs = lab.each(measure, [*product(SEEDS, [()]), *product(CONTROL_SEEDS, [OPEN])]).values()
    titles = dict.fromkeys(title for run in runs for title in run)
    return {title: [run[title] for run in runs if title in run] for title in titles}


def world(lab: Lab, name: str) -> tuple[list[dict], list[dict]]:
    """The findings for each seed, and for the control."""
    spec = (WORLDS | UNTRIED)[name]
    shards, new = collect(lab, name, spec)
    preset = ("--preset", "gated") * (spec.spoiled or name in ["Pong", *UNTRIED])

    def measure(job: tuple[int, tuple]) -> dict:
        return probe(lab, lab.train(shards, job[0], *preset, *job[1]), new, "--frames", 3000)

    jobs = [*product(range(spec.seeds), [()]), *[(0, OPEN)] * spec.control]
    found = list(lab.each(measure, jobs).values())
    return found[: spec.seeds], found[spec.seeds :]


def identity(lab: Lab) -> list[dict]:
    shards, seeds = collect(lab, "faces", WORLDS["faces"])[0], range(WORLDS["faces"].seeds)
    return list(
        lab.each(lambda seed: lab.script("identity", lab.train(shards, seed)), seeds).values()
    )


def collect(lab: Lab, name: str, spec: World) -> list[str]:
    """The folders to train on and to score on."""
    folders = {name: [spec.episodes], f"new {name}": [spec.new, *NEW]}
    for folder, options in folders.items():
        clean = f"clean {folder}" if spec.spoiled else folder
        lab.collect(clean, *spec.collect, "--episodes", *options)
        if spec.spoiled:
            lab.once(f"spoil {folder}", HERE / "spoil.py", clean, "--out", folder)
    return list(folders)


def probe(lab: Lab, run: str, *arguments: object) -> dict:
    """The probe's findings, and what else the tables show of a run."""
    top = learner.load(lab.work / run).run.curves().get("gate/top weight", [[], [None]])[1][-1]
    return lab.analyse("probe", run, *arguments) | {"top": top}
