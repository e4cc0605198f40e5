"""Record any gymnasium environment that renders: `python -m collect.gym Pendulum-v1`."""

import json
from dataclasses import dataclass
from functools import partial

from tyro.conf import Positional

from collect import cli
from collect.columns import find_angles, periods
from collect.console import next_command, stderr
from collect.errors import require
from collect.simulation import Simulation


@dataclass(frozen=True, kw_only=True)
class Options(Simulation):
    """Play a gymnasium environment at random, and write its frames and observations as shards."""

    env_id: Positional[str]
    """Such as Pendulum-v1, or module:Name-v0 for one that a module registers."""
    episodes: int = 200
    """Episodes that the folder should hold."""
    frames: int = 200
    """The most frames in an episode; the environment may end it sooner."""
    size: int = 128
    """Frames are shrunk until their longer side is at most this."""
    kwargs: str = "{}"
    """Arguments for gymnasium.make, as a JSON object."""


def main(options: Options) -> None:
    from collect.gym.playing import Recipe, shard, trial
    from collect.pictures import check_size

    options.check()
    check_size(options.size)
    try:
        kwargs = json.loads(options.kwargs)
    except ValueError:
        kwargs = None
    require(isinstance(kwargs, dict), '--kwargs must be a JSON object, such as {"g": 9.81}.')

    recipe = Recipe(options.env_id, kwargs, options.size, options.frames, options.seed)
    name, factors, frame = trial(recipe)
    angles = find_angles(factors)
    for angle, (cosine, sine) in angles.items():
        stderr.print(f"{cosine} and {sine} are a cosine and a sine; `{angle}` is their angle.")
    if not factors:
        stderr.print(f"The observation of {name} holds no variables, so there are no factors.")
    settings = {
        "source": "gym",
        "env": name,
        "kwargs": json.dumps(kwargs, sort_keys=True),
        "size": options.size,
        "periods": periods(angles),
    }
    options.fill(settings, partial(shard, recipe, angles))
    height, width = frame.shape[:2]
    print(f"{options.out}: {options.episodes:,} episodes of {name}, at {height}x{width}")
    next_command("learner.train", options.out)


if __name__ == "__main__":
    cli.run(Options, main)
