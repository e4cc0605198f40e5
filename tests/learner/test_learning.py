"""That it learns, and from frames alone."""

import numpy as np
import pytest
import torch

import learner
from collect import shards
from learner.settings import PRESETS


@pytest.fixture(scope="module")
def unseen(episode):
    episodes = [episode(number) for number in range(100, 110)]
    factors = {n: np.concatenate([e.factors[n] for e in episodes]) for n in episodes[0].factors}
    return np.concatenate([each.frames for each in episodes]), factors


def correlations(codes, values):
    codes, values = codes[~np.isnan(values)], values[~np.isnan(values)]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(np.abs(np.corrcoef(values, codes.T)[0, 1:]))


def test_each_factor_of_a_toy_world_ends_in_its_own_unit(toy_run, unseen):
    frames, factors = unseen
    codes = learner.load(toy_run).encode(frames)
    found = [correlations(codes, values) for values in factors.values()]
    assert len({r.argmax() for r in found}) == 4
    assert all(r.max() > 0.99 and np.sort(r)[-2] < 0.8 for r in found)


@pytest.mark.parametrize(("factor", "rows"), [("paddle", np.s_[43:]), ("count", np.s_[:12])])
def test_a_unit_moves_its_factor_alone_but_not_before_training(toy_run, unseen, factor, rows):
    frames, factors = unseen
    wanted = frames.copy()
    wanted[:, rows] = frames[::-1, rows]

    def share_right(model):
        codes = model.encode(frames)
        unit = correlations(codes, factors[factor]).argmax()
        codes[:, unit] = codes[::-1, unit]
        return (np.abs(model.decode(codes).astype(int) - wanted).max(axis=(1, 2, 3)) < 60).mean()

    model = learner.load(toy_run)
    assert share_right(model) > 0.95
    assert share_right(model.untrained()) < 0.05


@pytest.mark.parametrize("run", ["toy_gated", "toy_run"])
def test_soft_heads_end_binary_and_carry_the_change(request, run, episode):
    model, frames = learner.load(request.getfixturevalue(run)), episode(100).frames
    top = model.run.curves()["gate/top weight"][1]
    assert top[0] < 0.9 and top[-1] > 0.99
    error = np.square(model.predict(frames[:-1], frames[1:]) - frames[1:].astype(float)).sum()
    assert error < 0.2 * np.square(frames[:-1] - frames[1:].astype(float)).sum()


def test_a_world_in_which_nothing_moves_still_has_its_parts(command, tmp_path, episode):
    counters = [shards.Episode(id, episode(id).frames[:, :13, 1:]) for id in range(9)]
    shards.write(tmp_path / "0.h5", counters, {"source": "video"})
    command("learner.train", tmp_path, "--steps", 3, "--out", tmp_path / "run")
    model, frames = learner.load(tmp_path / "run"), episode(100).frames[:, :13, 1:]
    assert model.unit_names == ["part 0"]
    assert np.array_equal(model.predict(frames[:-1], frames[1:]), frames[1:])


def test_a_sprite_gains_nothing_by_sitting_on_another(breakout_run, breakout_shards):
    model = learner.load(breakout_run)
    frames = shards.open_folder(breakout_shards)[0].rgb([20, 21])
    network, rows = model.module.network, torch.arange(2)
    seen = network.observe(torch.from_numpy(frames))
    code = network.encode(seen)
    absent, on_paddle = code.clone(), code.clone()
    absent[:, 5] = 0
    on_paddle[:, 3:5], on_paddle[:, 5] = code[:, :2], 1
    assert (network.error(seen, on_paddle, rows) > network.error(seen, absent, rows) - 0.5).all()


def test_auto_heads_open_as_many_gates_as_coordinates_changed(command, tmp_path):
    command("collect.balls", "--subset", "--episodes", 20, "--workers", 1, "--out", tmp_path / "s")
    command(
        "learner.train", tmp_path / "s", "--preset=scene", "--steps=40", "--out", tmp_path / "r"
    )
    model = learner.load(tmp_path / "r")
    shard, _ = model.run.unseen()[0]
    frames = shard.rgb(np.arange(shard.length))
    changed = sum(np.diff(shard.array(f"factors/{name}")) != 0 for name in shard.factor_names)
    assert set(changed) == {0, 2, 4}
    assert ((model.gates(frames[:-1], frames[1:]) >= 0).sum(axis=1) == changed).mean() > 0.9


@pytest.mark.parametrize("preset", ["gated", "scene"])
def test_training_is_blind_to_factors(command, tmp_path, episode, preset):
    weights = []
    for name in ["labelled", "bare"]:
        episodes = [episode(number) for number in range(6)]
        if name == "bare":
            episodes = [shards.Episode(each.id, each.frames) for each in episodes]
        (tmp_path / name).mkdir()
        shards.write(tmp_path / name / "0.h5", episodes, {"source": "video"})
        options = ["--preset", preset, "--steps", 5, "--out", tmp_path / f"{name}-run"]
        command("learner.train", tmp_path / name, *options)
        weights.append(learner.load(tmp_path / f"{name}-run").module.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("preset", sorted(set(PRESETS) - {"scene", "gated", "faces", "cl-ica"}))
def test_every_preset_lowers_its_loss_and_loads(
    command, monkeypatch, toy, tmp_path, episode, preset
):
    command(
        "learner.train", toy, "--preset", preset, "--steps", 12, "--batch", 2, "--out", tmp_path
    )
    model, frames = learner.load(tmp_path), episode(100).frames[:2]
    losses = model.run.curves()["loss/reconstruction"][1]
    assert losses[-1] < losses[0]
    assert model.predict(frames, frames).shape == frames.shape
    assert model.gates(frames, frames).shape == (2, model.heads)
