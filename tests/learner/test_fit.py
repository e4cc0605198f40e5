"""`learner.fit`, and a user's own modules."""

import pytest
import torch
from torch import nn

import learner
from collect.errors import UserError


def encoder(width=256, seed=0):
    torch.manual_seed(seed)
    layers = [nn.Conv2d(3, 16, 4, 2), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(3200, width))


def decoder():
    return nn.Sequential(nn.Linear(8, 3 * 48 * 48), nn.Unflatten(1, (3, 48, 48)))


class Blind(nn.Module):
    """Sees the toy world's counter, and not its paddle or ball."""

    def forward(self, frames):
        return frames[:, :, :12].flatten(1).flip(1).cumsum(1)[:, ::4]


class LargestChange(nn.Module):
    def __init__(self, units, heads):
        super().__init__()
        self.bias, self.heads = nn.Parameter(torch.zeros(heads, units)), heads

    def forward(self, previous, current, gamma, change):
        return (gamma * (change[:, None] + self.bias)).softmax(dim=-1)


def test_frozen_features_give_the_variables_that_they_hold_and_no_others(
    toy, tmp_path, episode, best_units
):
    found = best_units(learner.fit(toy, encoder=Blind(), steps=1000, out=tmp_path), episode)
    assert found["count"][0] > 0.98 and found["paddle"][0] < 0.5 and found["ball_x"][0] < 0.5


def test_a_frozen_encoder_is_unchanged_unstored_and_needed_again(toy, tmp_path, episode, refusal):
    mine, frames = encoder(), episode(1000).frames
    model = learner.fit(toy, encoder=mine, steps=40, sample=500, out=tmp_path)
    torch.testing.assert_close(mine.state_dict(), encoder().state_dict(), rtol=0, atol=0)
    assert not [name for name in model.module.state_dict() if "encoder" in name]
    assert (learner.load(tmp_path, encoder=encoder()).encode(frames) == model.encode(frames)).all()
    with pytest.raises(UserError, match="Give the same ones"):
        learner.load(tmp_path, encoder=encoder(seed=1))
    assert "learner.load, in Python" in refusal("analysis.probe", tmp_path)


def test_an_encoder_that_is_not_frozen_learns_and_gets_its_weights_back(
    toy, tmp_path, episode, best_units
):
    mine = encoder()
    learner.fit(toy, encoder=mine, frozen=False, steps=2000, batch=16, out=tmp_path)
    again = encoder(seed=1)
    found = best_units(learner.load(tmp_path, encoder=again), episode)
    assert min(r for r, _ in found.values()) > 0.95
    torch.testing.assert_close(again.state_dict(), mine.state_dict(), rtol=0, atol=0)
    assert not torch.equal(mine[0].weight, encoder()[0].weight)


def test_an_encoder_a_decoder_and_a_gate_train_end_to_end(toy, tmp_path, episode):
    frames, options = episode(1000).frames, {"steps": 30, "batch": 4, "heads": 2, "out": tmp_path}
    model = learner.fit(toy, encoder=encoder(8), decoder=decoder(), gate=LargestChange, **options)
    losses = model.run.curves()["loss/prediction"][1]
    assert losses[-1] < losses[0] and model.module.gate.bias.any()
    again = learner.load(tmp_path, encoder=encoder(8, 1), decoder=decoder(), gate=LargestChange)
    assert again.gates(frames, frames).shape == (len(frames), 2)
    assert (again.predict(frames, frames[::-1]) == model.predict(frames, frames[::-1])).all()


def test_other_settings_or_weights_get_another_default_folder(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, sigma in [(0, 0.1), (0, 0.2), (1, 0.1), (0, 0.1)]:
        learner.fit(toy, encoder=encoder(8, seed), decoder=decoder(), steps=1, sigma=sigma)
    assert len(list(tmp_path.glob("runs/*"))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": len}, "give a torch.nn.Module"),
        ({"decoder": decoder()}, "needs the encoder"),
        ({"gate": learner.Gate(4, 1)}, "give gate as a class or a function"),
        ({"gate": "shut"}, "--gate shut is unknown"),
        ({"encoder": Blind(), "frozen": False}, "parameters that require gradients"),
        ({"encoder": Blind(), "preset": "scene"}, "your modules decide the preset"),
        ({"encoder": nn.Flatten(0)}, "a row for each frame"),
        ({"encoder": nn.Threshold(2, 0)}, "the same features for every frame"),
        ({"preset": "scene", "beta": 4}, "no use for --beta"),
    ],
)
def test_a_mistake_is_named(toy, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        learner.fit(toy, out=tmp_path, **options)
