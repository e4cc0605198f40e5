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
    """Higgins et al. 2017: the evidence lower bound, with the divergence weighted by beta."""
    mean, log_variance = posterior.mean, posterior.log_variance
    sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
    terms = reconstruction(posterior.centre + posterior.spread * sample, error)
    return terms | {"divergence": settings.beta * divergence.mean()}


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
    return beta_vae(averaged, error, settings)


def slow_vae(posterior: Posterior, error: Error, settings: Settings) -> Terms:
    """Klindt et al. 2021: each posterior has a Laplace prior centred on the other frame's mean.

    As in the authors' code, the reconstruction and the cross-entropy are summed over a pair's two
    frames, while the divergence and the entropy are averaged.
    """
    previous, current = posterior.mean.chunk(2)
    step, deviation = (current - previous).repeat(2, 1), (posterior.log_variance / 2).exp()
    score = step / (math.sqrt(2) * deviation)
    # The mean of a folded normal: how far a sample is expected to lie from the other frame's mean.
    distance = deviation * math.sqrt(2 / math.pi) * (-score.square()).exp() + step * score.erf()
    cross_entropy = SLOW_RATE * distance - math.log(SLOW_RATE / 2)
    entropy = (posterior.log_variance + math.log(2 * math.pi * math.e)) / 2
    terms = beta_vae(posterior, error, settings)
    return terms | {
        "reconstruction": 2 * terms["reconstruction"],
        "slowness": SLOW_WEIGHT * (2 * cross_entropy - entropy).sum(dim=1).mean(),
    }


def cl_ica(code: Code) -> Terms:
    """Zimmermann et al. 2021: InfoNCE with the L1 distance, at temperature 1.

    As in the authors' code, the negatives are all the previous frames, the anchor among them.
    """
    previous, current = code.chunk(2)
    positive = (current - previous).abs().sum(dim=1, keepdim=True)
    negatives = (previous[:, None] - previous).abs().sum(dim=2)
    return {"contrast": -(-torch.cat([positive, negatives], dim=1)).log_softmax(dim=1)[:, 0].mean()}


VARIATIONAL: dict[str, Callable[[Posterior, Error, Settings], Terms]] = {
    "beta-vae": beta_vae,
    "ada-gvae": ada_gvae,
    "slow-vae": slow_vae,
}
