"""The paper's loss, as a dict of named terms that add up."""

from collections.abc import Callable

import torch
from torch import Tensor

from learner.gate import Code, Weights, openness, swap
from learner.networks.base import Errors, Rows
from learner.settings import Settings

Terms = dict[str, Tensor]
Error = Callable[[Code, Rows], Errors]

GATE_PRICE = 0.25  # of an optional gate, as a share of the price of leaving a change out


def reconstruction(code: Code, error: Error) -> Terms:
    """With the gate held open, the prediction is the current frame's own code."""
    return {"reconstruction": error(code, torch.arange(len(code), device=code.device)).mean()}


def gated(code: Code, error: Error, change: Code, weights: Weights, settings: Settings) -> Terms:
    """Predict the current frame from the previous code and the gated units of the current one."""
    rows = torch.arange(len(code), device=code.device)
    previous, current = code.chunk(2)
    codes = torch.cat([swap(previous, current, weights), code])
    predicted, *plain = error(codes, torch.cat([rows.chunk(2)[1], rows])).view(3, -1).mean(1)
    terms = {"prediction": predicted / 2, "reconstruction": (plain[0] + plain[1]) / 4}

    # Pixels give a head no gradient once a small thing has moved further than its own width.
    # This smooth count of the changes that were left out does, and it keeps other units still.
    opened = openness(weights)
    if settings.leftover:
        left_out = (1 - opened) * (2 * change).tanh()
        terms["leftover"] = settings.leftover * left_out.sum(dim=1).mean()
    if settings.heads == "auto":
        terms["open gates"] = settings.leftover * GATE_PRICE * opened.sum(dim=1).mean()
    return terms
