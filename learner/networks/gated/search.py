"""From sharpened units to parts.

Sharpening gives units that seldom change, but many for each variable: one for each step of the
lives, or each stretch of the paddle's way. Units that draw on the same pixels are merged, and the
variable is then read from those pixels alone, since a unit can add any slower variable to itself at
no price in change.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Bool
from torch import Tensor

from learner.networks.gated.curves import rarity, trace, unexplained
from learner.networks.gated.fits import principal_axes
from learner.networks.gated.parts import INPUTS, Mask, Switch, Traced

OVERLAP = 0.15  # share of a unit's pixels that another must draw on; blurred neighbours reach 0.1
HUB = 6  # times the size of the units that it overlaps; a new wall of bricks has 20
TOUCHING = 0.002  # the same, for stretches of one way, which must also open together
TOGETHER = 0.03  # share of each one's openings
DEPENDENT, LEVELS = 0.2, 4  # else a curve zigzags through two independent variables
FASTEST = 0.75  # pace, where 1 is noise; a faster part is something that passes by
PASSING = 0.5  # pace; such a value in a slow part is a ball's, and would give it false states
SLOW = 0.05  # pace; a faster part with two values may be a stretch of a paddle's way
OWN = 0.35  # share of a part that its own units must draw; a blurred paddle has 0.5
LEAK = 0.05  # share of a fast part that other fast ones may draw
MOST_TRIALS = 80  # of joining groups, which bounds the time on a busy screen
FIT = 0.85  # share of its pixels' variance that a variable must explain
TWO_VALUED = 0.8  # the same for two values, in most of its pixels, which makes it a switch
EXAMPLES = 3000  # pairs that a variable is traced and taught on
MOST_CURVES = 64


class Search:
    """The parts among sharpened units, given their changes and what each adds to the values."""

    def __init__(self, values: Tensor, pairs: Tensor, changes: Tensor, pictures: Tensor) -> None:
        self.values, self.pairs, self.energy = values, pairs, changes.square()
        drawn = pictures.square() * self.energy.mean(dim=0)
        self.share = drawn / (drawn.sum(dim=1, keepdim=True) + 1e-12)
        """(values, units): each unit's share of a value's change."""
        self.usual_pairs = pairs[torch.randint(len(pairs), (4096,))]
        previous, current = values[self.usual_pairs.T]
        self.usual = previous.float()
        self.variance = self.usual.var(dim=0)
        self.moved = (current - self.usual).square().mean(dim=0) / 2
        self.share[:, _hubs(self._overlap())] = 0
        self.overlap = self._overlap()

    def _overlap(self) -> Tensor:
        """(units, units): how much of the picture's variance each two draw together."""
        return (self.share * self.variance[:, None]).T @ self.share

    def run(self, held: Mask, gated: bool) -> tuple[list[Traced], list[Switch]]:
        """`held` are the values that the units can draw at all. Busy curves come first."""
        groups = self._merged()
        shares = torch.stack([self.share[:, group].sum(dim=1) for group in groups], dim=1)
        largest, owner = shares.max(dim=1)
        self.owner = torch.tensor([group[0] for group in groups])[owner]
        self.owner[~held | (largest < 0.2)] = -1
        """For each value, a unit of the group that has the largest share of it."""
        for own in map(self._own, groups):
            passing = self.moved > max(PASSING, 4 * self._pace(own)) * self.variance
            self.owner[own & passing] = -1
        groups = [group for group in groups if self._own(group).sum() >= 3]
        # A stretch of a paddle's way can look like a switch, but not like a slow one.
        settled = [self._pace(self._own(g)) < SLOW and self._switch(g) for g in groups]
        groups = [group for group, switch in zip(groups, settled, strict=True) if not switch]
        found = self._chains(groups, self._links(groups, gated))
        curves = [each for each in found if isinstance(each, Traced)]
        switches = [each for each in [*settled, *found] if isinstance(each, Switch)]
        curves = sorted(curves, key=lambda each: -self.variance[each.own].sum())[:MOST_CURVES]
        curves.sort(key=lambda each: -self._pace(each.own))
        return curves, sorted(switches, key=lambda each: int(each.own.int().argmax()))

    def _own(self, group: list[int]) -> Mask:
        return torch.isin(self.owner, torch.tensor(group))

    def _pace(self, own: Mask) -> float:
        return float(self.moved[own].sum() / self.variance[own].sum()) if own.any() else 1.0

    def _merged(self) -> list[list[int]]:
        """Merge the two groups that overlap most, again and again."""
        overlap, groups = self.overlap.clone(), [[unit] for unit in range(len(self.overlap))]
        while True:
            shares = _of_smaller(overlap)
            kept, lost = divmod(int(shares.argmax()), len(shares))
            if shares[kept, lost] < OVERLAP:
                return [group for group in groups if group]
            overlap[kept] += overlap[lost]
            overlap[:, kept] += overlap[:, lost]
            overlap[lost], overlap[:, lost] = 0, 0
            groups[kept], groups[lost] = groups[kept] + groups[lost], []

    def _links(self, groups: list[list[int]], gated: bool) -> Tensor:
        """Groups may be stretches of one way: as a thing leaves one, it enters the next."""
        members = torch.zeros(len(self.overlap), len(groups))
        for index, group in enumerate(groups):
            members[group, index] = 1
        links = _of_smaller(members.T @ self.overlap @ members)
        links *= (links > TOUCHING) & (self._dependence(groups) > DEPENDENT)
        if gated:
            energy = self.energy @ members
            opened = (energy > 0.1 * energy.square().sum(dim=0) / energy.sum(dim=0)).float()
            both = opened.T @ opened
            both /= torch.maximum(both.diag(), both.diag()[:, None]).clamp(min=1)
            links *= both * (both > TOGETHER)
        return links

    def _dependence(self, groups: list[list[int]]) -> Tensor:
        """For each two groups, how much one's picture tells of the other's: the root of chi squared
        between how far each is from its median."""
        away = (self.usual - self.usual.median(dim=0).values).square_()
        members = torch.zeros(len(self.owner), len(groups))
        for index, group in enumerate(groups):
            members[:, index] = self._own(group)
        away = (away @ members).sqrt()
        away -= away.amin(dim=0)
        level = (LEVELS * away / (away.amax(dim=0) + 1e-9)).long().clamp(max=LEVELS - 1)
        level = F.one_hot(level, LEVELS).flatten(1).float()
        joint = level.T @ level / len(level)
        chance = joint.diag().outer(joint.diag())
        cells = (joint - chance).square() / (chance + 1e-3)
        return cells.view(len(groups), LEVELS, len(groups), LEVELS).sum(dim=(1, 3)).sqrt()

    def _chains(self, groups: list[list[int]], links: Tensor) -> list[Traced | Switch | None]:
        """Join linked groups, the strongest link first, wherever they then trace one curve."""
        chain: dict[int, tuple[int, ...]] = {index: (index,) for index in range(len(groups))}
        traced: dict[tuple[int, ...], Traced | None] = {}
        strength, order = links.triu().flatten().sort(descending=True)
        for link in order[strength > 0].tolist():
            one, other = (chain[index] for index in divmod(link, len(groups)))
            both = tuple(sorted(one + other))
            if one != other and both not in traced and len(traced) < MOST_TRIALS:
                traced[both] = self._trace([groups[index] for index in both])
                chain |= dict.fromkeys(both if traced[both] else [], both)
        found: list[Traced | Switch | None] = []
        fast = [unit for group in groups if self._pace(self._own(group)) > SLOW for unit in group]
        for members in sorted(set(chain.values())):
            group = groups[members[0]]
            units = [unit for index in members for unit in groups[index]]
            if self._is_a_piece(units, [unit for unit in fast if unit not in units]):
                continue
            if len(members) > 1:
                found.append(traced[members])
            elif self._pace(self._own(group)) < FASTEST:
                found.append(self._switch(group) or self._trace([group]))
        return [self._evened(each) if isinstance(each, Traced) else each for each in found]

    def _is_a_piece(self, units: list[int], fast: list[int]) -> bool:
        """Whether other units draw so much of its pixels that it is a piece of something larger,
        as of the plane over which a ball flies. `fast` are the units of the other fast groups."""
        drawn = self.overlap[units].sum(dim=0) / self.overlap[units].sum()
        by_chance = 2 * len(fast) / len(self.pairs)
        is_fast = self._pace(self._own(units)) > SLOW
        return bool(drawn[units].sum() < OWN or (is_fast and drawn[fast].sum() > LEAK + by_chance))

    def _switch(self, group: list[int]) -> Switch | None:
        own = self._own(group)
        rows = self.usual[:, own]
        mean = rows.mean(dim=0)
        along = (rows - mean) @ principal_axes(rows - mean, 1, 0)[0][:, 0]
        high = along > (along.min() + along.max()) / 2
        off, on = sorted([rows[high].mean(dim=0), rows[~high].mean(dim=0)], key=torch.sum)
        variance = self.variance[own]
        follows = high.float().var() * (on - off).square() > TWO_VALUED * variance
        if variance[follows].sum() < 0.75 * variance.sum():
            return None
        own, off, on = own.clone().masked_scatter_(own, follows), off[follows], on[follows]
        # Steep, so that a ball that passes over a missing brick leaves it at 0.
        weights = 3 * (on - off) / (on - off).square().sum()
        return Switch(own, weights, 0.5 - float(weights @ (on + off)) / 2)

    def _trace(self, stretches: list[list[int]]) -> Traced | None:
        group = [unit for stretch in stretches for unit in stretch]
        own, energy = self._own(group), self.energy[:, group].sum(dim=1)
        energy = energy / (energy.sum() + 1e-12)
        changing = self.pairs[torch.multinomial(energy + 1e-12, EXAMPLES // 2, True)]
        pairs = torch.cat([self.usual_pairs[: EXAMPLES // 2], changing])
        rows = self.values.index_select(0, pairs.flatten())[:, own].float()
        mean = rows.mean(dim=0)
        rows -= mean
        axes, strength = principal_axes(rows, INPUTS, weakest=0.03)
        axes = axes / strength.norm()
        curve = trace(rows @ axes, torch.arange(len(rows)).view(-1, 2))

        # Judged on what lasts from one frame to the next, which noise does not.
        left, whole = (_lasting(each[:EXAMPLES]) for each in (unexplained(curve, rows), rows))
        masks = [self._own(each)[own] for each in [group, *stretches]]
        fits = [1 - left[mask].sum() / whole[mask].sum().clamp(min=1e-9) for mask in masks]
        if fits[0] < FIT or min(fits) < FIT / 2 or self._pace(own) > FASTEST:
            return None
        return Traced(own, mean, axes, energy, rows @ axes, curve)

    def _evened(self, part: Traced) -> Traced:
        """Traced again, with rare values as well represented as those at which a player waits."""
        columns, pieces = part.own.nonzero()[:, 0], self.values.split(4096)
        inputs = torch.cat(
            [(some.index_select(1, columns) - part.mean) @ part.axes for some in pieces]
        )
        chance = rarity(inputs)[self.pairs[:, 1]] + part.changing / 2
        inputs = inputs[self.pairs[torch.multinomial(chance, EXAMPLES, True)].flatten()]
        return replace(
            part, inputs=inputs, curve=trace(inputs, torch.arange(len(inputs)).view(-1, 2))
        )


def _lasting(rows: Tensor) -> Tensor:
    """Of rows that come in pairs, each column's covariance within a pair."""
    rows = rows - rows.mean(dim=0)
    return (rows[::2] * rows[1::2]).mean(dim=0)


def _hubs(overlap: Tensor) -> Bool[Tensor, " units"]:
    """Units that redraw many smaller ones at once, as a new wall of bricks or a flash does. They
    are events and not parts, and would merge all that they touch."""
    size = overlap.sum(dim=1)
    shared = overlap.clone().fill_diagonal_(0)
    neighbours = shared @ size / (shared.sum(dim=1) + 1e-12)
    return (size > HUB * neighbours) & (shared.sum(dim=1) > size / 3)


def _of_smaller(overlap: Tensor) -> Tensor:
    """The overlap of each two groups, as a share of the smaller one."""
    size = overlap.sum(dim=1)
    return (overlap / torch.minimum(size, size[:, None]).clamp(min=1e-9)).fill_diagonal_(0)
