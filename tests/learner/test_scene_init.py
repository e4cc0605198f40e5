"""The scene network's initialisation, on small worlds that are each hard in one way."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import learner
from collect import shards
from learner.networks.scene.init.blobs import find_blobs
from learner.networks.scene.init.fit import fit_scene
from learner.networks.scene.thresholds import Thresholds
from learner.pairs import Pairs

LENGTH, GREEN, RED = 400, (90, 190, 90), (200, 60, 60)


def parked(frame, x, random):
    """Like Pong's paddle, it mostly waits at the edge with a quarter showing."""
    x = x if random.random() < 0.3 else random.choice([60, 60, 60, 59, 58])
    frame[20:24, x : x + 16] = GREEN
    return x


def in_two_pieces(frame, x, random):
    frame[20:26, x : x + 7] = GREEN
    frame[20:26, x + 3] = 0
    return x


def among_smaller_ones(frame, x, random):
    frame[10 + x // 3 :][:6, x : x + 8] = GREEN
    for y in 4, 34:
        frame[y : y + 4, random.integers(60) :][:, :4] = GREEN
    return x


def only_shifting(frame, x, random):
    """Its middle covers the same pixels in every frame."""
    frame[10:20, 10 + x // 3 :][:, :18] = GREEN
    return x // 3


def always_touched(frame, x, random):
    """A smaller thing of another colour circles it, and is seldom clear of it."""
    frame[14:24, x : x + 10] = GREEN
    gap = 4 * (random.random() < 0.3)
    frame[random.choice([9 - gap, 24 + gap]) :][:5, x + random.integers(8) :][:, :6] = RED
    return x


def initialised(world, folder, **limits):
    """The first units, by name, for an unseen episode, and that episode's true x."""
    random, episodes = np.random.default_rng(0), []
    for id in range(3):
        frames = np.zeros((LENGTH, 40, 64, 3), np.uint8)
        path = np.abs(np.cumsum(random.integers(1, 4, LENGTH)) % 96 - 48)
        x = np.array([world(*each, random) for each in zip(frames, path, strict=True)])
        episodes.append(shards.Episode(id, frames))
    shards.write(folder / "0.h5", episodes, {"source": "video"})
    torch.manual_seed(0)
    limits = Thresholds(detector_steps=150, **limits)
    scene = fit_scene(Pairs(shards.open_folder(folder), [2], seed=0), limits)
    codes = scene.encode(scene.observe(torch.from_numpy(frames))).detach().numpy()
    return dict(zip(scene.unit_names, codes.T, strict=True)), x


@pytest.mark.parametrize("world", [parked, in_two_pieces, among_smaller_ones, only_shifting])
def test_the_largest_sprite_follows_the_thing(world, tmp_path):
    units, x = initialised(world, tmp_path)
    assert np.corrcoef(units["sprite 0 x"], x)[0, 1] > 0.98


def test_a_sprites_extents_give_its_edges_while_another_colour_touches_it(tmp_path):
    units, x = initialised(always_touched, tmp_path)
    across, down = units["sprite 0 x"], units["sprite 0 y"]
    np.testing.assert_allclose(across - units["sprite 0 left"], x, atol=1e-3)
    np.testing.assert_allclose(across + units["sprite 0 right"], x + 9, atol=1e-3)
    np.testing.assert_allclose(down - units["sprite 0 up"], 14, atol=1e-3)
    np.testing.assert_allclose(down + units["sprite 0 down"], 23, atol=1e-3)


def test_look_alikes_get_a_sprite_each_in_the_order_of_reading(tmp_path):
    def three_alike(frame, x, random):
        places = [x, 48 - x, (x + 20) % 48]
        for row, place in enumerate(places):
            frame[4 + 12 * row :][:5, place : place + 5] = GREEN
        return places

    units, x = initialised(three_alike, tmp_path)
    found = [units[f"sprite {n} x"] for n in range(3)]
    assert np.abs(np.transpose(found) - 2 - x).max() < 0.5 and "sprite 3 x" not in units


def test_digits_side_by_side_are_parts_and_no_sprites(tmp_path):
    shapes = np.random.default_rng(0).random((3, 7, 6, 1)) < 0.8
    shapes[0, :, 4:] = shapes[1, 4:] = False

    def counter(frame, x, random):
        frame[30:33, x : x + 3] = RED
        for place in range(4):
            frame[2:9, 10 * place :][:, :6] = GREEN * shapes[x // (place + 2) % 3]
        return x

    units, _ = initialised(counter, tmp_path)
    assert "sprite 1 x" not in units and "part 0" in units


def test_a_hidden_sprite_rests_where_it_vanishes(tmp_path):
    def behind_a_post(frame, x, random):
        frame[20:23, x : x + 3] = GREEN
        frame[:, 6:12] = 200
        return x

    units, x = initialised(behind_a_post, tmp_path)
    hidden = (x >= 6) & (x <= 9)
    assert not units["sprite 0 size"][hidden].any()
    assert np.abs(units["sprite 0 x"] - x)[hidden].max() < 6


def test_the_largest_sprites_give_way_when_there_are_too_many(tmp_path):
    def large_and_small(frame, x, random):
        frame[2:22, 48 - x :][:, :14] = RED
        frame[30:33, x : x + 3] = GREEN
        return x

    units, x = initialised(large_and_small, tmp_path, most_painted=400)
    assert np.abs(units["sprite 0 x"] - 1 - x).max() < 1


@pytest.mark.parametrize("count", [2, 3, 4])
def test_balls_that_touch_make_no_further_sprite(command, tmp_path, count):
    command("collect.balls", "--balls", count, "--episodes=20", "--workers=1", "--out", tmp_path)
    pairs = Pairs(shards.open_folder(tmp_path), [], 0)
    assert fit_scene(pairs, Thresholds(detector_steps=1)).sprites == count


def test_rows_that_march_in_step_share_a_position_and_each_member_has_a_unit(tmp_path):
    random = np.random.default_rng(0)
    shapes = random.random((2, 3, 4, 5)) < 0.7  # for each pose and row
    shapes[..., 0, :] = shapes[..., 0] = True
    frames, x = np.zeros((6, 60, 48, 64, 3), np.uint8), abs(np.arange(60) // 2 % 40 - 20)
    alive = np.ones((6, 60, 3, 4), bool)
    alive[:, :, 1:] = np.arange(60)[:, None, None] < random.integers(15, 90, (6, 1, 2, 4))
    for episode, step, row, column in np.argwhere(alive):
        top, left = 4 + episode + 9 * row, x[step] + 10 * column
        frames[episode, step, top : top + 4, left : left + 5][shapes[x[step] % 2, row]] = GREEN
    episodes = [shards.Episode(*each) for each in enumerate(frames)]
    shards.write(tmp_path / "0.h5", episodes, {"source": "video"})
    model = learner.fit(tmp_path, out=tmp_path / "run", preset="scene", steps=2)

    codes = model.encode(frames[3])
    units = dict(zip(model.unit_names, codes.T, strict=True))
    assert np.ptp(units["formation x"] - x) == 0
    members = np.transpose([units[f"formation member {n}"] for n in range(12)])
    assert np.array_equal(members, alive[3].reshape(60, 12))
    assert np.array_equal(model.decode(codes), frames[3])
    assert np.array_equal(model.predict(frames[3, :-1], frames[3, 1:]), frames[3, 1:])


@pytest.mark.parametrize("seed", range(5))
def test_blobs_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    frame, mask = random.integers(256, size=(20, 30, 3), dtype=np.uint8), random.random((20, 30))
    mask, labels = mask < 0.06, np.zeros((20, 30), np.uint16)
    blobs = find_blobs(0, frame, mask.astype(np.uint16), labels, Thresholds())
    grown = ndimage.binary_dilation(np.pad(mask, 1), np.ones((3, 2)))
    assert len(blobs) == ndimage.label(grown)[1]
    assert np.array_equal(labels > 0, mask)
    for blob in blobs:
        xy = np.argwhere(labels == blob["label"])[:, ::-1]
        wanted = xy.min(0), np.ptp(xy, axis=0) + 1, len(xy), xy.mean(0), frame[*xy.T[::-1]].mean(0)
        for name, value in zip(["corner", "extent", "area", "xy", "colour"], wanted, strict=True):
            np.testing.assert_allclose(blob[name], value)
