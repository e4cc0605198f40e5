"""Shards against a bare emulator, and every factor against the pixels."""

import sys
import zlib
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from ale_py import ALEInterface, roms
from scipy import ndimage

from collect.atari import command as atari
from collect.atari import games, loading
from collect.atari.agents import Agent
from collect.atari.emulator import Emulator
from collect.atari.playing import Player
from collect.errors import UserError
from collect.shards import open_folder

SAMPLE = Path(__file__).parents[2] / "data" / "shard-000000.h5"


@pytest.fixture(scope="module")
def played(tmp_path_factory, datasets):
    """One game of the shipped agent: its shard, and its datasets by their short names."""

    @cache
    def play(game):
        out = tmp_path_factory.mktemp(game)
        with pytest.MonkeyPatch.context() as patch:
            if game == "pong":  # its games are long
                patch.setattr(sys.modules[Emulator.__module__], "MAX_FRAMES", 12_000)
            atari.record(game, atari.Options(episodes=1, out=out))
        [shard] = open_folder(out)
        return shard, {name.split("/")[-1]: v for name, v in datasets(shard.path).items()}

    return play


def replay(shard):
    """The RGB of the last two frames, the RAM and the reward of each step, from a bare emulator."""
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(str(roms.get_rom_path(shard.attrs["game"])))
    codes, skip, old = ale.getMinimalActionSet(), shard.attrs["frame_skip"], 0
    for _ in range(shard.attrs["noops"]):
        ale.act(0)
    delays = shard.array("delay") if shard.attrs["sticky"] else [0] * shard.length
    for action, delay in zip(shard.array("action"), delays, strict=True):
        reward = sum(ale.act(codes[old if i < delay else action]) for i in range(skip - 1))
        earlier = ale.getScreenRGB()
        reward += ale.act(codes[action])
        yield earlier, ale.getScreenRGB(), ale.getRAM(), reward
        old = action
    assert ale.game_over() == (shard.attrs["ending"] == "game over")


def first(mask):
    """Where each row of a mask is first true, or NaN."""
    return np.where(mask.any(1), mask.argmax(1), np.nan)


def assert_labels(values, pictures):
    """Equal values have equal pictures, and different values different ones."""
    seen = {(value, picture.tobytes()) for value, picture in zip(values, pictures, strict=True)}
    assert len(seen) == len(set(values)) == len({picture for _, picture in seen}) > 1


@pytest.mark.parametrize(
    "game, options",
    [
        ("breakout", []),
        ("breakout", ["--sticky", 0.5, "--frame-skip", 3]),
        ("breakout", ["--frame-skip", 1]),
        ("space_invaders", ["--merge"]),
        ("berzerk", ["--keep-flicker"]),
        ("air_raid", ["--frame-skip", 8, "--keep-flicker"]),  # PAL: another palette and 250 lines
    ],
)
def test_shards_hold_what_the_emulator_gives(command, datasets, tmp_path, game, options):
    command(
        "collect.atari",
        game,
        "--agent=random",
        "--episodes=2",
        "--workers=1",
        "--out",
        tmp_path,
        *options,
    )
    shard = open_folder(tmp_path)[1]  # the second game on its emulator
    data = datasets(shard.path)
    for row, (earlier, screen, ram, reward) in enumerate(replay(shard)):
        stored = data["palette"].take(data["frames"][row], axis=0)
        if shard.attrs["merge"]:
            assert ((stored == screen) | (stored == earlier)).all()
            assert np.array_equal(stored[..., 0] > 0, (screen | earlier)[..., 0] > 0)
        else:
            assert np.array_equal(stored, screen)
        assert np.array_equal(data["ram"][row], ram) and data["reward"][row] == reward
    assert ("delay" in data and data["delay"].any()) == ("--sticky" in options)


def test_breakout_is_a_whole_good_game_in_little_room(played):
    shard, data = played("breakout")
    assert data["score"][-1] > 300 and shard.attrs["ending"] == "game over"
    assert set(data["lives"]) == {1, 2, 3, 4, 5} and data["ram"][-1, 57] == 0
    assert (data["paddle_x"].min(), data["paddle_x"].max()) == (8, 144)
    assert shard.path.stat().st_size / shard.length <= 600


def test_breakout_factors_agree_with_the_pixels(played):
    _, data = played("breakout")
    frames, x, y = data["frames"], data["ball_x"], data["ball_y"]

    paddle = (frames[:, 189:193, 8:152] > 0).all(1)
    ball_beside = (y > 185) & (y < 193)
    assert np.array_equal((8 + first(paddle))[~ball_beside], data["paddle_x"][~ball_beside])

    cells = (frames[:, 57:93, 8:152] > 0).reshape(-1, 6, 6, 18, 8)
    assert np.array_equal((cells.mean((2, 4)) > 0.5).sum((1, 2)), data["bricks"])

    field = frames[:, :189, :152] > 0
    field[:, :32] = field[:, 57:93] = field[:, :, :8] = False
    assert not field[np.isnan(x)].any() and np.array_equal(np.isnan(x), np.isnan(y))
    clear = (x >= 8) & (x <= 150) & (((y > 32) & (y < 54)) | ((y > 93) & (y < 186)))
    assert clear.mean() > 0.5
    low = (x >= 8) & (x <= 150) & (y > 191)
    assert (frames[low, 193:, 8:152] > 0).any((1, 2)).all()
    assert np.array_equal(first(field.any(1))[clear], x[clear])
    assert np.abs(first(field.any(2)) - y)[clear].max() <= 1

    # The rewards say what the score's digits are, and lives is drawn with the same digits.
    assert np.array_equal(data["score"], data["reward"].cumsum())
    assert_labels(data["lives"], frames[:, 5:15, 100:112])
    drawn = data["reward"] == 0  # the score is drawn a frame after it changes
    score = data["score"][drawn]
    digits = {36: score // 100, 52: score // 10 % 10, 68: score % 10, 100: data["lives"][drawn]}
    glyphs = [frames[drawn, 5:15, left : left + 12] for left in digits]
    assert_labels(np.concatenate(list(digits.values())), np.concatenate(glyphs))


def test_pong_factors_agree_with_the_pixels(played):
    _, data = played("pong")
    court = data["frames"][:, 34:194]
    player, opponent, ball = court == 200, court == 56, court == 14
    for name, paddle in [("player_y", player), ("opponent_y", opponent)]:
        top = np.maximum(data[name], 34)  # paddles slide under the wall
        np.testing.assert_allclose(34 + first(paddle.any(2)), top, atol=0)
    clear = data["ball_y"] != 31  # there the wall may hide the ball's last line
    top = np.maximum(data["ball_y"], 34)
    np.testing.assert_allclose(first(ball.any(1))[clear], data["ball_x"][clear], atol=0)
    np.testing.assert_allclose(34 + first(ball.any(2))[clear], top[clear], atol=1)

    assert np.array_equal(data["player_score"], (data["reward"] > 0).cumsum())
    assert np.array_equal(data["opponent_score"], (data["reward"] < 0).cumsum())
    drawn = data["reward"] == 0
    assert_labels(data["player_score"][drawn], data["frames"][drawn, 1:22, 80:])
    assert_labels(data["opponent_score"][drawn], data["frames"][drawn, 1:22, 10:80])


def test_space_invaders_factors_agree_with_the_pixels(played):
    _, data = played("space_invaders")
    frames = data["frames"]
    cannon = first((frames[:, 185:195] == 196).any(1))
    # Invaders that land end the game, and may take the cannon's place in its last frame.
    np.testing.assert_allclose(cannon[:-1], data["cannon_x"][:-1], atol=0)

    invaders = frames[:, 28:195] == 20
    # A hit invader explodes for eight steps, and the clock stops while the cannon does.
    upset = (np.diff(data["invaders"], prepend=36) != 0) | (data["ram"][:, 42] > 0)
    settled = (np.convolve(upset, np.ones(10))[: len(upset)] == 0) & (data["invaders"] > 0)
    assert settled.mean() > 0.2
    error = np.abs(first(invaders.any(1)) - data["invaders_x"])[settled]
    assert error.max() == 0
    for row in np.flatnonzero(settled)[::10]:
        blobs = ndimage.label(ndimage.maximum_filter(invaders[row], 4))[1]
        assert blobs == data["invaders"][row]

    assert np.array_equal(data["score"], data["reward"].cumsum())
    digit = frames[:, 185:195, 80:100] == 246  # shown before each life
    shown = digit.any((1, 2)) & (data["lives"] > 0)
    assert_labels(data["lives"][shown], digit[shown])


def test_the_shipped_agents_play_well(played):
    assert played("pong")[1]["reward"].sum() > 0
    assert played("space_invaders")[1]["reward"].sum() > 300


def test_a_seed_gives_the_game_that_it_always_gave(tmp_path, datasets):
    atari.record("breakout", atari.Options(episodes=1, seed=5, agent="random", out=tmp_path))
    assert open_folder(tmp_path)[0].digest.startswith("bfdc59454a9d")  # runs know shards by it
    now, then = datasets(tmp_path / SAMPLE.name), datasets(SAMPLE)
    for name in ["frames", "ram", "action", "reward"]:
        assert np.array_equal(now[name], then[name])


@pytest.mark.parametrize(
    "game, checksum",
    [("breakout", 627975412), ("pong", 1606974024), ("space_invaders", 3865245698)],
)
def test_the_shipped_agents_open_as_they_always_did(played, game, checksum):
    assert zlib.crc32(played(game)[1]["action"][:400]) == checksum


def test_games_do_not_repeat_each_other():
    emulator = Emulator("breakout")
    player = Player("breakout", loading.load(str(loading.shipped("breakout")), emulator))
    walls = set()
    for number in range(6):
        for _ in islice(player.play(number), 500):
            wall = player.emulator.ram[:36]
        walls.add(wall)
    assert len(walls) == 6


def test_a_game_ends_though_the_agent_never_serves_or_scores(monkeypatch):
    idle = Agent({"q_net.q_net.0.weight": np.zeros((3, 128)), "q_net.q_net.0.bias": np.zeros(3)})
    [breakout] = Player("breakout", idle, epsilon=0).record(0)
    assert breakout.attrs["ending"] == "game over"

    monkeypatch.setitem(games.GAMES, "freeway", games.Game(patience=400))
    [freeway] = Player("freeway", idle, epsilon=0).record(0)
    assert (freeway.attrs["ending"], len(freeway.frames)) == ("cut: no longer scoring", 100)


@pytest.mark.parametrize(
    "typed",
    [
        "space_invaders",
        "SpaceInvaders",
        "Space Invaders",
        "space-invaders",
        "ALE/SpaceInvaders-v5",
        "SpaceInvadersNoFrameskip-v4",
        "SpaceInvadersDeterministic-v0",
        "ALE/SpaceInvaders-ram-v5",
    ],
)
def test_games_go_by_the_names_people_type(typed):
    assert games.resolve(typed) == "space_invaders"


def test_every_name_is_its_own_game():
    for name in set(roms.get_all_rom_ids()) - games.TWO_PLAYERS_ONLY:
        assert games.resolve(name) == name
    with pytest.raises(UserError, match="did you mean breakout"):
        games.resolve("brakeout")
    with pytest.raises(UserError, match="no mode for one player"):
        games.resolve("Joust")


@pytest.mark.parametrize("game", ["breakout", "qbert", "tetris"])
def test_a_game_does_not_depend_on_those_played_before(game):
    player = Player(game, None)

    def opening(number):
        emulator = player.emulator
        return [(emulator.ram, emulator.screen.tobytes()) for _ in islice(player.play(number), 130)]

    first_time, other, again = opening(0), opening(1), opening(0)
    assert first_time == again != other
