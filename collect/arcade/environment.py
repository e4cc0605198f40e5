"""The gymnasium environment in which the small DQNs learn."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from collect.arcade.emulator import Emulator
from collect.arcade.lessons import LESSONS
from collect.arcade.serving import Server
from collect.arcade.views import Senses


class LessonEnv(gymnasium.Env[np.ndarray, np.int64]):
    """A game seen and rewarded as its lesson says.

    An episode ends at each mistake, and the next one carries on with the same game.
    """

    def __init__(self, game: str) -> None:
        self.emulator, self.lesson = Emulator(game), LESSONS[game]
        self._new_game()
        self.action_space = spaces.Discrete(len(self.emulator.actions))
        self.observation_space = spaces.Box(-16, 16, self.view().shape, np.float32)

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
        reward = self.lesson.reward(self.emulator.ram, before)
        return self._until_agents_turn(), reward, reward < 0, bool(self.emulator.ending()), {}

    def _new_game(self) -> None:
        self.emulator.reset(self.np_random)
        self.server, self.view = Server(self.emulator), Senses(self.emulator)

    def _until_agents_turn(self) -> np.ndarray:
        observation = self.view()
        while not self.emulator.ending() and (action := self.server.action()) is not None:
            self.emulator.step(action)
            observation = self.view()
        return observation.copy()
