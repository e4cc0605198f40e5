"""The scene network, for drawn frames: pixel-exact sprites in front of scenery.

The code is x, y and size for each sprite, one unit for each part of the scenery, a formation's
units, and then the sprites' extents. Only the few pixels that the scenery does not explain go
through a neural network, which makes it fast.
"""

import math
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.base import Errors, Frames, Network, Posterior, Rows
from learner.networks.scene.detector import Detector
from learner.networks.scene.formation import Formation
from learner.networks.scene.migrations import upgraded
from learner.networks.scene.painter import Painter
from learner.networks.scene.scenery import Scenery
from learner.networks.scene.sprites import SIDES, SpriteCode
from learner.networks.scene.thresholds import Thresholds


class Seen(NamedTuple):
    formation: Code
    frames: Frames
    template_index: Tensor
    template_errors: Tensor
    foreground: Tensor


class SceneNetwork(Network):
    centre: Tensor
    spread: Tensor
    batch = 128

    def __init__(
        self,
        size: tuple[int, int],
        copies: list[int],
        window: tuple[int, int],
        parts: int,
        templates: int,
        thresholds: dict[str, Any],
        formation: tuple[tuple[int, ...], int] | None = None,
        extents: bool = True,
    ) -> None:
        """`formation` is the shape of its poses, and its number of members. `copies` is the
        number of sprites of each kind."""
        super().__init__()
        sprites = sum(copies)
        self.thresholds = limits = Thresholds(**thresholds)
        self.shape = {
            "size": size,
            "copies": copies,
            "window": window,
            "parts": parts,
            "templates": templates,
            "thresholds": asdict(limits),
            "formation": formation,
            "extents": extents,
        }
        self.size, self.sprites = (size[0], size[1]), sprites
        self.unit_names = [
            f"sprite {i} {unit}" for i in range(sprites) for unit in ("x", "y", "size")
        ]
        self.unit_names += [f"part {i}" for i in range(parts)]
        self.formation = Formation(*formation, limits) if formation else None
        self.unit_names += self.formation.unit_names if self.formation else []
        others = len(self.unit_names) - 3 * sprites
        self.sides = SIDES * extents
        self.unit_names += [f"sprite {i} {side}" for i in range(sprites) for side in self.sides]
        self.widths = [3 * sprites, parts, others - parts, len(self.sides) * sprites]
        scales = torch.tensor([1.0, *[limits.template_change] * 2, 1.0])
        self.unit_scale = scales.repeat_interleave(torch.tensor(self.widths))
        painted = sprites * (math.prod(window) + limits.voting_cost)
        self.batch_divisor = max(1, math.ceil(painted / limits.affordable))
        self.scenery = Scenery(size[0] * size[1], parts, templates, limits.tolerance)
        self.detector = Detector(size, copies, window, limits)
        self.painter = Painter(size, sprites, window)
        self.log_variance = nn.Parameter(torch.full((len(self.unit_names),), -4.0))
        self.register_buffer("centre", torch.zeros(len(self.unit_names)))
        self.register_buffer("spread", torch.ones(len(self.unit_names)))

    @classmethod
    def restore(cls, shape: dict[str, Any], state: dict[str, Tensor]) -> Self:
        return super().restore(*upgraded(shape, state))

    def untrained(self) -> Self:
        """Keeps the background and where the parts are, without which it could read nothing."""
        control = super().untrained()
        state = {name: value.cpu() for name, value in self.scenery.state_dict().items()}
        inside = (state["part"] < self.shape["parts"])[:, None]
        state["templates"] = control.scenery.templates.where(inside, state["templates"])
        control.scenery.load_state_dict(state)
        return control

    def observe(self, frames: Frames) -> Seen:
        marching = frames.new_zeros(len(frames), 0, dtype=torch.float32)
        if self.formation:
            marching, frames = self.formation.lift(frames)
        return Seen(marching, frames, *self.scenery.encode(frames))

    def encode(self, seen: Seen) -> Code:
        sprites, extents = self.detector(seen.frames, seen.foreground)
        extents = extents[..., : len(self.sides)].flatten(1)
        return torch.cat([sprites.flatten(1), seen.template_index, seen.formation, extents], dim=1)

    def change(self, previous: Code, current: Code) -> Code:
        """The extents take no head: the decoder draws a sprite without them."""
        drawn = sum(self.widths[:3])
        return F.pad((current - previous)[:, :drawn].abs(), (0, self.widths[3]))

    def posterior(self, seen: Seen) -> Posterior:
        mean = (self.encode(seen) - self.centre) / self.spread
        return Posterior(mean, self.log_variance.expand_as(mean), self.centre, self.spread)

    def error(self, seen: Seen, code: Code, rows: Rows) -> Errors:
        """Squared error over that of the frame's own scenery alone, so good sprites make it
        negative. Only their windows need drawing."""
        sprites, parts, marching = self.split(code)
        _, target, behind, added = self.windows(sprites, seen.frames, seen.template_index, rows)
        gained = (added * (added + 2 * (behind - target))).sum(dim=(1, 2, 3))
        if self.formation:
            gained = gained + self.formation.error(marching, seen.formation[rows])
        return gained + self.scenery.error(parts, seen.template_errors[rows])

    def windows(
        self, sprites: SpriteCode, frames: Frames, template_index: Tensor, rows: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The pixels of each sprite's window, and there the colour of the frame at its row, that of
        what lies behind the sprite, and what the sprite adds."""
        pixels, colour, opacity = self.painter(sprites)
        in_batch = pixels + len(self.scenery.part) * rows[:, None, None]
        target = F.embedding(in_batch, frames.view(-1, 3)) / 255
        behind = self.scenery.colours(template_index[rows], pixels.flatten(1)).view_as(target) / 255
        # A pixel that an earlier sprite covers counts as right already. Were it paid for twice,
        # an absent ball would learn to sit on the paddle.
        behind = target.where(self._covered(pixels, opacity), behind)
        return pixels, target, behind, colour - opacity * behind

    def decode(self, code: Code) -> Frames:
        sprites, parts, marching = self.split(code)
        picture = self.scenery.decode(parts)
        if self.formation:
            self.formation.paint(marching, picture.view(-1, *self.size, 3))
        first = picture.shape[1] * torch.arange(len(code), device=code.device)[:, None]
        flat = picture.view(-1, 3)
        layers = zip(*(each.unbind(1) for each in self.painter(sprites)), strict=True)
        for pixels, colour, opacity in layers:
            shown = opacity[..., 0] > 0
            pixels = (first + pixels)[shown]
            painted = 255 * colour[shown] + (1 - opacity[shown]) * flat[pixels]
            flat[pixels] = painted.round().clamp(0, 255).to(torch.uint8)
        return picture.view(-1, *self.size, 3)

    def _covered(self, pixels: Tensor, opacity: Tensor) -> Tensor:
        """For each pixel of each sprite's window, whether an earlier sprite is solid there."""
        layer = torch.arange(self.sprites, dtype=torch.uint8, device=pixels.device)[:, None]
        solid = layer.where(opacity[..., 0] > 0.5, self.sprites)
        lowest = layer.new_full((len(pixels), len(self.scenery.part)), self.sprites)
        lowest.scatter_reduce_(1, pixels.flatten(1), solid.flatten(1), "amin")
        return (lowest.gather(1, pixels.flatten(1)).view_as(pixels) < layer)[..., None]

    def split(self, code: Code) -> tuple[SpriteCode, Code, Code]:
        """The sprites' units, the parts' and the formation's."""
        sprites, parts, marching, _ = code.split(self.widths, dim=1)
        return sprites.reshape(len(code), self.sprites, 3), parts, marching
