"""From the sprites' units to their pixels."""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from learner.networks.scene.sprites import SpriteCode

SIZE_STEP = 0.25  # a sprite has a picture for each size 0, 0.25, ... 2, and blends between them
SIZES = 9
OPACITY_GAIN = 16.0  # lets opacity go from clear to solid at the learning rate that colours need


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
