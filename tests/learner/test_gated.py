"""The gated network: that the gate and the descent are what find the variables."""

import numpy as np
import pytest
import torch

import learner
from collect import shards
from learner import sharpening
from learner.networks.gated.curves import trace

STEPS = 2500


def pattern(number, smooth=False):
    """Three factors that each change every pixel. They jump one at a time, or drift now and then."""
    random, states = np.random.default_rng(number), []
    state = random.random(3)
    for _ in range(40):
        if smooth:
            state = 1 - abs(1 - abs(state + (random.random(3) < 0.35) * random.normal(0, 0.1, 3)))
        else:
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


def test_so_do_factors_that_drift(tmp_path, best_units):
    def drifting(number):
        return pattern(number, smooth=True)

    assert min(r for r, _ in best_units(fit(tmp_path, drifting), drifting).values()) > 0.95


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


def test_soft_heads_end_binary_and_carry_the_change(toy_gated, episode):
    model, frames = learner.load(toy_gated), episode(1000).frames
    top = model.run.curves()["gate/top weight"][1]
    assert top[0] < 0.9 and top[-1] > 0.99
    error = np.square(model.predict(frames[:-1], frames[1:]) - frames[1:].astype(float)).sum()
    assert error < 0.2 * np.square(frames[:-1] - frames[1:].astype(float)).sum()


def test_training_says_what_it_chose_and_found_and_when_the_fit_failed(command, tmp_path):
    random = np.random.default_rng(0)
    noise = [shards.Episode(n, random.integers(256, size=(30, 8, 8), dtype=np.uint8)) for n in range(9)]
    shards.write(tmp_path / "0.h5", noise, {"source": "toy"})
    said = command("learner.train", tmp_path, "--steps=20", "--out", tmp_path / "run").err
    assert "Using --preset gated: it is the general learner" in said
    assert "The code has" in said and "times that of repeating the frame" in said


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
