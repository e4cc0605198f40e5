"""One emulator, with frame skip and sticky actions done here so that both are on record."""

import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms

from collect.atari.games import GAMES, Game

NTSC, PAL = np.frombuffer(
    bytes.fromhex(Path(__file__).with_name("palettes.txt").read_text()), np.uint8
).reshape(2, 256, 3)
PAL_HEIGHT = 250

MAX_NOOPS = 31
MAX_FRAMES = 108_000  # half an hour of play, the usual cap


class Emulator:
    """After `step`, `screen` and `ram` are the last frame's, and `earlier_*` the one before."""

    def __init__(self, name: str, frame_skip: int = 4, sticky: float = 0.0) -> None:
        self.name, self.frame_skip, self.sticky = name, frame_skip, sticky
        self.game = GAMES.get(name, Game())
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale = ALEInterface()
        self.ale.setInt("random_seed", 0)
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.loadROM(str(roms.get_rom_path(name)))
        # ALE takes a plain number faster than one of its `Action`s.
        self.actions = [action.value for action in self.ale.getMinimalActionSet()]
        self.action_names = [Action(action).name for action in self.actions]
        self.screen = self.ale.getScreen()
        self.earlier_screen = self.ale.getScreen()
        self._ram = self.ale.getRAM()
        self.palette = PAL if len(self.screen) == PAL_HEIGHT else NTSC
        self._start = self.ale.cloneState(include_rng=True)

    def reset(
        self,
        rng: np.random.Generator,
        earlier: bool = True,
        watch: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        """Start a game. The screen is stale until the first step, and `earlier_*` unless asked.

        `watch` is given every frame of every step.
        """
        # Loading the ROM again takes 0.1 s. A reset alone keeps traces of earlier games, and so
        # does a restored state alone (in Q*bert and Tetris); together they leave none.
        self.ale.restoreState(self._start)
        self.ale.reset_game()
        self.ale.restoreState(self._start)
        self.rng, self._earlier, self._watch = rng, earlier, watch
        # Breakout picks its serve by the frame count, which whole steps would never vary.
        self.noops = int(rng.integers(MAX_NOOPS + 1))
        for _ in range(self.noops):
            self.ale.act(Action.NOOP)
        self.ram = self.earlier_ram = self.ale.getRAM().tobytes()
        self.action = self.delay = self.frames = self.idle = 0

    def step(self, action: int) -> int:
        """Hold an action for `frame_skip` frames, and return the raw reward.

        With sticky actions the old action stays on for the first `delay` frames. `self.action` is
        the one that was on in the last frame.
        """
        act = self._act_and_watch if self._watch else self.ale.act
        old, skip = self.action, self.frame_skip
        delay = 0
        while self.sticky and action != old and delay < skip and self.rng.random() < self.sticky:
            delay += 1
        self.action, self.delay = (old, 0) if delay == skip else (action, delay)

        reward = 0
        for frame in range(skip - 1):
            reward += act(self.actions[old if frame < delay else action])
        if self._earlier:
            self.earlier_ram = self._read(self.earlier_screen)
        reward += act(self.actions[self.action])
        self.ram = self._read(self.screen)

        self.frames += skip
        self.idle = 0 if reward else self.idle + skip
        return reward

    def _act_and_watch(self, action: int) -> int:
        assert self._watch
        reward = self.ale.act(action)
        self._watch(self.ale.getScreen())
        return reward

    def _read(self, screen: np.ndarray) -> bytes:
        """Fill `screen`, and return the RAM."""
        self.ale.getScreen(screen)
        self.ale.getRAM(self._ram)
        return self._ram.tobytes()

    def ending(self) -> str | None:
        """Why the game has ended, if it has."""
        if self.ale.game_over():
            return "game over"
        if self.idle >= self.game.patience:
            return "cut: no longer scoring"
        if self.frames >= MAX_FRAMES:
            return "cut: time limit"
        return None

    def merged_screen(self) -> np.ndarray:
        """Each pixel from the brighter of the last two frames. Brightness is the low four bits."""
        merged = self.screen.copy()
        np.copyto(merged, self.earlier_screen, where=self.earlier_screen & 15 > merged & 15)
        return merged


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.emulator = lru_cache(maxsize=1)(Emulator)


_per_thread = _PerThread()  # a Dask worker may play in several threads


def emulator_for(name: str, frame_skip: int, sticky: float) -> Emulator:
    """This thread's emulator, which is kept from game to game."""
    return _per_thread.emulator(name, frame_skip, sticky)
