"""What is known about each game. To give a game factors, add an entry to `GAMES`."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
from ale_py import roms

from collect.atari.avatars import AVATARS, Avatar
from collect.errors import UserError, require
from collect.shards import atariari

Factor = Callable[[np.ndarray], np.ndarray]
"""From RAM as integers (128, N), so that `ram[57]` is byte 57 of every frame, to (N,) values."""


@dataclass(frozen=True)
class Game:
    factors: dict[str, Factor] = field(default_factory=dict)
    avatar: Avatar | None = None
    """Its coordinates replace any factors of the same names."""
    ahead: tuple[int, ...] = ()
    """Bytes that are a frame ahead of the screen. Factors get their earlier values."""
    steady: bool = False
    """Known never to flicker, which saves the search for flicker."""
    waiting: Callable[[bytes], bool] | None = None
    """Whether the game stands still until somebody serves."""
    patience: int = 18_000
    """Emulator frames without a reward after which the game is cut: five minutes."""


def only(present: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(present, values, np.nan)


def decimal(byte: np.ndarray) -> np.ndarray:
    """Two digits in binary-coded decimal."""
    return 10 * (byte >> 4) + (byte & 15)


def breakout_ball(ram: np.ndarray) -> np.ndarray:
    return (ram[101] > 0) & (ram[101] <= 185)  # lower down it is off the screen


def pong_ball(ram: np.ndarray) -> np.ndarray:
    return (ram[54] > 44) & (ram[54] < 208)


def cannon(ram: np.ndarray) -> np.ndarray:
    """It blinks before each life, by a countdown."""
    return (ram[42] & 1 == 0) | (ram[74] & 8 > 0)


# In these three, positions are the left or top edge in pixels, and NaN while a thing is not drawn.
GAMES = {
    "breakout": Game(
        factors={
            "paddle_x": lambda ram: ram[72] - 47,
            "ball_x": lambda ram: only(breakout_ball(ram), ram[99] - 49),
            "ball_y": lambda ram: only(breakout_ball(ram), ram[101] + 9),
            "lives": lambda ram: ram[57].clip(min=1),  # the game ends before a 0 is drawn
            "score": lambda ram: 100 * decimal(ram[76]) + decimal(ram[77]),
            "bricks": lambda ram: (np.bitwise_count(ram[:36]).sum(0) - 24) / 2,
        },
        ahead=(57,),
        waiting=lambda ram: ram[101] == 0,
        patience=4_000,
        steady=True,
    ),
    "pong": Game(
        factors={
            "player_y": lambda ram: (ram[51] - 13) // 2 * 2,
            "opponent_y": lambda ram: only(ram[50] >= 34, ram[50] - 15),
            "ball_x": lambda ram: only(pong_ball(ram), ram[49] - 49),
            "ball_y": lambda ram: only(pong_ball(ram), ram[54] - 14),
            "player_score": lambda ram: ram[14],
            "opponent_score": lambda ram: ram[13],
        },
        steady=True,
    ),
    "space_invaders": Game(
        factors={
            "cannon_x": lambda ram: only(cannon(ram), ram[28] - 1),
            "invaders_x": lambda ram: only(ram[17] > 0, ram[26] - 1),
            "invaders": lambda ram: ram[17],
            "lives": lambda ram: ram[73],
            "score": lambda ram: 100 * decimal(ram[102]) + decimal(ram[104]),
        },
        ahead=(28,),
    ),
}
GAMES |= {
    game: Game({name: itemgetter(byte) for name, byte in atariari.variables(game).items()}, avatar)
    for game, avatar in AVATARS.items()
}

TWO_PLAYERS_ONLY = {"combat", "joust", "maze_craze", "warlords"}  # ALE exits on loading these


def resolve(typed: str) -> str:
    """ALE's name for a game typed as `pong`, `Pong`, `ALE/Pong-v5` or `PongNoFrameskip-v4`."""
    names = {name.replace("_", ""): name for name in roms.get_all_rom_ids()}
    bare = re.sub(r"^ale/|(-ram)?(noframeskip|deterministic)?(-v\d)?$", "", typed.strip().lower())
    key = re.sub(r"[\W_]", "", bare)
    if key not in names:
        near = [names[name] for name in difflib.get_close_matches(key, names)]
        mend = f"did you mean {' or '.join(near)}?" if near else "see ale.farama.org/environments."
        raise UserError(f"ALE has no game {typed!r}; {mend}")
    require(
        names[key] not in TWO_PLAYERS_ONLY,
        f"{names[key]} has no mode for one player; choose another game.",
    )
    return names[key]
