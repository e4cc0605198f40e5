"""What agents see. An observer belongs to one game and is called once after every step.

What it returns holds until the next call.
"""

import struct
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from collect.atari.emulator import Emulator
from collect.atari.reward_shaping import SHAPING

Observer = Callable[[], np.ndarray]

SIDE = 84


class RamFeatures:
    """The few variables from RAM that `SHAPING` names for the game."""

    def __init__(self, emulator: Emulator) -> None:
        self.emulator, self.features = emulator, SHAPING[emulator.name].features
        self.ram = emulator.ram
        self.seen = np.array(self.features(self.ram, self.ram), np.float32)
        self.fill = partial(struct.Struct(f"{len(self.seen)}f").pack_into, self.seen.data, 0)

    def __call__(self) -> np.ndarray:
        before, self.ram = self.ram, self.emulator.ram
        self.fill(*self.features(self.ram, before))
        return self.seen


class Pixels:
    """Mnih et al.'s input, to the bit as stable-baselines3 makes it: uint8 (84, 84, stack).

    That is the maximum of the last two RGB frames, in grey, scaled by area. A table holds the grey
    for each pair of palette entries, so no RGB frame is ever made.
    """

    def __init__(self, emulator: Emulator, stack: int = 4) -> None:
        self.emulator = emulator
        palette = emulator.palette
        self.pair_grey = cv2.cvtColor(np.maximum(palette[:, None], palette), cv2.COLOR_RGB2GRAY)
        self.grey = self.pair_grey.diagonal().copy()
        self.frames: list[np.ndarray] = [np.zeros((SIDE, SIDE), np.uint8)] * stack

    def __call__(self) -> np.ndarray:
        screen, earlier = self.emulator.screen, self.emulator.earlier_screen
        grey = cv2.LUT(screen, self.grey)
        if self.emulator.frame_skip > 1:
            moved = np.flatnonzero(screen != earlier)
            grey.put(moved, self.pair_grey[screen.take(moved), earlier.take(moved)])
        small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        self.frames = [*self.frames[1:], small]
        return cv2.merge(self.frames).reshape(SIDE, SIDE, -1)
