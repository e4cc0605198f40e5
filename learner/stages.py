"""Training is a list of stages. Most networks have one: the gated prediction."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import torch
from torch import nn

from collect.console import stderr
from learner import devices
from learner.autoencoder import GatedAutoencoder
from learner.gate import Weights, top_weight
from learner.objective import Terms
from learner.pairs import Pairs
from learner.settings import Settings

# From a step of the stage to the terms of its loss, and other numbers to log.
Loss = Callable[[int], tuple[Terms, dict[str, torch.Tensor | float]]]


@dataclass
class Job:
    """What the stages of one run share."""

    model: GatedAutoencoder
    pairs: Pairs
    settings: Settings
    device: torch.device
    rank: int = 0
    ranks: int = 1


class Stage:
    """Work in closed form, and then gradient descent. All that it finds, it keeps in the model,
    so that a checkpoint is enough to go on from."""

    name: str
    share = 0.0
    """Of the run's steps."""
    rate = 1.0
    """Times the run's learning rate."""
    weight_decay = 0.0

    def __init__(self, job: Job) -> None:
        self.job, self.model, self.settings = job, job.model, job.settings
        self.steps = max(1, round(self.share * job.settings.steps))

    def prepare(self) -> None:
        """The work in closed form. It runs once, on the processor, and only on rank 0."""

    def parameters(self) -> list[nn.Parameter]:
        """What the descent changes. With none, it is left out."""
        return []

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        raise NotImplementedError
        yield


class Prediction(Stage):
    """The paper's training: every weight descends on pairs that stream from the shards."""

    name, share = "Training", 1.0

    def parameters(self) -> list[nn.Parameter]:
        return [each for each in self.model.parameters() if each.requires_grad]

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        job, network, device = self.job, self.model.network, self.job.device
        low_precision = network.dense and devices.has_bfloat16(device)
        batch = math.ceil(self.settings.batch / network.batch_divisor)
        if batch < self.settings.batch and job.rank == 0:
            stderr.print(f"The scene is busy, so a step takes {batch} pairs; --batch scales that.")

        def loss(step: int) -> tuple[Terms, dict]:
            gamma = gamma_at(step, self.steps, self.settings)
            with torch.autocast(device.type, torch.bfloat16, enabled=low_precision):
                terms, weights = self.model(next(batches), gamma)
            return terms, gate_values(weights, gamma)

        stream = job.pairs.batches(batch, network.size, first_step, job.rank, job.ranks)
        with closing(stream), closing(devices.feed(stream, device)) as batches:
            yield loss


def gamma_at(step: int, steps: int, settings: Settings) -> float:
    """The sharpening power, which rises from `first_gamma` over the steps."""
    first, last, done = settings.first_gamma, settings.last_gamma, (step + 1) / steps
    if settings.gamma_slope is not None:  # the paper's 400,000 steps, stretched to ours
        return min(first + settings.gamma_slope * 40 * step / steps, last)
    return first * (last / first) ** done**3


def gate_values(weights: Weights | None, gamma: float) -> dict[str, torch.Tensor | float]:
    if weights is None:
        return {}
    return {"gate/gamma": gamma, "gate/top weight": top_weight(weights.detach())}
