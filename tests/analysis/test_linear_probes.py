from types import SimpleNamespace

import numpy as np
import pytest
import torch

from analysis.atariari import classifiers, linear_probes
from analysis.inputs.episodes import Episodes
from collect.errors import UserError
from collect.shards import Episode, open_folder, write


def test_the_protocol_on_codes_with_known_answers(tmp_path):
    """Frames spell out the RAM, and the code holds the paddle, the ball's x and nothing else."""
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(10, 60, 2, 4), dtype=np.uint8)
    frames[:, :, 0] = rng.integers([2, 40, 4, 4], size=(10, 60, 4))
    frames[9, :25] = frames[0, :25]
    ram = np.zeros((10, 60, 128), np.uint8)
    ram[..., [72, 99, 101, 84]] = frames[:, :, 0]
    games = [Episode(n, frames[n], extras={"ram": ram[n]}) for n in range(10)]
    write(tmp_path / "games.h5", games, {"source": "atari", "game": "breakout"})
    (shard,) = open_folder(tmp_path)
    model = SimpleNamespace(encode=lambda frames: frames[:, 0, :2, 0].astype("f4"))

    result = linear_probes.evaluate(model, Episodes([(shard, n) for n in range(10)]))
    scores = result.units
    assert (result.duplicates, len(result.dropped)) == (25, 31)
    assert scores["player_x"] > 0.8 and max(scores["ball_y"], scores["score"]) < 0.4
    ball = (scores["ball_x"] + scores["ball_y"]) / 2
    assert scores["all"] == pytest.approx((scores["player_x"] + ball + scores["score"]) / 3)
    assert scores["ball_x"] < 0.5 and result.waves["ball_x"] > 0.9


def test_the_joint_loss_is_each_classifiers_own():
    logits = 300 * torch.randn(8, 5, generator=torch.Generator().manual_seed(0))
    targets, owner = torch.tensor([[1, 4]] * 8), torch.tensor([0, 0, 1, 1, 1])
    loss = torch.nn.functional.cross_entropy
    expected = loss(logits[:, :2], targets[:, 0]) + loss(logits[:, 2:], targets[:, 1] - 2)
    torch.testing.assert_close(classifiers._cross_entropy(logits, targets, owner), expected)


def test_other_sources_are_refused(toy):
    study = toy()
    with pytest.raises(UserError, match="does not hold Breakout"):
        linear_probes.evaluate(study.model, study.episodes)
