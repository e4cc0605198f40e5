"""A linear classifier for each column of `labels`, fitted side by side. It guesses every row."""

import numpy as np
import torch
from torch import Tensor

from analysis.measures import Rows
from collect.console import progress

EPOCHS, PATIENCE, BATCH, RATE = 100, 15, 64, 3e-4  # AtariARI's


def softmax_regression(
    codes: np.ndarray, labels: np.ndarray, train: Rows, validation: Rows
) -> np.ndarray:
    """AtariARI's way: Adam on the cross-entropy, with each classifier kept at its best epoch.

    The classifiers sit side by side in one layer. Values that training lacks could never win,
    so they get no output, which makes an epoch far cheaper than with all 256.
    """
    classes, numbers = zip(
        *(np.unique(y, return_inverse=True) for y in labels[train].T), strict=True
    )
    sizes = [len(values) for values in classes]
    owner = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    targets = torch.from_numpy(np.column_stack(numbers) + np.cumsum([0, *sizes[:-1]]))
    inputs = torch.from_numpy(codes).float()
    examples, order = inputs[train], torch.Generator().manual_seed(0)
    layer = torch.nn.Linear(codes.shape[1], sum(sizes))
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)  # The problem is convex, and this needs no seed.
    optimiser = torch.optim.Adam(layer.parameters(), RATE, eps=1e-5, fused=True)

    guesses = np.zeros_like(labels)
    best, stalled = np.full(len(sizes), -1.0), np.zeros(len(sizes))
    with progress("Fitting", EPOCHS) as advance:
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(examples), generator=order).split(BATCH):
                optimiser.zero_grad()
                _cross_entropy(layer(examples[rows]), targets[rows], owner).backward()
                optimiser.step()
            for column, logits in enumerate(layer(inputs).detach().split(sizes, dim=1)):
                guess = classes[column][logits.numpy().argmax(1)]
                accuracy = (guess == labels[:, column])[validation].mean()
                stalled[column] += 1
                if accuracy > best[column] and stalled[column] <= PATIENCE:
                    best[column], stalled[column], guesses[:, column] = accuracy, 0, guess
            advance(1)
            if (stalled >= PATIENCE).all():
                break
    return guesses


def _cross_entropy(logits: Tensor, targets: Tensor, owner: Tensor) -> Tensor:
    """Summed over classifiers, where `owner` says which one each column of `logits` belongs to."""
    owner, empty = owner.expand_as(logits), logits.new_zeros(targets.shape)
    top = empty.scatter_reduce(1, owner, logits.detach(), "amax", include_self=False)
    logits = logits - top.gather(1, owner)
    totals = empty.scatter_add(1, owner, logits.exp())
    return (totals.log() - logits.gather(1, targets)).sum(1).mean()
