"""Straightening: the features of one variable trace a curve, and its unit says how far along.

The curve is cut into states. States are neighbours if they look alike or follow each other, and the
slowest mode of that graph puts them in order: along a line, or around a circle.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from learner.networks.gated.fits import LINE_SPREAD, principal_axes, ridge, tents, to_share, to_unit

MOST_STATES = 48
CLUSTERED = 6000  # points from which states are found
NEAREST = 0.2  # deviations; nearer states are one, or noise would count as a step of the variable
RAREST = 0.001  # share of the points; a rarer state is an accident, such as a ball passing by
JUMPING = 0.8  # size of a change against a random one; a lost life has 0.35
LEARNED = 0.3  # weight of learned features beside the pictures, whose estimate is noisy
FOLLOWING = 0.6  # weight against likeness; a paddle jumps, and digits do not look like their order
WEAKEST_CUT = 0.25  # of the usual cut; a ring with a weaker one is a line


@dataclass
class Curve:
    target: Float[Tensor, "points 2"]
    """What the variable should read at each point; see `fits.to_unit`."""
    is_angle: bool


def trace(
    points: Float[Tensor, "points features"],
    pairs: Int[Tensor, "pairs 2"],
    pictures: Float[Tensor, "points components"] | None = None,
) -> Curve:
    """Learned features can put states in any order, so give their `pictures` to judge likeness."""
    points = _standardised(points)
    some = torch.randperm(len(points))[:CLUSTERED]
    centres = _cluster(points[some])
    centres = _join(centres, torch.ones(len(centres)), MOST_STATES)[0]
    state = torch.cdist(points, centres).argmin(dim=1)
    if pictures is not None:
        # From changes, in which all that stays the same within a pair cancels.
        members = F.one_hot(state[pairs], len(centres)).float()
        changes = pictures[pairs[:, 1]] - pictures[pairs[:, 0]]
        # Pairs in which much else changes count less.
        size = changes.square().sum(dim=1, keepdim=True)
        weight = (size + 0.3 * size.mean() + 1e-12).rsqrt()
        looks = _standardised(ridge(weight * (members[:, 1] - members[:, 0]), weight * changes))
        looks = _standardised(looks @ principal_axes(looks, 8, 0.05)[0])
        both = _standardised(torch.cat([looks, LEARNED * centres], dim=1))
        centres, joined = _join(both, members.sum(dim=(0, 1)) + 1, MOST_STATES)
        state = joined[state]

    share, is_angle = _lay_out(_standardised(centres), _moves(state[pairs], len(centres)))
    if _jumps(share[state[pairs]], is_angle):
        # Values that are drawn afresh are best spaced by how often each is drawn.
        order = share.argsort(stable=True)
        mass = state.bincount(minlength=len(share))[order] / len(state)
        share[order] = mass.cumsum(0) - mass / 2
    share = share[state]
    if is_angle:
        return Curve(torch.stack([(math.tau * share).cos(), (math.tau * share).sin()], 1), True)
    return Curve(F.pad(LINE_SPREAD * (share[:, None] - 0.5), (0, 1)), False)


def unexplained(curve: Curve, rows: Tensor) -> Tensor:
    """What a smooth function of the variable leaves of the rows. With fewer knots
    than states, an order that zigzags over a plane leaves much."""
    is_angle = torch.tensor(curve.is_angle)
    share = to_share(to_unit(curve.target, is_angle), is_angle)
    weights = tents(share, MOST_STATES // 2)
    return rows - weights @ ridge(weights, rows)


def _jumps(shares: Float[Tensor, "pairs 2"], is_angle: bool) -> bool:
    """Whether its changes are about as large as those between two frames drawn at random."""
    steps = torch.stack([shares[:, 1], shares[:, 1].roll(len(shares) // 2)]) - shares[:, 0]
    steps = steps.abs().minimum(1 - steps.abs()) if is_angle else steps.abs()
    own, random = steps.pow(3).sum(dim=1) / (steps.square().sum(dim=1) + 1e-12)
    return bool(own > JUMPING * random)


def _moves(states: Tensor, count: int) -> Tensor:
    """How often each state is followed by each."""
    return (
        torch.bincount(states[:, 0] * count + states[:, 1], minlength=count**2)
        .view(count, count)
        .float()
    )


def rarity(points: Tensor) -> Tensor:
    """Weights that give each state an equal share, and more to points that no state is near."""
    points = _standardised(points)
    distance, state = torch.cdist(
        points, _cluster(points[torch.randperm(len(points))[:CLUSTERED]])
    ).min(dim=1)
    even, unusual = 1 / state.bincount()[state], distance.square() + 0.003
    return even / even.sum() + unusual / unusual.sum() / 2


def _standardised(points: Tensor) -> Tensor:
    points = points - points.mean(dim=0)
    return points / points.square().sum(dim=1).mean().sqrt().clamp(min=1e-9)


def _cluster(points: Tensor) -> Tensor:
    """k-means, with only as many centres as the points need."""
    centres = points[:1]
    error = (points - centres).square().sum(dim=1)
    while len(centres) < 2.5 * MOST_STATES and error.mean() > 0.003:
        tried = points[torch.multinomial(error, 4, True)]
        errors = torch.minimum(error, torch.cdist(tried, points).square())
        best = errors.sum(dim=1).argmin()
        centres, error = torch.cat([centres, tried[best, None]]), errors[best]
    for _ in range(4):
        nearest = torch.cdist(points, centres).argmin(dim=1)
        members = torch.bincount(nearest, minlength=len(centres))
        centres = torch.zeros_like(centres).index_add_(0, nearest, points) / members[:, None]
        centres = centres[members >= max(1, RAREST * len(points))]
    return centres


def _join(centres: Tensor, weights: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Join the nearest centres until they are evenly spaced. Also returns where each one went."""
    centres, weights, joined = centres.clone(), weights.clone(), torch.arange(len(centres))
    while len(centres) > 2:
        apart = torch.cdist(centres, centres).fill_diagonal_(math.inf)
        kept, lost = sorted(divmod(int(apart.argmin()), len(centres)))
        if len(centres) <= most and apart[kept, lost] > NEAREST:
            break
        weights[kept] += weights[lost]
        centres[kept] = centres[kept].lerp(centres[lost], weights[lost] / weights[kept])
        others = torch.arange(len(centres)) != lost
        centres, weights = centres[others], weights[others]
        joined = joined.where(joined != lost, kept)
        joined -= (joined > lost).long()
    return centres, joined


def _lay_out(centres: Tensor, moves: Tensor) -> tuple[Tensor, bool]:
    """How far along the curve each state lies, from 0 to 1, and whether the curve closes."""
    if len(centres) <= 2:
        return torch.arange(len(centres)).float(), False
    links = (_likeness(centres) + FOLLOWING * _following(moves)).double()
    modes = torch.linalg.eigh(_balanced(links, links.sum(dim=1)))[1]
    modes = modes / links.sum(dim=1, keepdim=True).sqrt()

    def stretch(apart: Tensor) -> Tensor:
        """How far apart an order puts the states that are linked."""
        return (links * apart.log1p()).sum(dim=(-2, -1))

    # The slowest mode folds a curve whose ends nearly meet. So also try going around the two
    # slowest modes, cut open at each place.
    count = len(centres)
    around = torch.atan2(modes[:, -2], modes[:, -3]).argsort().argsort()
    opened = (around - torch.arange(count)[:, None]) % count
    ranks = torch.cat([opened, modes[:, -2].argsort().argsort()[None]])
    apart = (ranks[:, None] - ranks[..., None]).abs()
    cuts = stretch(apart) - stretch(apart[0].minimum(count - apart[0]))
    closed = count >= 6 and bool(cuts.min() > WEAKEST_CUT * cuts[:-1].median())
    rank = ranks[0 if closed else cuts.argmin()]
    return _arc_length(centres[rank.argsort()], closed)[rank], closed


def _likeness(centres: Tensor) -> Tensor:
    """Near states are alike only if they also point the same way. Otherwise a faint state, such
    as a half-hidden paddle, would be the neighbour of all others."""
    apart = torch.cdist(centres, centres).square()
    directions = F.normalize(centres, dim=1)
    aligned = (directions @ directions.T).clamp(min=0).square()
    alike = (aligned * (-apart).exp()).maximum((-6 * apart).exp()) + 1e-5
    return _balanced(alike, alike.sum(dim=1))


def _following(moves: Tensor) -> Tensor:
    """How much more often than by chance each two states follow each other."""
    moves = (moves + moves.T).fill_diagonal_(0)
    often = moves.sum(dim=1) + 1
    chance = often.outer(often).fill_diagonal_(0)
    chance *= moves.sum() / chance.sum()
    # Only as much is chance as the rarer moves show: a counter of four states never jumps.
    ratios = ((moves + chance.sqrt()) / chance)[chance > 0]
    chance *= ratios.quantile(0.25).clamp(max=1) if len(ratios) else 1
    return _balanced((moves - chance - chance.sqrt()).clamp(min=0), often)


def _balanced(links: Tensor, totals: Tensor) -> Tensor:
    return links / totals.outer(totals).sqrt()


def _arc_length(centres: Tensor, closed: bool) -> Tensor:
    """A hop counts by how far it goes along the curve, and not across it. States that are far
    apart, like two digits, have no curve between them, and are one whole step."""
    count = len(centres)
    places = torch.arange(count if closed else count - 1)[:, None] + torch.arange(-1, 3)
    around = centres[places % count if closed else places.clamp(0, count - 1)]
    hop, chord = around[:, 2] - around[:, 1], around[:, 3] - around[:, 0]
    along = (hop * F.normalize(chord, dim=1)).sum(dim=1)
    travelled = F.pad(along.maximum(hop.norm(dim=1) ** 3).clamp(max=1).cumsum(0), (1, 0))
    return (travelled / travelled[-1].clamp(min=1e-9))[:count]
