"""The gated network: that the gate and the descent are what find the variables."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import learner
from collect import shards
from learner import sharpening
from learner.networks.gated.curves import trace
from learner.networks.gated.slots import find_variables
from learner.networks.gated.stages.context import LearnContext
from learner.networks.gated.stages.slots import Clips
from learner.pairs import Pairs
from learner.runs import checkpoints
from learner.summary import summarise

STEPS = 2000


@pytest.fixture(autouse=True)
def short_context(monkeypatch):
    """The context only draws, and would take as long as all the rest."""
    monkeypatch.setattr(LearnContext, "share", 0.01)


def pattern(number):
    """Three factors that each change every pixel. They jump one at a time."""
    random, states = np.random.default_rng(number), []
    state = random.random(3)
    for _ in range(40):
        state = np.where(np.arange(3) == random.integers(3), random.random(), state)
        states.append(state)
    (a, b, c), (y, x) = np.transpose(states)[..., None, None], np.mgrid[:12, :12] / 12
    frames = (0.4 + 0.6 * c) * (1 + np.sin(5 * x + 2 * a + 2 * b) * np.cos(5 * y + 2 * a - 2 * b))
    factors = dict(zip("abc", np.transpose(states), strict=True))
    return shards.Episode(number, (127 * frames).astype(np.uint8), factors=factors)


def fit(folder, episode, count=300, **options):
    shards.write(folder / "0.h5", [episode(n) for n in range(count)], {"source": "toy"})
    return learner.fit(folder, out=folder / "run", **{"steps": STEPS} | options)


def test_factors_that_fill_the_frame_each_get_a_unit(tmp_path, best_units):
    found = best_units(fit(tmp_path, pattern), pattern)
    assert min(r for r, _ in found.values()) > 0.95
    assert {unit for _, unit in found.values()} == {"variable 0", "variable 1", "variable 2"}


def test_but_not_with_the_gate_open(tmp_path, best_units):
    found = best_units(fit(tmp_path, pattern, gate="open"), pattern)
    assert min(r for r, _ in found.values()) < 0.8


def test_nor_without_the_optimisers_step(tmp_path, monkeypatch, best_units):
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: None)
    assert min(r for r, _ in best_units(fit(tmp_path, pattern), pattern).values()) < 0.8


def test_a_paddle_a_ball_and_a_counter_each_get_their_units(toy_gated, episode, best_units):
    found = best_units(learner.load(toy_gated), episode)
    assert min(r for r, _ in found.values()) > 0.98
    assert [unit for _, unit in found.values()] == [
        "variable 0",
        "keypoint 0 x",
        "keypoint 0 y",
        "variable 1",
    ]


class Killed(Exception):
    pass


def test_a_run_that_is_stopped_in_every_stage_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    whole = fit(tmp_path, pattern, count=12, steps=100).module.state_dict()
    real, stops = checkpoints.add, [2, 6, 20, 40, 55, 61, 62]

    def add(folder, checkpoint):
        real(folder, checkpoint)
        if stops and checkpoint.step >= stops[0]:
            stops.pop(0)
            raise Killed

    monkeypatch.setattr("learner.loop.SAVE_EVERY", 0)
    monkeypatch.setattr(checkpoints, "add", add)
    while stops:
        with pytest.raises(Killed):
            learner.fit(tmp_path, out=tmp_path / "broken", steps=100)
    broken = learner.fit(tmp_path, out=tmp_path / "broken", steps=100).module.state_dict()
    torch.testing.assert_close(broken, whole, rtol=0, atol=0)


def test_every_tensor_is_made_on_the_models_device(tmp_path, toy_gated, episode):
    models = [fit(tmp_path, pattern, count=12, steps=20), learner.load(toy_gated)]
    for model, frames in zip(models, [pattern(0).frames, episode(0).frames], strict=True):
        expected = model.predict(frames[:-1], frames[1:])
        with torch.device("meta"):  # the default is now another device, as the CPU is beside a GPU
            assert np.array_equal(model.predict(frames[:-1], frames[1:]), expected)


def test_a_prediction_that_is_no_better_than_repeating_is_called_a_failure(toy_gated, toy):
    model = learner.load(toy_gated)
    pairs = Pairs(shards.open_folder(toy), model.run.held_out, 0).held_out_pairs()
    assert "the fit failed" not in summarise(model, pairs)
    model.module.network.responses.background.add_(1)
    assert "no better, so the fit failed" in summarise(model, pairs)


def test_training_says_what_it_chose_and_that_noise_holds_nothing(command, tmp_path):
    random = np.random.default_rng(0)
    noise = [
        shards.Episode(n, random.integers(256, size=(30, 8, 8), dtype=np.uint8)) for n in range(9)
    ]
    shards.write(tmp_path / "0.h5", noise, {"source": "toy"})
    said = command("learner.train", tmp_path, "--steps=20", "--out", tmp_path / "run").err
    assert "Using --preset gated: it is the general learner" in said
    assert "The code has" in said and "the fit failed. Try" in said


def test_sharpening_unmixes_sources_that_seldom_change():
    torch.manual_seed(0)
    mixing = torch.randn(8, 8)
    changes = torch.randn(2000, 8) * (torch.rand(2000, 8) < 0.1) @ mixing
    unmixed = torch.nn.functional.normalize(mixing @ sharpening.sparse_basis(changes), dim=0).abs()
    assert unmixed.amax(dim=0).min() > 0.99 and len(unmixed.argmax(dim=0).unique()) == 8


@pytest.mark.parametrize("turn", [0.7, 1.0])
def test_an_arc_is_straightened_and_a_circle_is_an_angle(turn):
    torch.manual_seed(0)
    angle = 2 * torch.pi * turn * torch.rand(3000)
    points = torch.stack([angle.cos(), angle.sin(), 0.3 * (2 * angle).cos()], dim=1)
    curve = trace(points, torch.arange(3000).view(-1, 2))
    assert curve.is_angle == (turn == 1)
    if curve.is_angle:
        read = torch.view_as_complex(curve.target)
        assert max((read * (1j * way * angle).exp()).mean().abs() for way in (1, -1)) > 0.98
    else:
        assert torch.corrcoef(torch.stack([curve.target[:, 0], angle]))[0, 1].abs() > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_a_counter_is_put_in_the_order_that_it_counts_in(seed):
    """Whichever of its digits look alike."""
    torch.manual_seed(seed)
    digits, before = (torch.rand(4, 15) < 0.7).float(), torch.randint(3, (1500,))
    count = torch.stack([before, before + (torch.rand(1500) < 0.5)], dim=1).flatten()
    read = trace(digits[count], torch.arange(3000).view(-1, 2)).target[:, 0]
    steps = torch.stack([read[count == each].mean() for each in range(4)]).diff()
    assert (steps > 0).all() or (steps < 0).all()


def drifting(frames, factors=3):
    """Factors between 0 and 1, each of which takes a small step in a third of the pairs."""
    torch.manual_seed(0)
    steps = 0.08 * torch.randn(frames, factors) * (torch.rand(frames, factors) < 0.35)
    return (steps.cumsum(0) % 2 - 1).abs(), torch.arange(frames).unfold(0, 2, 1)


def test_mixed_arcs_that_drift_are_one_variable_each():
    factors, pairs = drifting(8000)
    arcs = torch.cat([(3 * factors).cos(), (3 * factors).sin()], dim=1)
    outputs = arcs @ torch.linalg.qr(torch.randn(6, 6)).Q
    curves = find_variables(outputs, pairs, arcs, gated=True, smooth=True)
    read = torch.stack([curve.target[:, 0] for curve in curves], dim=1)
    r = torch.corrcoef(torch.cat([factors, read], dim=1).T)[:3, 3:].abs()
    assert len(curves) == 3 and r.amax(dim=1).min() > 0.97


@pytest.mark.parametrize("smooth", [True, False])
def test_a_clip_is_mixed_from_several_episodes_only_where_motion_is_smooth(smooth):
    factors, pairs = drifting(4000)
    features, episode = factors if smooth else torch.rand(4000, 3), np.arange(4000) // 100
    data = SimpleNamespace(pairs=pairs, sample=SimpleNamespace(episode=episode))
    rows, follows = Clips(data, *features[pairs.T]).draw(8)
    assert {len(set(clip)) > 1 for clip in episode[rows]} == {smooth}
    assert follows.sum(dim=(1, 2)).min() >= 21
