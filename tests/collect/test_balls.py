import numpy as np
import pytest
from scipy.spatial.distance import pdist

from collect import balls
from collect.errors import UserError
from collect.shards import open_folder


def collect(out, **options):
    balls.main(balls.Options(out=out, **{"episodes": 2, "frames": 30, "workers": 1} | options))
    return open_folder(out)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_factors_are_the_centres_of_each_colour(tmp_path, count):
    shard = collect(tmp_path, balls=count)[0]
    assert len(shard.factor_names) == 2 * count
    frames = shard.rgb(np.arange(shard.length)).astype(float)
    colours = balls.COLOURS / np.linalg.norm(balls.COLOURS, axis=1, keepdims=True)
    owner, brightness = (frames @ colours.T).argmax(axis=-1), frames.max(axis=-1)
    for ball in range(count):
        mass = brightness * (owner == ball)
        for name, summed in ("x", 1), ("y", 2):
            centre = mass.sum(summed) @ np.arange(balls.SIZE) / mass.sum((1, 2))
            assert centre == pytest.approx(shard.array(f"factors/ball{ball + 1}_{name}"), abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_balls_roam_the_box_and_never_overlap(seed):
    path = balls.simulate(np.random.default_rng(seed), 4, 1000, subset=False)
    assert path.min() >= balls.RADIUS and path.max() <= balls.SIZE - 1 - balls.RADIUS
    assert min(pdist(centres).min() for centres in path) > 2 * balls.RADIUS
    assert np.ptp(path, axis=0).min() > 45
    assert np.diff(path, axis=0).all(axis=-1).mean() > 0.99


def test_every_subset_moves_and_a_ball_that_moves_changes_both_coordinates():
    steps = abs(np.diff(balls.simulate(np.random.default_rng(0), 3, 1000, subset=True), axis=0))
    moved = steps.any(axis=-1)
    assert steps[moved].min() >= balls.SPEEDS[0]
    assert np.bincount(moved @ [1, 2, 4]) / len(moved) == pytest.approx([1 / 8] * 8, abs=0.04)


def test_an_episode_depends_only_on_the_seed_and_its_number(tmp_path):
    first = [shard.digest for shard in collect(tmp_path / "a")]
    more = [shard.digest for shard in collect(tmp_path / "b", episodes=3, workers=2)]
    other = [shard.digest for shard in collect(tmp_path / "c", seed=1)]
    assert more[:2] == first
    assert len({*more, *other}) == 5
    with pytest.raises(UserError, match="subset"):
        collect(tmp_path / "a", subset=True)


@pytest.mark.parametrize(("name", "value"), [("episodes", 0), ("frames", 1), ("seed", -1)])
def test_a_bad_option_is_named(tmp_path, name, value):
    with pytest.raises(UserError, match=f"--{name}"):
        collect(tmp_path, **{name: value})
