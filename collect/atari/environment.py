"""The gymnasium environment in which the small DQNs learn."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from collect.atari.emulator import Emulator
from collect.atari.observations import RamFeatures
from collect.atari.reward_shaping import SHAPING
from collect.atari.serving import Server


class ShapedEnv(gymnasium.Env[np.ndarray, np.int64]):
    """A game seen and rewarded as `SHAPING` says.

    An episode ends at each mistake, and the next one carries on with the same game.
    """

    def __init__(self, game: str) -> None:
        self.emulator, self.shaping = Emulator(game), SHAPING[game]
        self._new_game()
        self.action_space = spaces.Discrete(len(self.emulator.actions))
        self.observation_space = spaces.Box(-16, 16, self.observe().shape, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self.emulator.ending():
            self._new_game()
        return self._until_agents_turn(), {}

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        before = self.emulator.ram
        self.emulator.step(int(action))
        reward = self.shaping.reward(self.emulator.ram, before)
        return self._until_agents_turn(), reward, reward < 0, bool(self.emulator.ending()), {}

    def _new_game(self) -> None:
        self.emulator.reset(self.np_random)
        self.server, self.observe = Server(self.emulator), RamFeatures(self.emulator)

    def _until_agents_turn(self) -> np.ndarray:
        observation = self.observe()
        while not self.emulator.ending() and (action := self.server.action()) is not None:
            self.emulator.step(action)
            observation = self.observe()
        return observation.copy()
