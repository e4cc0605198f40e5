"""The losses, each a dict of named terms that add up: the paper's, and its rivals'."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from learner.gate import Code, Weights, openness, swap
from learner.networks.base import Observation
from learner.settings import Settings

Terms = dict[str, Tensor]

GATE_PRICE = 0.25  # of an optional gate, as a share of the price of leaving a change out
SLOW_WEIGHT, SLOW_RATE = 10.0, 6.0  # SlowVAE's published gamma and lambda


def gated(seen: Observation, weights: Weights | None, settings: Settings) -> Terms:
    """Predict the current frame from the previous code and the gated units of the current one."""
    rows = torch.arange(len(seen.code), device=seen.code.device)
    if weights is None:
        return {"reconstruction": seen.error(seen.code, rows).mean()}
    previous, current = seen.code.chunk(2)
    codes = torch.cat([swap(previous, current, weights), seen.code])
    predicted, *plain = seen.error(codes, torch.cat([rows.chunk(2)[1], rows])).view(3, -1).mean(1)
    terms = {"prediction": predicted / 2, "reconstruction": (plain[0] + plain[1]) / 4}

    # Pixels give a head no gradient once a small thing has moved further than its own width.
    # This smooth count of the changes that were left out does, and it keeps other units still.
    opened = openness(weights)
    if settings.leftover:
        changed = (2 * (current - previous).abs()).tanh()
        terms["leftover"] = settings.leftover * ((1 - opened) * changed).sum(dim=1).mean()
    if settings.heads == "auto":
        terms["open gates"] = settings.leftover * GATE_PRICE * opened.sum(dim=1).mean()
    return terms


def beta_vae(seen: Observation, weights: Weights | None, settings: Settings) -> Terms:
    return _variational(seen, seen.standard_code(), seen.log_variance, settings)[0]


def ada_gvae(seen: Observation, weights: Weights | None, settings: Settings) -> Terms:
    """Locatello et al. 2020: the units whose posteriors differ least are shared by the pair."""
    mean = seen.standard_code().unflatten(0, (2, -1))
    variance = seen.log_variance.exp().unflatten(0, (2, -1))
    ratio = variance[0] / variance[1]
    divergence = ratio - ratio.log() - 1 + (mean[0] - mean[1]).square() / variance[1]
    low, high = divergence.detach().aminmax(dim=1, keepdim=True)
    shared = divergence < (low + high) / 2
    mean, variance = (each.mean(0).where(shared, each).flatten(0, 1) for each in (mean, variance))
    return _variational(seen, mean, variance.log(), settings)[0]


def slow_vae(seen: Observation, weights: Weights | None, settings: Settings) -> Terms:
    """Klindt et al. 2021: each code has a Laplace prior centred on the other frame's code."""
    terms, sample = _variational(seen, seen.standard_code(), seen.log_variance, settings)
    previous, current = sample.chunk(2)
    surprise = SLOW_RATE * (current - previous).abs() - math.log(SLOW_RATE / 2)
    entropy = (seen.log_variance + math.log(2 * math.pi * math.e)) / 2
    return terms | {"slowness": SLOW_WEIGHT * (surprise.sum(1).mean() - entropy.sum(1).mean())}


def _variational(
    seen: Observation, mean: Code, log_variance: Code, settings: Settings
) -> tuple[Terms, Code]:
    sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    rows = torch.arange(len(sample), device=sample.device)
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
    return {
        "reconstruction": seen.error(seen.centre + seen.spread * sample, rows).mean(),
        "divergence": settings.beta * divergence.mean(),
    }, sample


OBJECTIVES: dict[str, Callable[[Observation, Weights | None, Settings], Terms]] = {
    "gated": gated,
    "beta-vae": beta_vae,
    "ada-gvae": ada_gvae,
    "slow-vae": slow_vae,
}
