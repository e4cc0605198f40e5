"""Where the thing that the player moves is on the screen, in AtariARI's other 19 games.

AtariARI's own bytes do not always say. Asteroids packs a position into two nibbles, the players of
Tennis swap bytes when they change ends, and Demon Attack and Private Eye keep it in another byte.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Value = Callable[[bytes], int] | int
"""A function of RAM, or a constant."""

# The avatar counts as drawn if its colour is in this box, in pixels from its top left corner.
ROWS, COLUMNS = (-2, 20), (-2, 10)


@dataclass(frozen=True)
class Avatar:
    colour: Value
    """A palette index that it is drawn with."""
    x: Value
    """Its left edge. A constant is not stored as a factor."""
    y: Value
    """Its top edge."""
    ahead: bool = False
    """Whether RAM is a frame ahead of the screen."""
    name: str = "player"

    def factors(self, ram: bytes, earlier_ram: bytes, screen: np.ndarray) -> dict[str, float]:
        """Its coordinates in one frame, which are NaN unless it is drawn there."""
        ram = earlier_ram if self.ahead else ram
        colour, x, y = (v(ram) if callable(v) else v for v in (self.colour, self.x, self.y))
        top, bottom, left, right = np.maximum(0, [*np.add(y, ROWS), *np.add(x, COLUMNS)])
        drawn = colour in screen[top:bottom, left:right]
        return {
            f"{self.name}_{letter}": value if drawn else math.nan
            for letter, axis, value in [("x", self.x, x), ("y", self.y, y)]
            if callable(axis)
        }


def fine(byte: int) -> int:
    """The console's fine shift to the left, from -8 to 7, which is kept in the high nibble."""
    return (byte >> 4 ^ 8) - 8


def asteroids_x(ram: bytes) -> int:
    coarse, left_half = divmod(ram[73] & 15, 2)
    return 15 * coarse - fine(ram[73]) + (-5 if left_half else 82)


AVATARS = {
    "asteroids": Avatar(76, asteroids_x, lambda ram: 2 * ram[74] + 18),
    "berzerk": Avatar(60, lambda ram: ram[19] + 4, lambda ram: ram[11] + 5, ahead=True),
    "bowling": Avatar(88, lambda ram: ram[29] + 8, lambda ram: 141 - 2 * ram[40]),
    "boxing": Avatar(12, lambda ram: ram[32] + 5, lambda ram: ram[34] + 38),
    "demon_attack": Avatar(86, lambda ram: 15 * (ram[16] & 15) - fine(ram[16]) + 12, 174),
    "freeway": Avatar(30, 44, lambda ram: 193 - ram[14]),
    "frostbite": Avatar(36, lambda ram: ram[102], lambda ram: ram[100] + 29),
    "hero": Avatar(152, lambda ram: ram[27] + 1, lambda ram: 139 - ram[31]),
    "montezuma_revenge": Avatar(70, lambda ram: ram[42] - 1, lambda ram: 310 - ram[43], ahead=True),
    "ms_pacman": Avatar(42, lambda ram: ram[10] - 12, lambda ram: ram[16] + 1, ahead=True),
    "pitfall": Avatar(200, lambda ram: ram[97] + 1, lambda ram: ram[105] + 72),
    "private_eye": Avatar(74, lambda ram: ram[63], lambda ram: 151 - ram[97]),
    "qbert": Avatar(52, lambda ram: ram[43] - 3, lambda ram: ram[67] - 6, ahead=True),
    "riverraid": Avatar(28, lambda ram: ram[51] + 1, 145, ahead=True),
    "seaquest": Avatar(24, lambda ram: ram[70], lambda ram: ram[97] + 33),
    "tennis": Avatar(
        76, lambda ram: ram[26 + ram[80] % 2] - 1, lambda ram: 166 - ram[24 + ram[80] % 2]
    ),
    "venture": Avatar(  # a dot in the halls (rooms 8 and 9), and a red face in the other rooms
        lambda ram: 84 if ram[90] >= 8 else 66,
        lambda ram: ram[85 if ram[90] >= 8 else 79] - 1,
        lambda ram: 2 * ram[26 if ram[90] >= 8 else 20] + 25,
    ),
    "video_pinball": Avatar(118, lambda ram: ram[67], lambda ram: ram[68] - 3, name="ball"),
    "yars_revenge": Avatar(124, lambda ram: ram[32], lambda ram: ram[31] + 3),
}
