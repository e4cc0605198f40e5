import colorsys
import itertools

import cv2
import numpy as np
import pytest

from collect import grids
from collect.shapes import room, solids, sprites
from collect.shards import open_folder


@pytest.fixture
def collected(command, tmp_path):
    def run(*options):
        command("collect.shapes", "--episodes=1", "--workers=1", "--out", tmp_path, *options)
        [shard] = open_folder(tmp_path)
        factors = {name: shard.array(f"factors/{name}") for name in shard.factor_names}
        return shard.stored(np.arange(shard.length)), factors

    return run


@pytest.mark.parametrize("changes, shares", [("one", [0, 1]), ("random", [0, 1 / 3, 1 / 3, 1 / 3])])
def test_a_walk_changes_as_many_factors_as_asked_and_covers_the_grid(changes, shares):
    sizes = [2, 1, 3, 7, 40]
    points = grids.walk(np.random.default_rng(0), sizes, 6000, changes)
    changed = np.diff(points, axis=0) != 0
    assert np.bincount(changed.sum(axis=1)) / len(changed) == pytest.approx(shares, abs=0.03)
    assert changed.any(axis=1).all() and np.ptp(changed[:, [0, 2, 3, 4]].mean(axis=0)) < 0.04
    assert [len(set(column)) for column in points.T] == sizes


def test_a_sprites_factors_can_be_measured_in_its_picture(collected):
    frames, factors = collected("--changes=random", "--frames=200")
    areas = np.array([22**2, np.pi * 15 * 7.5, 0.8**2 * 180 * np.pi])
    for row, frame in enumerate(frames):
        shape, scale, angle, x, y = (values[row] for values in factors.values())
        m = cv2.moments(frame)
        assert (m["m10"] / m["m00"], m["m01"] / m["m00"]) == pytest.approx((x, y), abs=0.05)
        assert m["m00"] / 255 == pytest.approx(areas[int(shape)] * scale**2, rel=0.03)
        if shape == 1:
            axis = m["mu20"] - m["mu02"] - 2j * m["mu11"]
            assert axis / abs(axis) == pytest.approx(np.exp(2j * angle), abs=0.03)
    assert len(np.unique(frames)) > 100


def test_only_the_heart_shows_its_whole_angle():
    for shape, distinct in enumerate([10, 20, 40]):
        assert len({sprites.draw(shape, 0, turn, 0, 0).tobytes() for turn in range(40)}) == distinct


def test_the_rooms_hues_are_those_of_its_pixels(collected):
    frames, factors = collected("--world=room", "--changes=random", "--frames=40")
    for name, pixel in {"floor_hue": (63, 63), "wall_hue": (16, 1), "object_hue": (42, 32)}.items():
        hues = [colorsys.rgb_to_hsv(*frame[pixel] / 255)[0] for frame in frames]
        assert hues == pytest.approx(factors[name], abs=0.01)


def test_the_rooms_geometry_shows_even_when_all_hues_are_the_same():
    points = itertools.product([0, 1], range(4), [6, 7, 8])
    frames = [room.draw(0, 0, 0, *point).astype(int) for point in points]
    assert min((abs(a - b) > 10).sum() for a, b in itertools.combinations(frames, 2)) > 20


@pytest.mark.parametrize("shape, area", [(0, 4), (1, 4), (2, np.pi), (3, np.pi + 2.4)])
def test_a_solid_has_its_silhouette_and_outward_normals(shape, area):
    x, y = np.mgrid[-2:2:0.02, -0.5:3.5:0.02].reshape(2, -1) + 0.01
    distance, normal = solids.hit(shape, np.stack([x, y, np.full_like(x, 5)]), -solids.Z)
    seen = np.isfinite(distance)
    assert seen.sum() * 0.02**2 == pytest.approx(area, rel=0.01)
    assert normal[2, seen] == pytest.approx(5 - distance[seen])


def test_the_shards_say_which_factors_are_circular(collected, tmp_path):
    collected("--frames=2")
    assert open_folder(tmp_path)[0].periods == {"orientation": 2 * np.pi}
