"""How the small DQNs learn each game: what they see of RAM, and what they are rewarded for.

Every function takes the RAM now and one step ago. What an agent sees is scaled to about -1 to 1.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

SPEEDS = struct.Struct(">hh")  # of Breakout's ball, in 256ths of a pixel a frame


@dataclass(frozen=True)
class Shaping:
    features: Callable[[bytes, bytes], list[float]]
    reward: Callable[[bytes, bytes], float]
    """A negative reward also ends the training episode."""
    steps: int
    tie: float = 0.0
    """In play, Q-values this near count as tied. Without it, whole games of Breakout recur."""


def breakout_features(now: bytes, before: bytes) -> list[float]:
    paddle, knob, x, y = now[72], 235 - now[70], now[99], now[101]  # the paddle lags its knob
    down, left = SPEEDS.unpack_from(now, 103)
    dx, dy = -left / 64, down / 64  # pixels a step
    falling = dy > 0
    wait = (178 - y) / dy if falling and y < 178 else 0.0
    landing = 199 - abs((x + dx * wait - 57) % 284 - 142)  # after bouncing off the side walls
    turn = (landing - knob - 6) / 16
    return [
        (paddle - 123) / 70,
        (knob - paddle) / 16,
        now[108] - 7,  # the paddle's width
        (x - 128) / 70,
        (y - 110) / 80,
        dx / 8,
        dy / 8,
        (x - paddle - 6) / 32,
        falling * (landing - paddle - 6) / 32,
        falling * (-1 if turn < -1 else 1 if turn > 1 else turn),
        falling * (wait < 6) * (1 - wait / 6),
    ]


def breakout_reward(now: bytes, before: bytes) -> float:
    if now[57] < before[57]:
        return -1.0
    return 0.1 * (before[103] < 128 <= now[103] and now[101] > 150)  # the paddle returns the ball


def pong_features(now: bytes, before: bytes) -> list[float]:
    paddle, x, y = now[51], now[49], now[54]
    flying = y > 0 and before[54] > 0
    return [
        (paddle - 120) / 80,
        (paddle - before[51]) / 16,
        (now[50] - 120) / 80,
        flying * (x - 136) / 70,
        flying * (y - 125) / 80,
        flying * (x - before[49]) / 4,
        flying * (y - before[54]) / 8,
        flying * (y - paddle - 6) / 32,
        flying,
    ]


def pong_reward(now: bytes, before: bytes) -> float:
    returned = before[58] > 127 > now[58] and now[54] > 0 and now[49] > 160  # [58] is the x speed
    return (now[14] - before[14]) - (now[13] - before[13]) + 0.3 * returned


def invaders_features(now: bytes, before: bytes) -> list[float]:
    muzzle = now[28] + 5
    features = [(muzzle - 80) / 40, now[85] == 246, now[24] >> 1 & 1, now[16] / 30, now[17] / 36]
    for y, x in [(now[81], now[83]), (now[82], now[84])]:  # the two bombs
        near = y < 100 and abs(x - muzzle) < 20
        features += [near, near * (x - muzzle) / 8, near * (y - 70) / 20]
    rows = now[18:24]
    columns = [now[26] + 5 + 16 * c for c in range(6) if any(row >> c & 1 for row in rows)]
    left = max([x - muzzle for x in columns if x <= muzzle], default=-32)
    right = min([x - muzzle for x in columns if x > muzzle], default=32)
    return [*features, max(left, -32) / 16, min(right, 32) / 16, (now[26] - muzzle + 45) / 40]


def invaders_reward(now: bytes, before: bytes) -> float:
    if now[42] & ~before[42] & 4:  # the cannon starts to explode
        return -1.0
    return 0.2 * (now[17] < before[17])


SHAPING = {
    "breakout": Shaping(breakout_features, breakout_reward, steps=400_000, tie=0.01),
    "pong": Shaping(pong_features, pong_reward, steps=320_000),
    "space_invaders": Shaping(invaders_features, invaders_reward, steps=320_000),
}
