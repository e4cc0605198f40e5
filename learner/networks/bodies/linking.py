"""Which end of a thing is its head, and which thing is which, over a sequence of frames.

Each is a choice between two states in every frame, with evidence from that frame's picture and a
price on changing state. Between frames that are not neighbours the price is nothing.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from learner.networks.bodies.locating import Things


def best_states(evidence: NDArray, price: NDArray) -> NDArray:
    """The Viterbi path of two states: True where the first is chosen.

    `evidence` favours the first, and `price[t]` is paid for a change between t - 1 and t.
    """
    prices, leads, lead = price.tolist(), [], 0.0
    for seen, cost in zip(evidence.tolist(), prices, strict=True):
        lead = seen + max(-cost, min(lead, cost))
        leads.append(lead)
    states, pull = [], 0.0
    for lead, cost in zip(reversed(leads), reversed(prices), strict=True):
        states.append(lead + pull >= 0)
        pull = cost if states[-1] else -cost
    return np.array(states[::-1], bool)


def steps_of(poses: NDArray) -> NDArray:
    """(frames, things): each thing's step since the frame before."""
    return np.diff(poses["centre"], axis=0, prepend=poses["centre"][:1])


def followed(poses: NDArray, things: Things) -> NDArray:
    """(frames, things): whether the thing came from its place in the frame before."""
    present = poses["area"] > 0
    both = present & np.roll(present, 1, axis=0)
    both[0] = False
    near = both & (abs(steps_of(poses)) < things.reach)
    return near & (near.sum(axis=1) >= things.limits.neighbours * both.sum(axis=1))[:, None]


def forwards(poses: NDArray, linked: NDArray, things: Things) -> NDArray:
    """(frames, things): speed along the axis, from -1 to 1 at the usual speed."""
    return (linked * (steps_of(poses) * poses["axis"].conj()).real / things.step[0]).clip(-1, 1)


def weighed(evidence: NDArray, poses: NDArray, things: Things) -> NDArray:
    limits = things.limits
    weight = np.where(poses["touching"], limits.touching_evidence, 1)
    return evidence.clip(-limits.most_evidence, limits.most_evidence) * weight


def head_first(poses: NDArray, linked: NDArray, evidence: NDArray, things: Things) -> NDArray:
    """(frames, things): whether the axis points to the head."""
    straight = (poses["axis"] * np.roll(poses["axis"], 1, axis=0).conj()).real ** 4
    # An animal that rears or curls up is round for a while, and its axis may swing either way.
    usual = (things.extent[:, 0] / things.extent[:, 1] - 1).clip(min=1e-3)
    long = ((poses["length"] / poses["width"].clip(min=1e-3) - 1) / usual).clip(0, 1)
    price = things.limits.flip_price * linked * straight * long
    price *= np.where(poses["touching"], things.limits.touching_evidence**2, 1)
    result = np.ones(poses.shape, bool)
    for thing in np.flatnonzero(things.turns):
        result[:, thing] = best_states(evidence[:, thing], price[:, thing])
    return result


def identities(
    poses: NDArray, linked: NDArray, likeness: NDArray, first: NDArray | None, things: Things
) -> NDArray:
    """(frames, things): the column of `poses` that holds each identity.

    `likeness` is (frames, columns, identities), and `first` is the first frame's answer if that is
    settled. Two identities at a time are exchanged wherever that pays.
    """
    count, limits = poses.shape[1], things.limits
    order = np.tile(np.arange(count) if first is None else first, (len(poses), 1))
    rows, steps = np.arange(len(poses)), steps_of(poses)
    for _ in range(count - 1):
        before = order.copy()
        for a, b in combinations(range(count), 2):
            i, j = order[:, a], order[:, b]
            lead = likeness[..., a] - likeness[..., b]
            evidence = sum(
                sign * weighed(lead[rows, own], poses[rows, own], things)
                for sign, own in ((1, i), (-1, j))
            ) + np.zeros(len(rows))
            if evidence.min() >= 0:
                continue
            if first is not None:
                evidence[0] = np.inf
            apart = poses["centre"][rows, i] - poses["centre"][rows, j]
            earlier = apart - steps[rows, i] + steps[rows, j]
            price = (apart * earlier.conj()).real * 8 / things.extent[[a, b], 1].mean() ** 2
            price = np.where(linked[rows, i] & linked[rows, j], price, np.inf)
            price = price.clip(0, limits.exchange_price) * (linked[rows, i] | linked[rows, j])
            exchanged = ~best_states(evidence, price)
            order[exchanged, a], order[exchanged, b] = j[exchanged], i[exchanged]
        if np.array_equal(order, before):
            break
    return order
