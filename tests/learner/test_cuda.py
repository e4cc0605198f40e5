"""A run trains on a GPU, and then means the same there and on the processor."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import learner
from learner.runs import checkpoints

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


def test_a_users_encoder_learns_there(toy, tmp_path, episode, best_units):
    torch.manual_seed(0)
    maps = [nn.Conv2d(3, 16, 4, 2), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU()]
    mine = nn.Sequential(*maps, nn.Flatten(), nn.Linear(3200, 256))
    before = mine[0].weight.clone()
    model = learner.fit(toy, encoder=mine, frozen=False, steps=2000, batch=16, out=tmp_path)
    assert min(r for r, _ in best_units(model, episode).values()) > 0.95
    assert mine[0].weight.is_cuda and not torch.equal(mine[0].weight.cpu(), before)


@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")], ids="-".join)
def test_a_run_goes_on_from_the_other_device(
    toy, tmp_path, monkeypatch, episode, best_units, devices
):
    options, add = {"out": tmp_path, "preset": "gated", "steps": 3000}, checkpoints.add

    def stop_half_way(folder, checkpoint):
        if checkpoint.step >= 1500:
            add(folder, checkpoint)
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr("learner.loop.SAVE_EVERY", 0)
        patch.setattr(checkpoints, "add", stop_half_way)
        learner.fit(toy, device=devices[0], **options)
    model = learner.fit(toy, device=devices[1], **options)
    assert min(r for r, _ in best_units(model, episode).values()) > 0.95


def test_torchrun_trains_there(toy, tmp_path):
    torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    train = ["learner.train", toy, "--preset=conv", "--steps=30", "--out", tmp_path]
    subprocess.run(
        [sys.executable, "-m", *torchrun, "--nproc-per-node=gpu", "-m", *train], check=True
    )
    losses = learner.load(tmp_path).run.curves()["loss/reconstruction"][1]
    assert losses[-1] < losses[0]
