"""Training a DQN with stable-baselines3, with checkpoints, and keeping the best of them."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import safetensors.numpy
from ale_py.registration import rom_id_to_name
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from collect.atari.agents import Agent
from collect.atari.environment import ShapedEnv
from collect.atari.playing import Player
from collect.console import progress, stderr
from collect.errors import UserError
from collect.files import atomic

CHECKPOINT, BEST = "checkpoint.zip", "agent.safetensors"
CHECKPOINT_STEPS = 40_000
TRIAL_SEED = 1_000_000  # far from the seeds that people collect with, so their scores are unbiased


def ram_dqn(game: str, steps: int, seed: int) -> DQN:
    """A small network on a few variables from RAM, which learns in minutes."""
    return DQN(
        "MlpPolicy",
        make_vec_env(lambda: ShapedEnv(game), n_envs=8),
        policy_kwargs={"net_arch": [128, 128], "optimizer_kwargs": {"fused": True}},
        learning_rate=LinearSchedule(1e-3, 5e-5, end_fraction=1),
        buffer_size=300_000,
        learning_starts=min(5_000, steps // 10),
        batch_size=128,
        gamma=0.97,
        n_steps=3,
        train_freq=1,
        target_update_interval=2_000,
        exploration_fraction=0.15,
        exploration_final_eps=0.01,
        seed=seed,
        device="cpu",
    )


def cnn_dqn(game: str, steps: int, seed: int) -> DQN:
    """The network of Mnih et al. (2015) with the settings of RL Baselines3 Zoo."""
    return DQN(
        "CnnPolicy",
        pixel_env(game),
        learning_rate=1e-4,
        buffer_size=min(100_000, steps),
        learning_starts=min(100_000, steps // 10),
        batch_size=32,
        train_freq=4,
        target_update_interval=1_000,
        exploration_fraction=0.1,
        exploration_final_eps=0.01,
        optimize_memory_usage=True,
        replay_buffer_kwargs={"handle_timeout_termination": False},
        seed=seed,
    )


def pixel_env(game: str, count: int = 1) -> VecEnv:
    """Stable-baselines3's usual Atari environment. Its wrapper skips frames, so ALE must not."""
    no_skip = {"frameskip": 1, "repeat_action_probability": 0.0}
    try:
        envs = make_atari_env(f"ALE/{rom_id_to_name(game)}-v5", count, env_kwargs=no_skip)
    except AssertionError as error:
        raise UserError(
            f"stable-baselines3's wrappers cannot start {game}; collect it with --agent random."
        ) from error
    return VecFrameStack(envs, 4)


def train(model: DQN, game: str, steps: int, trials: int, out: Path) -> float:
    """Train until `steps`, from the checkpoint in `out` if there is one. Returns the best score."""
    if (out / CHECKPOINT).exists():
        resume(model, out / CHECKPOINT)
    if model.num_timesteps < steps:
        with progress("Training", steps, model.num_timesteps) as advance:
            checkpoints = Checkpoints(game, steps, trials, out, advance)
            model.learn(steps - model.num_timesteps, checkpoints, reset_num_timesteps=False)
    return _best_score(out)


class Checkpoints(BaseCallback):
    """Saves checkpoints. Scores swing, so in the second half each one plays trial games."""

    model: DQN

    def __init__(
        self, game: str, steps: int, trials: int, out: Path, advance: Callable[[int], None]
    ) -> None:
        super().__init__()
        self.game, self.steps, self.trials, self.out = game, steps, trials, out
        self.advance = advance

    def _on_step(self) -> bool:
        model, done = self.model, self.num_timesteps
        self.advance(model.n_envs)
        # Checkpoints leave out the replay buffer, so a resumed run refills it before it learns.
        model.gradient_steps = int(self.n_calls * model.n_envs >= model.learning_starts)
        if done >= self.steps or done % min(CHECKPOINT_STEPS, self.steps // 4) < model.n_envs:
            if 2 * done > self.steps:
                self._keep_if_best()
            with atomic(self.out / CHECKPOINT) as partial, partial.open("wb") as file:
                model.save(file)
        return done < self.steps

    def _keep_if_best(self) -> None:
        state = self.model.q_net.state_dict(prefix="q_net.")
        weights = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        player = Player(self.game, Agent(weights), TRIAL_SEED)
        score = fmean(sum(player.play(number)) for number in range(self.trials))
        stderr.print(f"Step {self.num_timesteps:,}: mean score {score:.1f}")
        if not (self.out / BEST).exists() or score > _best_score(self.out):
            metadata = {"game": self.game, "score": str(score), "step": str(self.num_timesteps)}
            with atomic(self.out / BEST) as partial:
                partial.write_bytes(safetensors.numpy.save(weights, metadata))


def _best_score(out: Path) -> float:
    try:
        with safetensors.safe_open(out / BEST, "numpy") as file:
            return float(file.metadata()["score"])
    except (safetensors.SafetensorError, FileNotFoundError) as error:
        raise UserError(
            f"{out / BEST} is broken or missing; use {CHECKPOINT} beside it, or another --out."
        ) from error


def resume(model: DQN, checkpoint: Path) -> None:
    """`DQN.load` would unpickle code; `set_parameters` reads tensors only."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            model.num_timesteps = json.loads(archive.read("data"))["num_timesteps"]
        model.set_parameters(str(checkpoint))
    except Exception as error:
        raise UserError(f"{checkpoint} is broken; delete it to train from the start.") from error
    model.set_random_seed((model.seed or 0) + model.num_timesteps)
