"""Train a DQN to play an Atari game: `python -m collect.train_agent breakout`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from collect import cli
from collect.console import next_command
from collect.errors import require

CNN_STEPS = 10_000_000


@dataclass
class Options:
    """Train a DQN with stable-baselines3. The same command again resumes."""

    game: Positional[str]
    """Any ALE game: pong, Pong, ALE/Pong-v5 or PongNoFrameskip-v4."""
    policy: Literal["ram", "cnn"] = "ram"
    """ram sees a few variables and learns in minutes; cnn sees pixels and takes many hours."""
    out: Path | None = None
    """Folder for the agent and its checkpoint; by default agents/GAME-POLICY."""
    steps: int | None = None
    """Steps of four frames; by default the game's own number for ram, and 10 million for cnn."""
    trials: int = 10
    """Games that each checkpoint of the second half plays; the best checkpoint is kept."""
    seed: int = 0
    """Decides the first weights and the games that it learns from."""


def main(options: Options) -> None:
    from collect.atari.games import resolve
    from collect.atari.reward_shaping import SHAPING

    game, ram = resolve(options.game), options.policy == "ram"
    require(
        game in SHAPING or not ram,
        f"--policy ram knows only {', '.join(SHAPING)}; for {game} add --policy cnn.",
    )
    steps = options.steps
    if steps is None:
        steps = SHAPING[game].steps if ram else CNN_STEPS
    require(steps >= 100, "--steps must be at least 100.")
    require(options.trials >= 1, "--trials must be at least 1.")
    require(0 <= options.seed < 2**31, f"--seed must be from 0 to {2**31 - 1}.")
    out = options.out or Path("agents") / f"{game}-{options.policy}"

    import joblib
    import torch

    from collect.atari import training
    from collect.files import atomic, exclusive

    torch.set_num_threads(1 if ram else min(torch.get_num_threads(), joblib.cpu_count()))
    settings = {"game": game, "policy": options.policy, "steps": steps, "seed": options.seed}
    wanted, record = json.dumps(settings | {"trials": options.trials}), out / "settings.json"
    with exclusive(out):
        if record.exists():
            found = record.read_text()
            require(
                found == wanted,
                f"{out} holds an agent trained with {found}; repeat those or choose another --out.",
            )
        with atomic(record) as partial:
            partial.write_text(wanted)
        model = (training.ram_dqn if ram else training.cnn_dqn)(game, steps, options.seed)
        score = training.train(model, game, steps, options.trials, out)
    print(f"{out / training.BEST}: mean score {score:.1f} in the games that picked it")
    next_command("collect.atari", game, "--agent", out / training.BEST)


if __name__ == "__main__":
    cli.run(Options, main)
