"""AtariARI's linear classifiers, one for each label, fitted side by side."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from collect.console import progress

# These are the authors'. A stalled epoch is one that does not raise the validation accuracy.
EPOCHS, BATCH, RATE, EPSILON = 100, 64, 3e-4, 1e-5
PATIENCE = 15  # stalled epochs that stop a classifier
PLATEAU, RATE_CUT, LEAST_RATE = 6, 0.2, 1e-5  # stalled epochs that cut its rate

FARTHEST = 30.0  # from the true class's logit. Beyond it lie overflow and slow, tiny numbers.


@dataclass
class Classifier:
    classes: np.ndarray
    """The values seen in training. Others could never win, so they get no output."""
    targets: Tensor
    """Each frame's place in `classes`."""
    state: Tensor
    """(3, classes, features and 1): the weights with the bias, and Adam's two moments."""
    rate: float = RATE
    best: float = -1.0
    stalled: int = 0

    def guess(self, inputs: Tensor) -> np.ndarray:
        return self.classes[(inputs @ self.state[0].T).numpy().argmax(1)]

    def judge(self, accuracy: float) -> None:
        self.stalled = 0 if accuracy > self.best else self.stalled + 1
        self.best = max(self.best, accuracy)
        if self.stalled and self.stalled % PLATEAU == 0:
            self.rate = max(RATE_CUT * self.rate, LEAST_RATE)


def draw(episode: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An epoch: as many rows again, each a uniform frame of a uniform episode among `rows`."""
    _, which, lengths = np.unique(episode[rows], return_inverse=True, return_counts=True)
    return random.choice(rows, len(rows), p=1 / (lengths[which] * len(lengths)))


def softmax_regression(
    features: np.ndarray,
    labels: np.ndarray,
    episode: np.ndarray,
    train: np.ndarray,
    validation: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    """The last epoch's guess of each column of `labels`, for the rows `test`."""
    random = np.random.default_rng(0)
    inputs = torch.from_numpy(np.pad(features.astype("f4"), [(0, 0), (0, 1)], constant_values=1))
    classifiers = []
    for column in labels.T:
        classes = np.unique(column[train])
        state = torch.zeros(3, len(classes), inputs.shape[1])
        state[0] = torch.from_numpy(random.uniform(-1, 1, state.shape[1:]))
        state[0] /= features.shape[1] ** 0.5  # as torch initialises a linear layer
        classifiers.append(
            Classifier(classes, torch.from_numpy(classes.searchsorted(column)), state)
        )

    with progress("Fitting", EPOCHS) as advance:
        for epoch in range(EPOCHS):
            if active := [each for each in classifiers if each.stalled < PATIENCE]:
                _train(active, inputs, draw(episode, train, random), epoch)
                rows = draw(episode, validation, random)
                seen = inputs[rows]
                for each, truth in zip(classifiers, labels[rows].T, strict=True):
                    if each.stalled < PATIENCE:
                        each.judge((each.guess(seen) == truth).mean())
            advance(1)
    return np.column_stack([each.guess(inputs[test]) for each in classifiers])


def _train(classifiers: list[Classifier], inputs: Tensor, rows: np.ndarray, epoch: int) -> None:
    """An epoch of Adam on the cross-entropy. The classifiers are stacked into one layer, and its
    gradient is written out, since the steps are so small that autograd would double their time."""
    classifiers = sorted(classifiers, key=lambda each: each.rate)
    sizes = torch.tensor([len(each.classes) for each in classifiers])
    owner = torch.arange(len(sizes)).repeat_interleave(sizes)
    batches = torch.from_numpy(rows[: max(len(rows) // BATCH, 1) * BATCH]).split(BATCH)
    targets = (
        torch.stack([each.targets for each in classifiers]) + (sizes.cumsum(0) - sizes)[:, None]
    )
    state = torch.cat([each.state for each in classifiers], dim=1)
    weights, gradient = state[0], torch.empty_like(state[0])

    updates: list[tuple[float, tuple[list, list, list, list, list, list]]] = []
    first = 0
    for rate, group in groupby(classifiers, key=lambda each: each.rate):
        last = first + sum(len(each.classes) for each in group)
        own, mean, square = state[:, first:last]
        step = torch.tensor(float(epoch * len(batches)))
        updates.append((rate, ([own], [gradient[first:last]], [mean], [square], [], [step])))
        first = last
    for batch in batches:
        seen = inputs.index_select(0, batch)
        error = _softmax_error(weights @ seen.T, targets.index_select(1, batch), owner)
        torch.mm(error, seen.div_(len(batch)), out=gradient)
        for rate, tensors in updates:
            adam(
                *tensors,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0,
                eps=EPSILON,
                maximize=False,
            )
    for each, part in zip(classifiers, state.split(sizes.tolist(), dim=1), strict=True):
        each.state = part


def _softmax_error(logits: Tensor, targets: Tensor, owner: Tensor) -> Tensor:
    """Each classifier's probabilities less its one-hot target, in the place of `logits`.

    `logits` is (classes, frames), and `owner` says which classifier each row belongs to.
    """
    logits -= logits.gather(0, targets).index_select(0, owner)
    odds = logits.clamp_(-FARTHEST, FARTHEST).exp_()
    odds /= odds.new_zeros(targets.shape).index_add_(0, owner, odds).index_select(0, owner)
    return odds.scatter_(0, targets, -1.0, reduce="add")
