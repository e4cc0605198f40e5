"""From a frame's foreground to its sprites' units."""

import math
import warnings
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from learner.networks.base import Frames
from learner.networks.scene.sprites import COLOURS, Extents, SpriteCode, colour_number
from learner.networks.scene.thresholds import Thresholds

FAINTEST_VOTE = -8.0  # as a logit; leaving out the fainter ones saves most of the time


class Voters(NamedTuple):
    pixel: Int[Tensor, " voters"]
    frame: Int[Tensor, " voters"]
    xy: Float[Tensor, "voters 2"]
    stands_for: Int[Tensor, " voters"]
    features: Float[Tensor, "voters hidden"]


class Detector(nn.Module):
    """Each foreground pixel votes on which sprite it belongs to, and where that sprite is."""

    area: Tensor
    resting: Tensor
    """Where an absent sprite's x and y stay."""
    free: Tensor
    """Whether it moves along x, and along y. A unit that only wobbles would correlate by chance."""
    reach: Tensor
    """How far apart, in x and in y, two of its pixels can be."""
    copies: Tensor
    colours: Tensor
    """For each colour's number, whether any sprite has it."""

    def __init__(
        self, size: tuple[int, int], copies: list[int], window: tuple[int, int], limits: Thresholds
    ) -> None:
        """`copies` is the number of sprites of each kind. Those of one kind look alike."""
        super().__init__()
        kinds, sprites = len(copies), sum(copies)
        self.size, self.window, self.thresholds = size, window, limits
        context, hidden = limits.context, limits.hidden
        self.outline = nn.Linear(context**2, hidden)
        self.colour = nn.Linear(3, hidden, bias=False)
        self.row = nn.Parameter(torch.zeros(size[0], hidden))
        self.column = nn.Parameter(torch.zeros(size[1], hidden))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        with warnings.catch_warnings(action="ignore"):  # of empty layers, if there are only parts
            self.belongs = nn.Linear(hidden, kinds)
            self.correction = nn.Linear(hidden, 3 * kinds)
        self.register_buffer("area", torch.ones(sprites))
        self.register_buffer("resting", torch.zeros(sprites, 2))
        self.register_buffer("free", torch.ones(sprites, 2, dtype=torch.bool))
        self.register_buffer("reach", torch.tensor(window[::-1]).repeat(sprites, 1))
        self.register_buffer("copies", torch.tensor(copies, dtype=torch.long), persistent=False)
        self.register_buffer("colours", torch.ones(COLOURS, dtype=torch.bool))

    def voters(self, frames: Frames, foreground: Tensor) -> Voters:
        """The foreground pixels that vote, with features of their colour, place and neighbours."""
        (height, width), context = self.size, self.thresholds.context
        frame, pixel = foreground // (height * width), foreground % (height * width)
        wide = width + context
        corner = frame * (height + context) * wide + pixel + pixel // width * context
        mask = frames.new_zeros(len(frames) * (height + context) * wide)
        mask[corner + context // 2 * (wide + 1)] = 1

        # In a crowded frame only the sprites' colours vote, and then only some of those pixels.
        colour, most = frames.view(-1, 3).index_select(0, foreground), self.thresholds.most_voters
        may_vote = self.colours[colour_number(colour)] | (frame.bincount() <= most)[frame]
        one_in = (1 + frame.bincount(may_vote).long() // most)[frame]
        kept = (may_vote & ((pixel + pixel // width * 7) % one_in == 0)).nonzero()[:, 0]
        x, y = pixel[kept] % width, pixel[kept] // width
        lines = corner[kept, None] + wide * torch.arange(context, device=x.device)
        outline = mask.unfold(0, context, 1).index_select(0, lines.view(-1)).view(-1, context**2)
        place = F.embedding(y, self.row) + F.embedding(x, self.column)
        features = self.outline(outline.float()) + self.colour(colour[kept] / 32 - 4) + place
        xy = torch.stack([x, y], -1).float()
        return Voters(foreground[kept], frame[kept], xy, one_in[kept], self.hidden(features))

    def forward(self, frames: Frames, foreground: Tensor) -> tuple[SpriteCode, Extents]:
        _, frame, xy, stands_for, features = self.voters(frames, foreground)
        logits, shape = self.belongs(features), (len(frames), len(self.area))
        voter, kind, sprite = self._members(logits.detach(), frame, xy, len(frames))
        owner, xy = frame[voter] * shape[1] + sprite, xy[voter]
        logit = logits[voter, kind]

        weight = (logit.sigmoid() * stands_for[voter])[:, None]
        corrections = self.correction(features).view(*logits.shape, 3)
        votes = F.pad(xy, (0, 1), value=1.0) + corrections[voter, kind]
        totals = xy.new_zeros(math.prod(shape), 4)
        totals = totals.index_add(0, owner, torch.cat([weight * votes, weight], dim=-1))
        totals = totals.view(*shape, 4)
        ends = xy.new_full((math.prod(shape), 4), -torch.inf)
        sure = torch.cat([-xy, xy], dim=1).where(logit[:, None] > 0, -torch.inf)
        ends = ends.scatter_reduce_(0, owner[:, None].expand(-1, 4), sure, "amax").view(*shape, 4)
        area = stands_for.new_zeros(math.prod(shape))
        area = area.index_add_(0, owner, stands_for[voter] * (logit > 0)).view(*shape, 1)
        seen = area > self.thresholds.least_seen * self.area[:, None]

        position = totals[..., :2] / totals[..., 3:].clamp_min(0.5)
        position = position.where(seen & self.free, self.resting)
        extents = (ends + torch.cat([position, -position], dim=-1).detach()).where(seen, 0)
        return torch.cat([position, seen * totals[..., 2:3] / self.area[:, None]], dim=-1), extents

    def _members(self, logits: Tensor, frame: Tensor, xy: Tensor, batch: int) -> Tensor:
        """Each vote's voter, kind and sprite. Only pixels near a sprite's surest one count, so that
        a thing far off cannot pull it. Look-alikes are taken in turn, in the order of reading."""
        least = F.pad(logits - self.thresholds.outvoted, (0, 1), value=FAINTEST_VOTE).amax(dim=1)
        voter, kind = (logits > least[:, None]).nonzero().T
        logit, first = logits[voter, kind], self.copies.cumsum(0) - self.copies
        rank = logit.where((self.copies[kind] == 1) | (logit <= 0), 1 / (1 + voter))
        found = [voter.new_zeros(3, 0)]
        while len(voter):
            turn, group = len(found) - 1, frame[voter] * len(first) + kind
            best = rank.new_full((batch * len(first),), -torch.inf)
            best.scatter_reduce_(0, group, rank, "amax")
            surest = voter.new_zeros(len(best))
            surest.scatter_reduce_(0, group, voter * (rank == best[group]), "amax")
            sprite = first[kind] + turn
            near = ((xy[voter] - xy[surest[group]]).abs() < self.reach[sprite]).all(dim=1)
            found.append(torch.stack([voter, kind, sprite])[:, near])
            left = (~near & (self.copies[kind] > turn + 1) & (rank > 0)).nonzero()[:, 0]
            voter, kind, rank = voter[left], kind[left], rank[left]
        return torch.cat(found, dim=1)
