"""An agent at play in one game: what it sees, what each action is worth, and which it takes."""

import numpy as np

from collect.atari.agents import Agent
from collect.atari.emulator import Emulator
from collect.atari.observations import RamFeatures
from collect.atari.reward_shaping import SHAPING


class Policy:
    """Between two calls the emulator pushes NumPy out of the processor's caches, so a step's cost
    is in how much of NumPy it touches. Hence no new arrays, no scalars and no `argmax`.
    """

    def __init__(self, agent: Agent, emulator: Emulator, break_ties: bool = False) -> None:
        self.agent, self.rng, self.observe = agent, emulator.rng, agent.observer(emulator)
        self.layers = [
            (matrix, bias, np.zeros_like(bias), np.empty_like(bias)) for matrix, bias in agent.dense
        ]
        self.last_layer = self.layers.pop()
        sees_features = isinstance(self.observe, RamFeatures)
        self.tie = SHAPING[emulator.name].tie if break_ties and sees_features else 0
        self.ties = np.full(agent.actions, self.tie, np.float32)
        self.noise = np.empty_like(self.ties)

    def values(self, observation: np.ndarray) -> np.ndarray:
        """The Q-value of each action. The array holds until the next call."""
        x = self.agent.convolve(observation) if self.agent.convolutions else observation
        for matrix, bias, zeros, out in self.layers:
            x = np.maximum(np.add(x.dot(matrix, out), bias, out), zeros, out=out)
        matrix, bias, _, out = self.last_layer
        return np.add(x.dot(matrix, out), bias, out)

    def action(self, observation: np.ndarray) -> int:
        values, noise = self.values(observation), self.noise
        if self.tie:
            self.rng.random(None, noise.dtype, noise)
            np.add(values, np.multiply(noise, self.ties, noise), values)
        listed = values.tolist()
        return listed.index(max(listed))
