"""AtariARI's episodes are lives. These are the lives that the emulator reports, read from RAM."""

from collections.abc import Callable

import numpy as np

# From RAM as integers (128, N) to the lives left, give or take a constant. Other games have none.
LIVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "asteroids": lambda ram: ram[60] >> 4,
    "berzerk": lambda ram: ram[90].astype(np.int8),
    "breakout": lambda ram: ram[57],
    "demon_attack": lambda ram: ram[114],
    "frostbite": lambda ram: ram[76] & 15,
    "hero": lambda ram: ram[51],
    "montezuma_revenge": lambda ram: ram[58] & 7,
    "ms_pacman": lambda ram: ram[123] & 7,
    "pitfall": lambda ram: np.bitwise_count(ram[0] >> 4).astype(int),
    "qbert": lambda ram: ram[8].astype(np.int8),
    "riverraid": lambda ram: np.select([ram[64] == 88, ram[64] == 89], [3, 0], ram[64] // 8),
    "seaquest": lambda ram: ram[59],
    "space_invaders": lambda ram: ram[73],
    "venture": lambda ram: ram[70] & 7,
    "video_pinball": lambda ram: (ram[40] & 1) - (ram[25] & 7),
    "yars_revenge": lambda ram: ram[30] >> 4,
}


def number_lives(game: str, ram: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """For each frame of whole games in order, the number of its life among them all."""
    new = np.diff(episode) != 0
    if game in LIVES:
        new |= np.diff(LIVES[game](ram.T.astype(int))) < 0
    return np.r_[0, np.cumsum(new)]
