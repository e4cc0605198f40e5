"""AtariARI's labels, and the players' positions against the pixels."""

import sys

import numpy as np
import pytest

from collect.atari import command as atari
from collect.atari.avatars import AVATARS
from collect.atari.emulator import Emulator
from collect.atari.games import GAMES
from collect.shards import atariari, open_folder


def test_the_table_has_the_benchmarks_games_and_categories():
    assert len(atariari.GAMES) == 22 and set(atariari.GAMES) == set(GAMES)
    breakout = {name: [*group.values()] for name, group in atariari.categories("breakout").items()}
    assert breakout == {
        "agent": [72],
        "small_object": [99, 101],
        "display": [84],
        "misc": [77, *range(30)],
    }
    assert atariari.variables("freeway")["enemy_car_x_9"] == 117


@pytest.mark.parametrize("game", AVATARS)
def test_the_player_is_where_its_factors_say(game, monkeypatch, tmp_path):
    monkeypatch.setattr(sys.modules[Emulator.__module__], "MAX_FRAMES", 1000)
    atari.record(game, atari.Options(episodes=1, workers=1, out=tmp_path))
    [shard] = open_folder(tmp_path)
    avatar, labels = AVATARS[game], atariari.variables(game)
    assert set(shard.factor_names) == set(labels)
    place = []
    for letter, fixed in [("x", avatar.x), ("y", avatar.y)]:
        name = f"{avatar.name}_{letter}"
        found = labels.pop(name, None) is not None
        place.append(shard.array(f"factors/{name}") if found else np.full(shard.length, fixed))
    for name, byte in labels.items():
        assert np.array_equal(shard.array(f"factors/{name}"), shard.array("ram")[:, byte])

    # Cut out at wrong positions, the player would wander, and no pixel would mostly be its own.
    drawn = np.flatnonzero(np.isfinite(np.sum(place, axis=0)))
    x, y = np.array(place)[:, drawn].astype(int)
    colour = 84 if game == "venture" else avatar.colour  # this game stays in the hall
    own = np.pad(shard.stored(drawn) == colour, [(0, 0), (12, 12), (0, 8)])
    cut = np.array([own[row, 12 + y[row] :, x[row] :][:12, :8] for row in range(len(drawn))])
    assert len(drawn) > 30 and max(np.ptp(x), np.ptp(y)) >= 6
    assert cut.mean(axis=0).max() > 0.65
