"""Playing one whole game, and recording it."""

from collections.abc import Iterator
from dataclasses import dataclass

import ale_py
import numpy as np

from collect.arcade.agents import Agent
from collect.arcade.emulator import Emulator, emulator_for
from collect.arcade.lessons import LESSONS
from collect.arcade.serving import Server
from collect.arcade.views import Senses
from collect.shards import Episode, PackedFrames

# A good agent undoes a rare random move before it matters, so it repeats whole games and stays
# in loops. Epsilon is raised to this in a game's first frames, and when the scoring has stopped.
RESTLESS_EPSILON = 0.15
EARLY_FRAMES = 1_200


@dataclass(frozen=True)
class Player:
    """Everything that a game depends on, apart from its number."""

    game: str
    agent: Agent | None
    """None plays at random."""
    seed: int = 0
    epsilon: float = 0.01
    frame_skip: int = 4
    sticky: float = 0.0
    merge: bool = False
    agent_name: str = ""

    @property
    def emulator(self) -> Emulator:
        return emulator_for(self.game, self.frame_skip, self.sticky)

    def play(self, number: int) -> Iterator[int]:
        """Play game `number` on `self.emulator`, and yield the raw reward after each step."""
        emulator, agent = self.emulator, self.agent
        rng = np.random.default_rng([self.seed, number])
        emulator.reset(rng)
        server = Server(emulator)
        view = agent.view(emulator) if agent else None
        observation = None
        tie = LESSONS[self.game].tie if isinstance(view, Senses) and self.epsilon else 0
        while not emulator.ending():
            action = server.action()
            if action is None:
                if agent is None or observation is None or rng.random() < self._epsilon(emulator):
                    action = int(rng.integers(len(emulator.actions)))
                else:
                    values = agent.values(observation)
                    if tie:
                        values += tie * rng.random(len(values), np.float32)
                    action = int(values.argmax())
            yield emulator.step(action)
            observation = view() if view else None

    def _epsilon(self, emulator: Emulator) -> float:
        restless = emulator.frames < EARLY_FRAMES or emulator.idle > emulator.game.patience / 3
        return max(self.epsilon, RESTLESS_EPSILON) if restless and self.epsilon else self.epsilon

    def record(self, number: int) -> list[Episode]:
        """Game `number`, as the contents of a shard."""
        emulator = self.emulator
        frames = PackedFrames(emulator.screen.shape)
        rams, steps = bytearray(), []
        for reward in self.play(number):
            frames.append(emulator.merged_screen() if self.merge else emulator.screen)
            rams += emulator.ram + emulator.earlier_ram
            steps.append((emulator.action, emulator.delay, reward))
        assert np.array_equal(emulator.palette[emulator.screen], emulator.ale.getScreenRGB())

        ram, earlier_ram = np.frombuffer(rams, np.uint8).reshape(len(steps), 2, -1).swapaxes(0, 1)
        shown, ahead = ram.T.astype(int), list(emulator.game.ahead)
        shown[ahead] = earlier_ram.T[ahead]
        actions, delays, rewards = np.array(steps, np.int32).T
        extras = {"ram": ram, "action": actions.astype(np.uint8), "reward": rewards}
        if self.sticky:
            extras["delay"] = delays.astype(np.uint8)
        factors = {name: factor(shown) for name, factor in emulator.game.factors.items()}
        attrs = {
            "agent": self.agent_name,
            "noops": emulator.noops,
            "ending": emulator.ending(),
            "action_names": emulator.action_names,
            "ale_py_version": ale_py.__version__,
        }
        return [Episode(number, frames, factors=factors, extras=extras, attrs=attrs)]
