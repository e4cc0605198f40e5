"""The RAM labels of AtariARI (Anand et al. 2019) for its 22 games, mistakes included.

Games go by ALE's names, which a shard stores as `game`. This module needs no emulator.
"""

import tomllib
from pathlib import Path

_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

GAMES = tuple(_TABLE)


def categories(game: str) -> dict[str, dict[str, int]]:
    """Category, then variable, then byte of RAM. Asteroids' byte 60 is in two categories.

    The categories are `agent`, `small_object`, `other_object`, `display` (score, clock, lives and
    meters) and `misc`. A game has only those in which it has a variable.
    """
    return {category: _numbered(entries) for category, entries in _TABLE[game].items()}


def variables(game: str) -> dict[str, int]:
    """The byte of RAM that holds each variable."""
    return {name: byte for group in categories(game).values() for name, byte in group.items()}


def _numbered(entries: dict[str, int | list[int]]) -> dict[str, int]:
    flat = {}
    for name, where in entries.items():
        if isinstance(where, int):
            flat[name] = where
        else:
            flat |= {f"{name}_{index}": byte for index, byte in enumerate(where)}
    return flat
