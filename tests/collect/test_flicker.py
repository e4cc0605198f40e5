"""No object is lost to flicker, and nothing else is changed."""

import sys
from itertools import islice

import numpy as np
import pytest

from collect.atari.emulator import Emulator
from collect.atari.flicker import Deflicker
from collect.atari.playing import Player
from collect.shards import open_folder, write


def stored(frames, frame_skip=4):
    kept = []
    deflicker = Deflicker(frame_skip, kept.append)
    for frame in frames:
        deflicker.add(frame)
    deflicker.finish()
    return np.array(kept)


def scene(background, boxes):
    frame = np.full((100, 160), background, np.uint8)
    for colour, y, x in boxes:
        frame[y : y + 6, x : x + 4] = colour
    return frame


@pytest.mark.parametrize("period", [2, 3, 4])
@pytest.mark.parametrize("frame_skip", [1, 4])
@pytest.mark.parametrize("background, colours", [(0, [14, 68, 68, 200]), (14, [0, 0, 0, 0])])
def test_objects_that_take_turns_are_each_stored_once(period, frame_skip, background, colours):
    """Bright or dark, of one colour or several, still or moving, beside one that stays drawn."""

    def boxes(time):
        shown = [(40, 80, 3 * time)]
        for lane in range(period):
            last_turn = time - (time - lane) % period
            shown.append((colours[lane], 16 * lane, 10 + lane % 2 * last_turn))
        return shown

    frames = [scene(background, [boxes(t)[0], boxes(t)[1 + t % period]]) for t in range(48)]
    times = range(frame_skip - 1, 48, frame_skip)
    for time, frame in zip(times, stored(frames, frame_skip), strict=True):
        assert not 3 <= time < 45 or np.array_equal(frame, scene(background, boxes(time)))


def test_an_object_that_changes_colour_as_it_flickers_is_kept():
    frames = [scene(0, [(2 + 2 * time, 20, 20)] * (time % 2 == 0)) for time in range(16)]
    assert stored(frames)[:-1, 22, 22].tolist() == [6, 14, 22]


def test_blinking_vanishing_and_a_change_of_scene_are_stored_as_they_are():
    frames = [
        scene(8 * (time > 21), [(20, 0, 0)] * (time % 16 < 7) + [(40, 50, 50)] * (time < 11))
        for time in range(40)
    ]
    assert np.array_equal(stored(frames), frames[3::4])


@pytest.mark.parametrize("game", ["asteroids", "yars_revenge", "mario_bros"])
def test_stored_frames_have_the_colours_that_single_frames_lack(game):
    frames = []
    for _ in islice(Player(game, None).play(0, frames.append), 200):
        pass

    def colours(some):
        return np.array([np.bincount(frame.ravel(), minlength=256) > 7 for frame in some])

    steps = colours(frames).reshape(-1, 4, 256).any(axis=1)
    lasting = steps[:-2] & steps[1:-1] & steps[2:]
    assert (lasting & ~colours(frames[3::4])[1:-1]).sum() > 40
    kept = (lasting & colours(stored(frames))[1:-1]).sum(axis=0)
    often = lasting.sum(axis=0) > 20
    assert (kept[often] / lasting.sum(axis=0)[often]).min() > (0 if "yars" in game else 0.9)


def test_by_default_every_game_of_asteroids_shows_the_ship_among_the_rocks(
    command, monkeypatch, tmp_path
):
    monkeypatch.setattr(sys.modules[Emulator.__module__], "MAX_FRAMES", 400)
    command("collect.atari", "asteroids", "--episodes=4", "--workers=1", "--out", tmp_path)
    shards = open_folder(tmp_path)
    assert {shard.attrs["noops"] % 2 for shard in shards} == {0, 1}
    for shard in shards:
        field = shard.stored(np.arange(shard.length))[:, 18:]
        ship, rocks = (field == 76).any((1, 2)), ((field != 76) & (field > 0)).any((1, 2))
        assert rocks.mean() > 0.95 and (ship & rocks).mean() > 0.1


def test_a_folder_from_before_flicker_was_mended_is_not_continued(refusal, tmp_path):
    player = Player("space_invaders", None, epsilon=1.0)
    settings = {"source": "atari", "game": player.game, "seed": 0, "epsilon": 1.0, "shard": 0}
    settings |= {"frame_skip": 4, "sticky": 0.0, "merge": False, "agent_hash": "random"}
    write(tmp_path / "shard-000000.h5", player.record(0), settings, player.emulator.palette)
    message = refusal("collect.atari", player.game, "--agent=random", "--out", tmp_path)
    assert "an earlier gatelens" in message and "another --out" in message
