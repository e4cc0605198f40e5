"""The losses of other methods that learn from frames or pairs of frames."""

import math
from collections.abc import Callable

import torch

from learner.gate import Code
from learner.networks.base import Posterior
from learner.objective import Error, Terms, reconstruction
from learner.settings import Settings

SLOW_WEIGHT, SLOW_RATE = 10.0, 6.0  # SlowVAE's published gamma and lambda


def beta_vae(posterior: Posterior, error: Error, settings: Settings) -> Terms:
    return _variational(posterior, error, settings)[0]


def ada_gvae(posterior: Posterior, error: Error, settings: Settings) -> Terms:
    """Locatello et al. 2020: the units whose posteriors differ least are shared by the pair."""
    mean = posterior.mean.unflatten(0, (2, -1))
    variance = posterior.log_variance.exp().unflatten(0, (2, -1))
    ratio = variance[0] / variance[1]
    divergence = ratio - ratio.log() - 1 + (mean[0] - mean[1]).square() / variance[1]
    low, high = divergence.detach().aminmax(dim=1, keepdim=True)
    shared = divergence < (low + high) / 2
    mean, variance = (each.mean(0).where(shared, each).flatten(0, 1) for each in (mean, variance))
    averaged = Posterior(mean, variance.log(), posterior.centre, posterior.spread)
    return _variational(averaged, error, settings)[0]


def slow_vae(posterior: Posterior, error: Error, settings: Settings) -> Terms:
    """Klindt et al. 2021: each code has a Laplace prior centred on the other frame's code."""
    terms, sample = _variational(posterior, error, settings)
    previous, current = sample.chunk(2)
    surprise = SLOW_RATE * (current - previous).abs() - math.log(SLOW_RATE / 2)
    entropy = (posterior.log_variance + math.log(2 * math.pi * math.e)) / 2
    return terms | {"slowness": SLOW_WEIGHT * (surprise.sum(1).mean() - entropy.sum(1).mean())}


def _variational(posterior: Posterior, error: Error, settings: Settings) -> tuple[Terms, Code]:
    mean, log_variance = posterior.mean, posterior.log_variance
    sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
    terms = reconstruction(posterior.centre + posterior.spread * sample, error)
    return terms | {"divergence": settings.beta * divergence.mean()}, sample


RIVALS: dict[str, Callable[[Posterior, Error, Settings], Terms]] = {
    "beta-vae": beta_vae,
    "ada-gvae": ada_gvae,
    "slow-vae": slow_vae,
}
