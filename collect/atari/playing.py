"""Playing one whole game, and recording it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ale_py
import numpy as np

from collect.atari.agents import Agent
from collect.atari.emulator import Emulator, emulator_for
from collect.atari.flicker import Deflicker
from collect.atari.policy import Policy
from collect.atari.serving import Server
from collect.shards import Episode, PackedFrames

# A good agent undoes a rare random move before it matters, so it repeats whole games and stays
# in loops. Epsilon is raised to this in a game's first frames, and when the scoring has stopped.
RAISED_EPSILON = 0.15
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
    deflicker: bool = False
    agent_name: str = ""

    @property
    def emulator(self) -> Emulator:
        return emulator_for(self.game, self.frame_skip, self.sticky)

    def play(self, number: int, watch: Callable[[np.ndarray], None] | None = None) -> Iterator[int]:
        """Play game `number` on `self.emulator`, and yield the raw reward after each step."""
        emulator, agent = self.emulator, self.agent
        rng = np.random.default_rng([self.seed, number])
        sees_pixels = agent is not None and bool(agent.convolutions)
        ahead = bool(emulator.game.ahead or emulator.game.avatar)
        emulator.reset(rng, sees_pixels or self.merge or ahead, watch)
        server, patience = Server(emulator), emulator.game.patience
        policy = Policy(agent, emulator, break_ties=self.epsilon > 0) if agent else None
        raised = max(self.epsilon, RAISED_EPSILON) if self.epsilon else 0
        observation = None
        while not emulator.ending():
            action = server.action()
            if action is None:
                settled = emulator.frames >= EARLY_FRAMES and emulator.idle <= patience / 3
                epsilon = self.epsilon if settled else raised
                if policy is None or observation is None or rng.random() < epsilon:
                    action = int(rng.integers(len(emulator.actions)))
                else:
                    action = policy.action(observation)
            yield emulator.step(action)
            observation = policy.observe() if policy else None

    def record(self, number: int) -> list[Episode]:
        """Game `number`, as the contents of a shard."""
        emulator = self.emulator
        frames, avatar = PackedFrames(emulator.screen.shape), emulator.game.avatar
        rams: list[bytes] = []  # two for each step: its last frame's, and the one before's
        steps: list[int] = []
        places: list[dict[str, float]] = []

        def store(screen: np.ndarray) -> None:
            if avatar:
                row = 2 * len(frames)
                places.append(avatar.factors(rams[row], rams[row + 1], screen))
            frames.append(screen.ravel().data)

        deflicker = Deflicker(self.frame_skip, store) if self.deflicker else None
        for reward in self.play(number, deflicker.add if deflicker else None):
            rams += emulator.ram, emulator.earlier_ram
            steps += emulator.action, emulator.delay, reward
            if not deflicker:
                store(emulator.merged_screen() if self.merge else emulator.screen)
        if deflicker:
            deflicker.finish()
        assert np.array_equal(emulator.palette[emulator.screen], emulator.ale.getScreenRGB())

        both = np.frombuffer(b"".join(rams), np.uint8).reshape(len(frames), 2, -1)
        ram, earlier_ram = both.swapaxes(0, 1)
        shown, ahead = ram.astype(int).T, list(emulator.game.ahead)
        shown[ahead] = earlier_ram.T[ahead]
        actions, delays, rewards = np.array(steps, np.int32).reshape(-1, 3).T
        extras: dict[str, np.ndarray]
        extras = {"ram": ram, "action": actions.astype(np.uint8), "reward": rewards}
        if self.sticky:
            extras["delay"] = delays.astype(np.uint8)
        factors = {name: factor(shown) for name, factor in emulator.game.factors.items()}
        if places:
            factors |= {name: np.array([place[name] for place in places]) for name in places[0]}
        attrs = {
            "agent": self.agent_name,
            "noops": emulator.noops,
            "ending": emulator.ending(),
            "action_names": emulator.action_names,
            "ale_py_version": ale_py.__version__,
        }
        return [Episode(number, frames, factors=factors, extras=extras, attrs=attrs)]
