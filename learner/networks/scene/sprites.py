"""Sprites: small things that move. Each has three units: x and y in pixels, and size.

Size is 1 for the sprite's usual area and 0 while it is absent. Four more units say how far it
extends from there: to the left, upwards, to the right and downwards.
"""

import math
import warnings
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from numpy.typing import NDArray
from torch import Tensor, nn

from learner.networks.base import Frames
from learner.networks.scene.thresholds import Thresholds

Pixels = TypeVar("Pixels", NDArray, Tensor)
SpriteCode = Float[Tensor, "batch sprites 3"]
Extents = Float[Tensor, "batch sprites 4"]

SIDES = ("left", "up", "right", "down")
COLOURS = 2**15  # at five bits a channel

SIZE_STEP = 0.25  # a sprite has a picture for each size 0, 0.25, ... 2, and blends between them
SIZES = 9
FAINTEST_VOTE = -8.0  # as a logit; leaving out the fainter ones saves most of the time
OPACITY_GAIN = 16.0  # lets opacity go from clear to solid at the learning rate that colours need


def colour_number(pixels: Pixels) -> Pixels:
    """Of an array or a tensor of bytes (..., 3): a number below `COLOURS`."""
    coarse = (pixels >> 3).int() if isinstance(pixels, Tensor) else (pixels >> 3).astype("u2")
    return coarse[..., 0] << 10 | coarse[..., 1] << 5 | coarse[..., 2]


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


class Painter(nn.Module):
    """Draws each sprite's picture into a window around its position."""

    centre: Tensor
    """The x and y, within its window, of a sprite's position."""
    room: Tensor
    """The part of the window that a sprite may fill, or the ball learns to draw the paddle."""

    def __init__(self, size: tuple[int, int], sprites: int, window: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.colour = nn.Parameter(torch.rand(sprites, SIZES - 1, *window, 3))
        self.opacity = nn.Parameter(0.1 * torch.randn(sprites, SIZES - 1, *window, 1))
        # From row to row of the screen, a sprite may change colour or pass behind the scenery.
        self.tint = nn.Parameter(torch.zeros(sprites, size[0], 3))
        self.shown = nn.Parameter(torch.full((sprites, size[0], 1), 5 / OPACITY_GAIN))
        self.register_buffer("room", torch.ones(sprites, 1, *window, 1))
        self.register_buffer("centre", torch.zeros(sprites, 2))

    def forward(
        self, code: SpriteCode
    ) -> tuple[Int[Tensor, "batch sprites n"], Tensor, Float[Tensor, "batch sprites n 1"]]:
        """The windows' pixels, and at each the colour (times its opacity) and the opacity."""
        height, width = self.size
        sprites, _, rows, columns, _ = self.colour.shape
        opacity = self.room * (OPACITY_GAIN * self.opacity).sigmoid()
        pictures = torch.cat([opacity * self.colour, opacity], dim=-1).movedim(-1, 2)
        pictures = F.pad(pictures, (1, 1, 1, 1))
        steps = (code[..., 2:] / SIZE_STEP).clamp(0, SIZES - 1)
        blend = (1 - (steps - torch.arange(1, SIZES, device=code.device)).abs()).clamp(min=0)
        picture = torch.einsum("bsk,skcyx->bscyx", blend, pictures)

        corner = code[..., :2] - self.centre
        whole = corner.detach().floor()
        right, down = (corner - whole)[..., None, None, None].unbind(2)
        picture = torch.lerp(picture[..., 1:], picture[..., :-1], right)
        picture = torch.lerp(picture[..., 1:, :], picture[..., :-1, :], down)

        x = whole[..., :1].long() + torch.arange(columns + 1, device=code.device)
        y = whole[..., 1:].long() + torch.arange(rows + 1, device=code.device)
        column, row = x.clamp(0, width - 1), y.clamp(0, height - 1)
        on_screen = (y == row)[..., None] & (x == column)[..., None, :]
        table = torch.cat([self.tint, (OPACITY_GAIN * self.shown).sigmoid()], dim=-1)
        first_row = height * torch.arange(sprites, device=code.device)[:, None]
        tint, shown = F.embedding(first_row + row, table.view(-1, 4)).mT[..., None].split(3, dim=2)
        colour, opacity = (picture * (shown * on_screen[:, :, None])).split(3, dim=2)
        pixels = row[..., None] * width + column[..., None, :]
        return pixels.flatten(2), (colour + opacity * tint).flatten(3).mT, opacity.flatten(3).mT
