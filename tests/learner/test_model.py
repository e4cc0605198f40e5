"""`learner.load`, and the run's folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import learner
from collect import shards
from collect.errors import UserError
from learner.runs.folder import hold_out

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="module")
def model(toy_run):
    return learner.load(toy_run)


@pytest.mark.parametrize("count", [0, 1, 300])
def test_numpy_in_and_out_for_any_number_of_frames(model, episode, count):
    frames = episode(100, 300).frames[:count]
    codes = model.encode(frames)
    assert (codes.dtype, codes.shape) == (np.float32, (count, model.units))
    assert (model.decode(codes).dtype, model.decode(codes).shape) == (np.uint8, frames.shape)
    assert model.gates(frames, frames[::-1]).shape == (count, 3)
    assert isinstance(model.module, torch.nn.Module)


def test_mixing_is_the_swap_that_training_makes(model, episode):
    codes = torch.from_numpy(model.encode(episode(100).frames))
    before, after = codes, codes.flip(0)
    expected = learner.swap(before, after, model.module.weights(before, after))
    mixed, _ = model.mix(before.tolist(), after.tolist())
    assert np.array_equal(mixed, expected) and not np.array_equal(mixed, after)


def test_a_code_does_not_depend_on_the_rest_of_the_batch(model, episode):
    frames = episode(100).frames
    alone = np.concatenate([model.encode(frame[None]) for frame in frames])
    np.testing.assert_allclose(model.encode(frames), alone, atol=1e-3)


def test_odd_frames_and_codes_still_give_an_answer(model):
    random = np.random.default_rng(0)
    noise = random.integers(256, size=(2, 48, 48), dtype=np.uint8)
    assert np.isfinite(model.encode(noise)).all()
    assert model.decode(1e6 * random.normal(size=(4, model.units))).shape == (4, 48, 48, 3)


def test_a_frame_without_sprites_is_drawn_without_them(model, episode):
    empty = episode(100).frames[:1]
    empty[:, 13:] = 20
    assert np.array_equal(model.decode(model.encode(empty)), empty)


def test_wrong_input_is_named(model):
    with pytest.raises(UserError, match=r"float64 \(1, 48, 48, 3\); give uint8"):
        model.encode(np.zeros((1, 48, 48, 3)))
    with pytest.raises(UserError, match="give finite numbers"):
        model.decode(np.full((1, model.units), np.nan))


def test_a_run_moves_with_its_shards_and_notices_when_they_change(command, toy, tmp_path, episode):
    shutil.copytree(toy, tmp_path / "here/shards")
    out = tmp_path / "here/run"
    command(
        "learner.train", tmp_path / "here/shards", "--preset", "conv", "--steps", 1, "--out", out
    )
    there = (tmp_path / "here").rename(tmp_path / "there")
    run = learner.load(there / "run").run
    assert sorted(id for _, id in run.unseen()) == run.held_out

    shards.write(there / "shards/new.h5", [episode(50)], {"source": "video"})
    assert sorted(id for _, id in run.unseen(there / "shards")) == [*run.held_out, 50]
    for name in run.digests:
        shards.write(there / "shards" / name, [episode(60)], {"source": "video"})
    with pytest.raises(UserError, match="has changed since"):
        run.unseen()


def test_copies_of_an_episode_are_held_out_together(tmp_path, episode):
    for id in range(18):
        copy = shards.Episode(id, episode(id % 6).frames)
        shards.write(tmp_path / f"{id}.h5", [copy], {"source": "video"})
    held_out = hold_out(shards.open_folder(tmp_path))
    assert len(held_out) == 6 and len({id % 6 for id in held_out}) == 2


@pytest.mark.parametrize(
    ("run", "paddle", "lives", "error"),
    [
        ("run", "sprite 0 x", "part 3", 0.05),
        ("run-scene-2", "sprite 0 x", "part 3", 0.05),
        ("run-gated", "variable 0", "variable 1", 0.15),
        ("run-scene-3", "sprite 0 x", "part 3", 0.05),
    ],
)
def test_a_stored_run_of_each_format_still_reads_and_draws_breakout(run, paddle, lives, error):
    model, (shard,) = learner.load(DATA / run), shards.open_folder(DATA)
    frames = shard.rgb(np.arange(shard.length))
    codes = model.encode(frames)
    for unit, factor in {paddle: "paddle_x", lives: "lives"}.items():
        values = codes[:, model.unit_names.index(unit)]
        assert abs(np.corrcoef(values, shard.array(f"factors/{factor}"))[0, 1]) > 0.99
    assert np.abs(model.decode(codes).astype(int) - frames).mean() < error


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("weights.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "is damaged"),
        ("weights.safetensors", lambda data: data[: len(data) // 2], "is damaged"),
        ("run.json", lambda data: data[:50], "is damaged"),
        ("run.json", lambda data: json.dumps({"format_version": 99}).encode(), "upgrade gatelens"),
    ],
)
def test_a_spoiled_run_is_refused(toy_run, tmp_path, file, spoil, message):
    run = shutil.copytree(toy_run, tmp_path / "run")
    (run / file).write_bytes(spoil((run / file).read_bytes()))
    with pytest.raises(UserError, match=f"{file}.*{message}"):
        learner.load(run)
