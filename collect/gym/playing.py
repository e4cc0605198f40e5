"""Making an environment without a display, playing it at random and filming it."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Env

from collect.columns import Angles, Factors, columns, with_angles
from collect.errors import UserError
from collect.pictures import shrunk
from collect.shards import Episode
from collect.spaces import arrays, is_state

TRIAL_EPISODES, TRIAL_FRAMES = 4, 50  # played unrecorded, to find the angles in the observation


@dataclass(frozen=True)
class Recipe:
    """Everything that an episode depends on, apart from its number."""

    env_id: str
    kwargs: dict[str, Any]
    size: int
    frames: int
    seed: int


def make(recipe: Recipe) -> Env:
    for driver in ["SDL_VIDEODRIVER", "SDL_AUDIODRIVER"]:
        os.environ.setdefault(driver, "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")
    if recipe.env_id not in gymnasium.registry:
        import ale_py

        gymnasium.register_envs(ale_py)
    arguments: dict[str, Any]
    arguments = recipe.kwargs | {"render_mode": "rgb_array", "disable_env_checker": True}
    try:
        return gymnasium.make(recipe.env_id, **arguments)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise UserError(f"gymnasium cannot make {recipe.env_id}: {_one_line(error)}") from error


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def play(env: Env, seed: list[int], frames: int) -> Iterator[Any]:
    """The observations of an episode of random play. At each, `env` is ready to render it."""
    world_seed, player_seed = np.random.default_rng(seed).integers(2**31, size=2).tolist()
    env.action_space.seed(player_seed)
    yield env.reset(seed=world_seed)[0]
    for _ in range(frames - 1):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        yield observation
        if terminated or truncated:
            break


def factors_of(env: Env, observations: Iterator[Any]) -> Factors:
    rows = defaultdict(list)
    for observation in observations:
        for name, values in arrays(env.observation_space, observation):
            if is_state(values.shape):
                rows[name].append(values.copy())  # the environment may reuse the array
    return {k: v for name in rows for k, v in columns(name, np.stack(rows[name])).items()}


def picture(env: Env, recipe: Recipe) -> np.ndarray:
    """The frame that `env` shows now."""
    try:
        frame = env.render()
    except NotImplementedError:
        frame = None
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        mend = "run `pip install '.[gym]'` in the gatelens folder."
        cause = f"pygame is not installed; {mend}" if "pygame" in str(error) else _one_line(error)
        raise UserError(f"{recipe.env_id} cannot render: {cause}") from error
    if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8:
        raise UserError(
            f"{recipe.env_id} draws no picture; choose an environment that renders as rgb_array."
        )
    small = shrunk(np.ascontiguousarray(frame), recipe.size)
    return small[..., :3] if small.ndim == 3 else small


def shard(recipe: Recipe, angles: Angles, number: int) -> list[Episode]:
    frames = []

    def filmed(env: Env) -> Iterator[Any]:
        for observation in play(env, [recipe.seed, number], recipe.frames):
            frames.append(picture(env, recipe))
            yield observation

    with closing(make(recipe)) as env:  # a new one, which keeps no trace of other episodes
        factors = with_angles(factors_of(env, filmed(env)), angles)
    return [Episode(number, np.stack(frames), factors=factors)]


def trial(recipe: Recipe) -> tuple[str, Factors, np.ndarray]:
    """The environment's full name, the factors of a few episodes, and a frame."""
    with closing(make(recipe)) as env:
        episodes = (play(env, [number], TRIAL_FRAMES) for number in range(TRIAL_EPISODES))
        factors = factors_of(env, (observation for episode in episodes for observation in episode))
        return env.spec.id if env.spec else recipe.env_id, factors, picture(env, recipe)
