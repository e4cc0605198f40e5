"""The rivals and the paper's preset, against values worked out from their definitions."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

import learner
from collect.errors import UserError
from learner.loop import clip_gradients, rate_at
from learner.networks.base import Posterior
from learner.networks.dense import ConvNetwork, DoublingConvolution, PaperNetwork
from learner.rivals import ada_gvae, beta_vae, cl_ica, slow_vae
from learner.settings import PRESETS, Settings


def observation(mean, deviation=1.0):
    """A posterior, and a decoder whose error is always 5."""
    mean = torch.tensor(mean, dtype=torch.float64)
    log_variance = 2 * torch.tensor(deviation, dtype=torch.float64).log().expand_as(mean)
    return Posterior(mean, log_variance), lambda code, rows: torch.full((len(code),), 5.0)


def test_beta_vae_weighs_the_divergence():
    terms = beta_vae(*observation([[1.0, 2.0], [-1.0, -4.0]]), Settings(beta=4))
    assert terms == {"reconstruction": 5, "divergence": 4 * (5 + 17) / 4}


def test_ada_gvae_averages_the_mean_and_the_variance_of_units_below_the_midpoint():
    # Twice the units' divergences are 4 - ln 4 - 1 + 4 = 5.6, 36 and 16, so the midpoint is 20.8.
    seen = observation([[1.0, 2.0, 3.0], [-1.0, -4.0, -1.0]], [[2.0, 1, 1], [1, 1, 1]])
    first, second, third = 2.5 - math.log(2.5) - 1, (4 + 16) / 2, 1
    assert ada_gvae(*seen, Settings())["divergence"] == pytest.approx((first + second + third) / 2)


@pytest.mark.parametrize("seed", range(3))
def test_slow_vae_is_its_definition_integrated(seed):
    random = np.random.default_rng(seed)
    means, deviations = random.normal(0, 0.3, 2), random.uniform(0.1, 1, 2)
    normals = [stats.norm(*each) for each in zip(means, deviations, strict=True)]
    grid = np.linspace(-9, 9, 100_001)
    crossed = sum(
        -np.trapezoid(normal.pdf(grid) * stats.laplace(other, 1 / 6).logpdf(grid), grid)
        for normal, other in zip(normals, means[::-1], strict=True)
    )
    entropy = np.mean([normal.entropy() for normal in normals])
    terms = slow_vae(*observation(means[:, None], deviations[:, None]), Settings())
    assert terms["slowness"] == pytest.approx(10 * (crossed - entropy), rel=1e-5)
    assert terms["reconstruction"] == 10


def test_slow_vae_settles_at_the_authors_deviation():
    def loss(deviation):
        return sum(slow_vae(*observation([[0.0], [0.0]], deviation), Settings()).values())

    assert min(np.arange(0.1, 0.2, 0.005), key=loss) == pytest.approx(0.115)


def test_cl_ica_picks_the_successor_among_the_previous_frames():
    # The pairs are 1 and 3 apart, and the previous frames 4.
    code = torch.tensor([[0.0, 0], [1, 3], [0, 1], [3, 2]])
    losses = [step + math.log(math.exp(-step) + 1 + math.exp(-4)) for step in (1, 3)]
    assert cl_ica(code)["contrast"] == pytest.approx(np.mean(losses))


def test_cl_ica_trains_and_is_analysed_without_a_decoder(command, refusal, toy, tmp_path):
    train = ["learner.train", toy, "--preset", "cl-ica", "--out", tmp_path]
    for option in [("--beta", 2), ("--changed-weight", 2), ("--network", "scene")]:
        assert option[0] in refusal(*train, *option)
    assert "The code has 10 units" in command(*train, "--steps", 12, "--batch", 8).err
    model = learner.load(tmp_path)
    losses = model.run.curves()["loss/contrast"][1]
    assert losses[-1] < losses[0]
    with pytest.raises(UserError, match="has no decoder"):
        model.decode(np.zeros((1, 10)))
    probed = command("analysis.probe", tmp_path, "--frames", 100)
    assert "has no decode()" in probed.out + probed.err
    compare = "analysis.compare", tmp_path, "--frames", 100, "--out", tmp_path / "plot.png"
    assert "cl-ica" in command(*compare).out


def test_only_atari_departs_from_the_authors_plain_pixel_loss():
    for preset in ["paper", "beta-vae", "ada-gvae", "slow-vae"]:
        assert PRESETS[preset]("faces").changed_weight == 0
        assert PRESETS[preset]("atari").changed_weight > 0


@pytest.mark.parametrize(("size", "seed"), [((210, 160), (18, 19, 16)), ((150, 150), (24, 15, 15))])
def test_the_papers_decoders_reach_their_sizes_with_nothing_cropped(size, seed):
    pairs = SimpleNamespace(size_within=lambda side: size, grey=size[0] == size[1])
    decoder = PaperNetwork.initialise(pairs, Settings()).decoder
    code = torch.randn(1, 200)
    assert decoder[:3](code).shape[1:] == seed and decoder[:3](code).min() == 0
    assert decoder[:-1](code).shape[2:] == size


@pytest.mark.parametrize("kernel", [(7, 7), (8, 8), (7, 8)])
def test_the_papers_decoder_doubles_each_pixel_and_then_convolves(kernel):
    torch.manual_seed(0)
    ours, plain = DoublingConvolution(3, 5, kernel), nn.Conv2d(3, 5, kernel)
    plain.load_state_dict(ours.state_dict())
    maps = torch.randn(2, 3, 9, 6)
    outputs = [ours(maps), plain(nn.Upsample(scale_factor=2)(maps))]
    torch.testing.assert_close(*outputs)
    sum(each.square().mean() for each in outputs).backward()
    torch.testing.assert_close(ours.weight.grad, plain.weight.grad)


def test_the_papers_rate_falls_and_its_gradients_are_clamped_one_by_one():
    paper = PRESETS["paper"]("atari")
    rates = [rate_at(step, paper.steps, paper) for step in (19_999, 20_000, 23_999, 24_000)]
    assert rates == pytest.approx(2e-4 * 0.97 ** np.array([0, 1, 1, 2]))
    weights = nn.Parameter(torch.zeros(3))
    weights.grad = torch.tensor([-12.0, 3, 4])
    assert clip_gradients([weights], paper) == 13 and weights.grad.tolist() == [-3, 3, 3]


@pytest.mark.parametrize(
    ("kind", "options", "tensor", "shape"),
    [
        (PaperNetwork, {"first_relu": False}, "decoder.6.weight", (72, 36, 7, 7)),
        (ConvNetwork, {}, "encoder.9.weight", (256, 512)),
    ],
)
def test_networks_stored_with_four_numbers_of_shape_draw_as_they_did(kind, options, tensor, shape):
    stored = {"size": [64, 64], "grey": False, "changed_weight": 3.0, "units": 4}
    network, code = kind(**stored, **options), torch.randn(2, 4)
    assert network.state_dict()[tensor].shape == shape
    for record in stored, json.loads(json.dumps(network.shape)):
        assert torch.equal(
            kind.restore(record, network.state_dict()).decoder(code), network.decoder(code)
        )
