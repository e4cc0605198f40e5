from itertools import islice

import numpy as np
import pytest

from collect import shards
from learner.pairs import Pairs

HELD_OUT = [1, 4, 5]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Each frame's red is its episode, and its green is its row. Pairs skip a row."""
    folder = tmp_path_factory.mktemp("numbered")
    rows = np.arange(100)
    for number in range(4):
        episodes = []
        for id in (2 * number, 2 * number + 1):
            frames = np.zeros((100, 4, 6, 3), np.uint8)
            frames[..., 0], frames[..., 1] = id, rows[:, None, None]
            episodes.append(shards.Episode(id, frames, np.c_[rows[:-2], rows[2:]]))
        shards.write(folder / f"{number}.h5", episodes, {"source": "video"})
    return Pairs(shards.open_folder(folder), HELD_OUT, seed=0)


def take(batches, count):
    return np.stack(list(islice(batches, count)))[:, :, 0, 0].astype(int)


def test_batches_are_the_stored_pairs_of_training_episodes(pairs):
    previous, current = np.split(take(pairs.batches(512, (4, 6)), 16), 2, axis=1)
    assert (current - previous == [0, 2, 0]).all()
    assert set(previous[..., 0].flat) == {0, 2, 3, 6, 7}
    assert set(previous[..., 1].flat) == set(range(98))


def test_a_steps_batch_is_the_same_wherever_the_stream_begins(pairs):
    whole = take(pairs.batches(2048, (4, 6)), 7)
    assert np.array_equal(whole[3:], take(pairs.batches(2048, (4, 6), first_step=3), 4))


def test_ranks_read_different_shards(pairs):
    read = [set(take(pairs.batches(512, (4, 6), 0, rank, 2), 1)[..., 0].flat) for rank in (0, 1)]
    assert read == [{0, 6, 7}, {2, 3}]


def test_a_sample_is_in_order_and_spans_each_episode(pairs):
    frames, clips = pairs.sample(50, (2, 3))
    assert frames.shape == (100, 2, 3, 3) and set(clips) == {0, 2, 3, 6, 7}
    rows = frames[::2, 0, 0, 1].reshape(5, 10).astype(int)
    assert (np.diff(rows) > 0).all() and (rows[:, [0, -1]] == [0, 97]).all()
