"""Sprites: small things that move. Each has three units: x and y in pixels, and size.

Size is 1 for the sprite's usual area and 0 while it is absent.
"""

import warnings
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from learner.networks.base import Frames
from learner.networks.scene.thresholds import Thresholds

SpriteCode = Float[Tensor, "batch sprites 3"]

SIZE_STEP = 0.25  # a sprite has a picture for each size 0, 0.25, ... 2, and blends between them
SIZES = 9
OPACITY_GAIN = 16.0  # lets opacity go from clear to solid at the learning rate that colours need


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

    def __init__(
        self, size: tuple[int, int], sprites: int, window: tuple[int, int], thresholds: Thresholds
    ) -> None:
        super().__init__()
        self.size, self.window, self.thresholds = size, window, thresholds
        context, hidden = thresholds.context, thresholds.hidden
        self.outline = nn.Linear(context**2, hidden)
        self.colour = nn.Linear(3, hidden, bias=False)
        self.row = nn.Parameter(torch.zeros(size[0], hidden))
        self.column = nn.Parameter(torch.zeros(size[1], hidden))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        with warnings.catch_warnings(action="ignore"):  # of empty layers, if there are only parts
            self.belongs = nn.Linear(hidden, sprites)
            self.correction = nn.Linear(hidden, 3 * sprites)
        self.register_buffer("area", torch.ones(sprites))
        self.register_buffer("resting", torch.zeros(sprites, 2))
        self.register_buffer("free", torch.ones(sprites, 2, dtype=torch.bool))

    def voters(self, frames: Frames, foreground: Tensor) -> Voters:
        """The foreground pixels that vote, with features of their colour, place and neighbours."""
        (height, width), context = self.size, self.thresholds.context
        frame, pixel = foreground // (height * width), foreground % (height * width)
        wide = width + context
        corner = frame * (height + context) * wide + pixel + pixel // width * context
        mask = frames.new_zeros(len(frames) * (height + context) * wide)
        mask[corner + context // 2 * (wide + 1)] = 1

        one_in = (1 + frame.bincount() // self.thresholds.most_voters)[frame]
        kept = ((pixel + pixel // width * 7) % one_in == 0).nonzero()[:, 0]
        foreground, x, y = foreground[kept], pixel[kept] % width, pixel[kept] // width
        lines = corner[kept, None] + wide * torch.arange(context, device=x.device)
        outline = mask.unfold(0, context, 1).index_select(0, lines.view(-1)).view(-1, context**2)
        colour = frames.view(-1, 3).index_select(0, foreground) / 32 - 4
        place = F.embedding(y, self.row) + F.embedding(x, self.column)
        features = self.hidden(self.outline(outline.float()) + self.colour(colour) + place)
        return Voters(
            foreground, frame[kept], torch.stack([x, y], -1).float(), one_in[kept], features
        )

    def forward(self, frames: Frames, foreground: Tensor) -> SpriteCode:
        _, frame, xy, stands_for, features = self.voters(frames, foreground)
        logits = self.belongs(features)
        batch, sprites = len(frames), len(self.area)

        # Only pixels near a sprite's surest pixel count, so a look-alike far off cannot pull it.
        with torch.no_grad():
            by_frame = frame[:, None].expand_as(logits)
            best = logits.new_full((batch, sprites), -torch.inf)
            best.scatter_reduce_(0, by_frame, logits, "amax")
            order = torch.arange(1, len(frame) + 1, device=frame.device)[:, None]
            surest = frame.new_zeros(batch, sprites)
            surest.scatter_reduce_(0, by_frame, order * (logits == best[frame]), "amax")
            apart = (xy[:, None] - F.embedding(surest[frame] - 1, xy)).abs()
            near = (apart[..., 0] < self.window[1]) & (apart[..., 1] < self.window[0])
            seen = (best > 0)[..., None]

        weight = (logits.sigmoid() * near * stands_for[:, None])[..., None]
        plain = F.pad(xy, (0, 1), value=1.0)[:, None]
        votes = plain + self.correction(features).view(len(xy), sprites, 3)
        totals = xy.new_zeros(batch, sprites, 4)
        totals = totals.index_add(0, frame, torch.cat([weight * votes, weight], dim=-1))
        position = totals[..., :2] / totals[..., 3:].clamp_min(0.5)
        position = position.where(seen & self.free, self.resting)
        return torch.cat([position, seen * totals[..., 2:3] / self.area[:, None]], dim=-1)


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
