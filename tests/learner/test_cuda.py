"""A run trains on a GPU, and then means the same there and on the processor."""

import numpy as np
import pytest
import torch

import learner

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs --gpu and a GPU")


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "gated", "steps": 3000},
        {"preset": "scene", "heads": 3},
    ],
    ids=lambda options: options["preset"],
)
def test_the_variables_are_found(toy, tmp_path, episode, best_units, options):
    model = learner.fit(toy, out=tmp_path, device="cuda", **options)
    assert all(each.is_cuda for each in model.module.state_dict().values())
    assert min(r for r, _ in best_units(model, episode).values()) > 0.95


@pytest.mark.parametrize("preset", ["gated", "scene", "conv", "paper", "slow-vae", "cl-ica"])
def test_both_devices_read_and_draw_a_run_alike(toy, tmp_path, episode, preset):
    there = learner.fit(toy, out=tmp_path, device="cuda", preset=preset, steps=200)
    here, frames = learner.load(tmp_path, "cpu"), episode(1000).frames
    codes = here.encode(frames)
    assert there.encode(frames) == pytest.approx(codes, abs=0.01 * np.abs(codes).max())
    assert there.untrained().encode(frames).shape == codes.shape
    if here.decodes:
        assert np.abs(there.decode(codes) - here.decode(codes).astype(int)).mean() < 0.1
        taken = [model.mix(codes[:-1], codes[1:])[1] for model in (here, there)]
        assert not here.heads or np.equal(*taken).mean() > 0.95
