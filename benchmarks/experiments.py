"""The experiments behind docs/results.md."""

import statistics
from itertools import product

from ablate import CHANGES
from lab import Lab

import learner

# Collections that no run trains on and that guided no tuning.
NEW = ["--seed", 2000]
FOUR = ["paddle_x", "lives", "ball_x", "ball_y"]
SEEDS, FEW_SEEDS = range(5), range(3)
TRIAL_STEPS = 300  # of a rival, to time it
PLAYERS: dict[str, list] = {
    "DQN": ["--episodes", 50, *NEW],
    "epsilon 0.3": ["--episodes", 100, "--epsilon", 0.3, *NEW],
    "random": ["--episodes", 100, "--agent", "random", *NEW],
}
ABLATIONS: dict[str, list] = {
    "the start alone": ["--steps", 1],
    "gate held open": ["--gate", "open"],
    "the paper's heads": ["--gate", "paper"],
}
SWEEPS: dict[str, list[list]] = {
    "autoencoder": [["--learning-rate", rate] for rate in (3e-4, 1e-3, 3e-3)],
    "beta-vae": [["--beta", beta] for beta in (1, 4, 16)],
    "ada-gvae": [["--beta", beta] for beta in (1, 4, 16)],
    "slow-vae": [["--beta", beta] for beta in (1, 4, 16)],
}
# How to collect, how many episodes to train on, and how many new ones to score on.
WORLDS: dict[str, tuple[list, int, int]] = {
    "faces": (["collect.faces"], 1500, 150),
    "balls": (["collect.balls"], 500, 50),
    "balls, a subset moving": (["collect.balls", "--subset"], 500, 50),
    "pong": (["collect.atari", "pong", "--seed", 1], 40, 4),
    "space invaders": (["collect.atari", "space_invaders", "--seed", 1], 40, 12),
}
# Games that the start was not tuned on, with AtariARI's bytes for the player's or ball's x and y.
UNTRIED: dict[str, tuple[int, ...]] = {
    "berzerk": (19, 11),
    "montezuma_revenge": (42, 43),
    "qbert": (43, 67),
    "riverraid": (51,),
    "video_pinball": (67, 68),
    "yars_revenge": (32, 31),
    "hero": (27, 31),
    "pitfall": (97, 105),
    "venture": (85, 26),
}


def breakout(lab: Lab) -> dict[str, list[dict]]:
    def measure(job: tuple[str, str]) -> dict:
        player, run = job
        return _probe(lab, run, player) | {
            "sharp": lab.script("sharpness", run, player, "--frames", 2000)
        }

    runs = _default_runs(lab)
    found = lab.each(measure, product(PLAYERS, runs))
    return {player: [found[player, run] for run in runs] for player in PLAYERS}


def ablations(lab: Lab) -> dict[str, list[dict]]:
    conv = ["--preset", "conv", "--steps", _equal_steps(lab, "conv")]
    options = {"default": []} | ABLATIONS | dict.fromkeys(CHANGES, ()) | {"conv network": conv}

    def ablate(job: tuple[str, int]) -> dict:
        name, seed = job
        change = name if name in CHANGES else ""
        run = lab.train("breakout", seed, *options[name], change=change)
        return _probe(lab, run, "DQN", "--frames", 3000, change=change)

    found = lab.each(ablate, product(options, FEW_SEEDS))
    return {name: [found[name, seed] for seed in FEW_SEEDS] for name in options}


def rivals(lab: Lab) -> dict[str, list[dict]]:
    """Each rival's setting is picked by the true factors of held-out games, a help we forgo."""
    steps = _equal_steps(lab, "autoencoder")

    def score(options: tuple, seed: int, *shards: str) -> dict:
        run = lab.train("breakout", seed, *options)
        groups = lab.analyse("compare", run, *shards, "--frames", 3000, "--factors", *FOUR)
        ((result,),) = groups.values()
        return result

    tried = {p: [("--preset", p, *o, "--steps", steps) for o in s] for p, s in SWEEPS.items()}
    errors = lab.each(
        lambda options: score(options, 0)["scores"]["unexplained"],
        [options for sweep in tried.values() for options in sweep],
    )
    best = [min(sweep, key=errors.__getitem__) for sweep in tried.values()]
    strongest = min(best, key=errors.__getitem__)[:-2]
    plans = {(*strongest, "--steps", 10 * steps): range(1)} | dict.fromkeys([(), *best], SEEDS)
    plans |= {(*strongest, "--network", "scene", "--steps", 800, "--batch", 64): FEW_SEEDS}
    scored = lab.each(
        lambda job: score(*job, "--shards", "DQN"),
        [(options, seed) for options, seeds in plans.items() for seed in seeds],
    )
    longest, *others = plans
    return {
        " ".join(map(str, o[1:])) or "default": [scored[o, seed] for seed in plans[o]]
        for o in [*others, longest]
    }


def atariari(lab: Lab) -> list[dict]:
    runs = _default_runs(lab)[:2]
    return list(lab.each(lambda run: lab.analyse("atariari", run, "DQN"), runs).values())


def worlds(lab: Lab) -> dict[str, list[dict]]:
    for name, (command, training, new) in WORLDS.items():
        lab.collect(name, *command, "--episodes", training)
        lab.collect(f"new {name}", *command, "--episodes", new, *NEW)
    found = lab.each(
        lambda job: _probe(lab, lab.train(*job), f"new {job[0]}"), product(WORLDS, FEW_SEEDS)
    )
    return {name: [found[name, seed] for seed in FEW_SEEDS] for name in WORLDS}


def identity(lab: Lab) -> list[dict]:
    command, training, _ = WORLDS["faces"]
    shards = lab.collect("faces", *command, "--episodes", training)
    found = lab.each(lambda seed: lab.script("identity", lab.train(shards, seed)), FEW_SEEDS)
    return list(found.values())


def untried(lab: Lab) -> dict[str, dict]:
    def play(game: str) -> dict:
        return _probe(lab, lab.train(lab.collect(game, "collect.atari", game, "--episodes", 20), 0))

    return lab.each(play, UNTRIED)


def _default_runs(lab: Lab) -> list[str]:
    for name, options in {"breakout": [], **PLAYERS}.items():
        lab.collect(name, "collect.breakout", *options)
    return list(lab.each(lambda seed: lab.train("breakout", seed), SEEDS).values())


def _probe(lab: Lab, run: str, *arguments: object, change: str = "") -> dict:
    """The probe's findings, and what else the tables show of a run."""
    record = learner.load(lab.work / run).run
    top = record.curves().get("gate/top weight", [[], [None]])[1][-5:]
    extra = {"seconds": record.seconds, "top": top[0] and min(top)}
    return lab.analyse("probe", run, *arguments, change=change) | extra | record.settings


def _equal_steps(lab: Lab, preset: str) -> int:
    """The steps that a preset takes in the time of the default run."""
    default = _default_runs(lab)
    options = ["--preset", preset, "--steps", TRIAL_STEPS]
    trials = lab.each(lambda seed: lab.train("breakout", seed, *options), range(2)).values()
    ours, theirs = (
        statistics.median(learner.load(lab.work / run).run.seconds for run in runs)
        for runs in (default, trials)
    )
    return round(TRIAL_STEPS * ours / theirs)
