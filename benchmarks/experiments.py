"""The experiments behind docs/results.md. Each command's output is kept, so none is run twice."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import learner
from collect import cli
from collect.files import atomic

HERE = Path(__file__).resolve().parent
# Collections that no run trains on and that guided no tuning.
NEW, NEW_GAMES = ["--seed", 1000], ["--seed", 2000]
FOUR = ["paddle_x", "lives", "ball_x", "ball_y"]
SHARDS: dict[str, list] = {
    "breakout": ["collect.breakout"],
    "DQN": ["collect.breakout", "--episodes", 50, *NEW_GAMES],
    "epsilon 0.3": ["collect.breakout", "--episodes", 100, "--epsilon", 0.3, *NEW_GAMES],
    "random": ["collect.breakout", "--episodes", 100, "--agent", "random", *NEW_GAMES],
}
ABLATIONS: dict[str, list] = {
    "gate held open": ["--gate", "open"],
    "the paper's heads": ["--gate", "paper"],
    "the start alone": ["--steps", 1],
    "conv network": ["--preset", "conv"],
}
SWEEPS: dict[str, list[list]] = {
    "autoencoder": [["--learning-rate", rate] for rate in (1e-3, 3e-3)],
    "beta-vae": [["--beta", beta] for beta in (1, 4, 16)],
    "ada-gvae": [["--beta", beta] for beta in (1, 4, 16)],
    "slow-vae": [["--beta", beta] for beta in (1, 4)],
}
# How to collect, how many episodes to train on, and how many new ones to score on.
WORLDS: dict[str, tuple[list, int, int]] = {
    "faces": (["collect.faces"], 1500, 150),
    "balls": (["collect.balls"], 500, 50),
    "balls, a subset moving": (["collect.balls", "--subset"], 500, 50),
    "pong": (["collect.atari", "pong", "--seed", 1], 40, 4),
    "space invaders": (["collect.atari", "space_invaders", "--seed", 1], 40, 12),
}


@dataclass
class Lab:
    work: Path
    jobs: int

    def each(self, work: Callable, items: Iterable) -> dict:
        """`work` for each item, side by side."""
        items = list(items)
        with ThreadPoolExecutor(self.jobs) as pool:
            return dict(zip(items, pool.map(work, items), strict=True))

    def once(self, name: str, *command: object) -> str:
        """What a Python command prints. It runs on one thread, whatever the number of jobs."""
        kept = self.work / f"{name}.txt"
        if not kept.exists():
            cli.stderr.print(name)
            line, env = [sys.executable, *map(str, command)], os.environ | {"OMP_NUM_THREADS": "1"}
            done = subprocess.run(line, cwd=self.work, env=env, capture_output=True, text=True)
            cli.require(done.returncode == 0, f"{name} failed: {done.stderr[-2000:]}")
            with atomic(kept) as partial:
                partial.write_text(done.stdout)
        return kept.read_text()

    def collect(self, name: str, *command: object) -> str:
        self.once(f"collect {name}", "-m", *(command or SHARDS[name]), "--out", name)
        return name

    def train(self, shards: str, seed: int, *options: object) -> str:
        run = " ".join(map(str, [shards, "seed", seed, *options]))
        self.once(
            f"train {run}", "-m", "learner.train", shards, "--seed", seed, *options, "--out", run
        )
        return run

    def analyse(self, command: str, run: str, shards: str) -> Any:
        module = f"analysis.{command}"
        return json.loads(
            self.once(f"{command} {run} on {shards}", "-m", module, run, shards, "--json")
        )

    def compare(self, run: str, *shards: object) -> Any:
        name = " ".join(map(str, ["compare", run, *shards]))
        command = [
            "-m",
            "analysis.compare",
            run,
            *shards,
            "--json",
            "--frames",
            3000,
            "--factors",
            *FOUR,
        ]
        ((result,),) = json.loads(self.once(name, *command)).values()
        return result

    def measure(self, run: str, shards: str) -> dict:
        """The probe's findings, and what else the tables show of a run."""
        record = learner.load(self.work / run).run
        top = record.curves().get("gate/top weight", [[], [None]])[1][-5:]
        found = self.analyse("probe", run, shards)
        found |= {"seconds": record.seconds, "top": top[0] and min(top)}
        if shards in SHARDS:
            printed = self.once(
                f"sharpness {run} on {shards}", HERE / "sharpness.py", run, shards, "--frames", 2000
            )
            found["sharp"] = json.loads(printed)
        return found

    def equal_steps(self, *options: object) -> int:
        """The steps that these options take in the time of the default run."""
        runs = [self.train("breakout", 0, *options, "--steps", steps) for steps in (10, 70)]
        runs += [self.train("breakout", seed) for seed in range(5)]
        few, more, *default = (learner.load(self.work / run).run.seconds for run in runs)
        return round(10 + (statistics.median(default) - few) * 60 / (more - few))


def breakout(lab: Lab) -> dict[str, list[dict]]:
    lab.each(lab.collect, SHARDS)
    runs = lab.each(lambda seed: lab.train("breakout", seed), range(5)).values()
    players = list(SHARDS)[1:]
    found = lab.each(lambda job: lab.measure(*job), [(run, p) for p in players for run in runs])
    return {player: [found[run, player] for run in runs] for player in players}


def ablations(lab: Lab) -> dict[str, list[dict]]:
    def ablate(name: str) -> list[dict]:
        options = ABLATIONS[name]
        if "conv" in options:
            options = [*options, "--steps", lab.equal_steps("--preset", "autoencoder")]
        return [lab.measure(lab.train("breakout", 0, *options), "DQN")]

    return {"default": breakout(lab)["DQN"][:1]} | lab.each(ablate, ABLATIONS)


def rivals(lab: Lab) -> dict[str, list[dict]]:
    """Each rival's setting is picked by the true factors of held-out games, a help we forgo."""
    lab.each(lab.collect, SHARDS)
    steps = lab.equal_steps("--preset", "autoencoder")

    def error(options: tuple) -> float:
        return lab.compare(lab.train("breakout", 0, *options))["scores"]["unexplained"]

    tried = {p: [("--preset", p, *o, "--steps", steps) for o in s] for p, s in SWEEPS.items()}
    errors = lab.each(error, [options for sweep in tried.values() for options in sweep])
    best = [min(sweep, key=errors.__getitem__) for sweep in tried.values()]
    strongest = min(best, key=errors.__getitem__)[:-2]
    plans = {(): range(5)} | dict.fromkeys(best, range(2))
    plans |= {(*strongest, "--network", "scene", "--steps", 800, "--batch", 64): range(1)}
    scored = lab.each(
        lambda job: lab.compare(lab.train("breakout", job[1], *job[0]), "--shards", "DQN"),
        [(options, seed) for options, seeds in plans.items() for seed in seeds],
    )
    names = {options: " ".join(map(str, options[1:])) or "default" for options in plans}
    return {names[o]: [scored[o, seed] for seed in seeds] for o, seeds in plans.items()}


def atariari(lab: Lab) -> list[dict]:
    lab.each(lab.collect, SHARDS)
    return [lab.analyse("atariari", lab.train("breakout", 0), "DQN")]


def world(lab: Lab, name: str) -> list[dict]:
    command, training, new = WORLDS[name]
    shards = lab.collect(name, *command, "--episodes", training)
    fresh = lab.collect(f"new {name}", *command, "--episodes", new, *NEW)
    return list(
        lab.each(lambda seed: lab.measure(lab.train(shards, seed), fresh), range(3)).values()
    )
