"""The decoder's three terms, which add up to the picture. Pictures run from 0 to 1."""

import math

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor, nn

from learner.networks.gated.fits import perceptron, principal_axes, put, tents
from learner.networks.gated.keypoints import REACH, Points, Residual

Pictures = Float[Tensor, "frames height width channels"]
Shares = Float[Tensor, "frames units"]

KNOTS = 128  # of a curve; a switch has two
SMOOTHNESS = 0.1  # frames' worth; it fills in the knots that no frame reached
EXPLAINED = 0.25  # share of a pixel that a part must explain; less is a thing that passes by
BASIS = 256  # pictures that the dense term mixes
HIDDEN = 384
WAVES = (1, 2, 4, 8)
SLOW = 0.1  # of the learning rate, for what least squares has fitted already


class Responses(nn.Module):
    """A fixed background, to which each pixel adds a function of one or two parts' units."""

    background: Tensor
    pixel: Tensor
    unit: Tensor
    first: Tensor
    """For each pixel and unit, its first row in `values`."""
    knots: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("background", torch.zeros(0, 0, 0))
        for name in ["pixel", "unit", "first", "knots"]:
            self.register_buffer(name, torch.zeros(0, dtype=torch.long))
        self.values = nn.Parameter(torch.zeros(0, 0))

    def forward(self, shares: Shares) -> Pictures:
        return self._add(shares, self.background.repeat(len(shares), 1, 1, 1), SLOW)

    def residual(self, frames: Tensor, shares: Shares) -> Residual:
        """Frames, which run from 0 to 255, less their pictures."""
        return self._add(shares, torch.add(-self.background, frames, alpha=1 / 255), -SLOW)

    def _add(self, shares: Shares, pictures: Pictures, gain: float) -> Pictures:
        """With the frames last, each step works on long rows, which is several times as fast."""
        place = (shares * (self.knots - 1)).T.contiguous()
        below = place.detach().long().minimum(self.knots[:, None] - 2)
        channels, curved = pictures.shape[-1], self.knots[self.unit] > 2
        drawn = place.new_empty(len(self.unit), channels, len(shares))
        for entries, moves in [(curved.nonzero()[:, 0], True), ((~curved).nonzero()[:, 0], False)]:
            unit, row = self.unit[entries], self.first[entries, None]
            row = row + below[unit] if moves else row  # a switch has only one stretch
            low, high = (gain * F.embedding(row + up, self.values).mT for up in (0, 1))
            drawn[entries] = low.lerp(high, (place - below)[unit, None])
        value = channels * self.pixel[:, None] + torch.arange(channels, device=place.device)
        values, pictures = value.flatten().expand(len(shares), -1), pictures.contiguous()
        pictures.flatten(1).scatter_add_(1, values, drawn.flatten(0, 1).T.contiguous())
        return pictures

    def fit(
        self,
        frames: UInt8[Tensor, "n h w c"],
        shares: Shares,
        own: Bool[Tensor, "units h0 w0"],
        curves: int,
    ) -> None:
        """Each pixel goes to the part near it that explains it best, and to a second one if that
        explains much of the rest, as where two bricks blur into each other."""
        _, height, width, channels = frames.shape
        background = frames[:: len(frames) // 200 + 1].median(dim=0).values / 255
        near = torch.zeros(len(own), height * width, dtype=torch.bool)
        for grown, mask in zip(near, own.numpy().astype(np.uint8), strict=True):
            mask = cv2.resize(cv2.dilate(mask, np.ones((5, 5))), (width, height))
            grown[:] = torch.from_numpy(mask.ravel() > 0)
        pixel = near.any(dim=0).nonzero()[:, 0]
        series = frames.flatten(1, 2).index_select(1, pixel).permute(1, 2, 0).contiguous()
        knots = torch.where(torch.arange(len(own)) < curves, KNOTS, 2)
        weights = [tents(each, int(count)) for each, count in zip(shares.T, knots, strict=True)]

        def shown(places: Tensor) -> Tensor:
            return series[places] / 255 - background.flatten(0, 1)[pixel[places], :, None]

        left = torch.empty(len(pixel), channels, len(frames), dtype=torch.half)
        chosen = torch.full((2, len(pixel)), -1)
        for layer, unit in enumerate(chosen):
            best = torch.zeros(len(pixel))
            for index, places in enumerate(near[:, pixel]):
                places = (places & (chosen[0] >= 0) if layer else places).nonzero()[:, 0]
                rows = left[places].float() if layer else shown(places)
                rows -= rows.mean(dim=-1, keepdim=True)
                rest = rows - _smooth_fit([weights[index]], rows) @ weights[index].T
                whole = rows.square().mean(dim=(1, 2))
                gained = whole - rest.square().mean(dim=(1, 2))
                better = gained > best[places].maximum(EXPLAINED * whole + 1e-5)
                best[places[better]], unit[places[better]] = gained[better], index
                if not layer:
                    left[places[better]] = rest[better].half()

        pixels, units, values = [pixel[:0]], [pixel[:0]], [torch.zeros(0, channels)]
        for both in chosen[:, chosen[0] >= 0].unique(dim=1).T:
            places, parts = (both == chosen.T).all(dim=1).nonzero()[:, 0], both[both >= 0]
            fitted = _smooth_fit([weights[part] for part in parts], shown(places))
            pixels.append(pixel[places].repeat_interleave(len(parts)))
            units.append(parts.repeat(len(places)))
            values.append(fitted.mT.reshape(-1, channels))
        unit = torch.cat(units)
        put(self, background=background, pixel=torch.cat(pixels), unit=unit, knots=knots)
        put(self, first=knots[unit].cumsum(0) - knots[unit], values=torch.cat(values) / SLOW)


def _smooth_fit(functions: list[Tensor], rows: Float[Tensor, "... frames"]) -> Tensor:
    """The values at the knots of some functions that add up to the rows, by least squares."""
    weights = torch.cat(functions, dim=1)
    steps = torch.block_diag(*[torch.eye(each.shape[1]).diff(dim=0) for each in functions])
    gram = (weights.T @ weights).double() + SMOOTHNESS * steps.T @ steps
    return ((rows @ weights).double() @ (gram + 1e-3 * torch.eye(len(gram))).inverse()).float()


class Kernels(nn.Module):
    """A learned kernel around each keypoint, with a gain for each row of the picture."""

    offset: Tensor
    """The fraction of a pixel at which a keypoint needs no interpolation."""

    def __init__(self) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.zeros(0, 1, 1, 0))
        self.gain = nn.Parameter(torch.zeros(0, 0, 0))
        self.register_buffer("offset", torch.zeros(0, 2))

    def forward(self, points: Points, pictures: Pictures) -> Pictures:
        """The pictures, with the kernels added in place."""
        pixel, row, drawn = self._windows(points, pictures)
        drawn = drawn * self.gain.flatten(0, 1)[row]
        flat = pictures.view(-1, pictures.shape[-1])
        return flat.index_add_(0, pixel.flatten(), drawn.flatten(0, -2)).view_as(pictures)

    def fit(self, points: Points, residual: Residual) -> Float[Tensor, " keypoints"]:
        """By least squares. Returns how much goes on at each window's edge, against its middle."""
        (_, height, width, channels), count = residual.shape, points.shape[1]
        side = 2 * math.ceil(REACH * max(height, width)) + 3
        size = points[..., 2, None, None, None]
        turn = math.tau * points[..., :2] * max(height, width)
        offset = torch.atan2(
            *((size[..., 0, 0] * each).sum(0) for each in (turn.sin(), turn.cos()))
        )
        put(self, offset=offset / math.tau, kernel=torch.zeros(count, side, side, channels))
        nearest = (turn / math.tau - self.offset).round() + self.offset
        rounded = torch.cat([nearest / max(height, width) + 1e-6, points[..., 2:]], dim=-1)
        around = residual.view(-1, channels)[self._windows(rounded, residual)[0]][:, :, :-1, :-1]
        put(self, kernel=(size * around).sum(dim=0) / (size.square().sum(dim=0) + 1e-6))
        energy = (size * around).square().mean(dim=(0, 4))
        edge = torch.cat([energy[:, [0, -1]], energy.mT[:, [0, -1]]], dim=1).mean(dim=(1, 2))

        pixel, row, drawn = self._windows(points, residual)
        match, power = (
            torch.zeros(count * height, channels).index_add_(
                0, row[..., 0].flatten(), (drawn * each).sum(dim=3).flatten(0, 2)
            )
            for each in (residual.view(-1, channels)[pixel], drawn)
        )
        prior = 0.02 * power.mean() + 1e-9
        put(self, gain=((match + prior) / (power + prior)).view(count, height, channels))
        return edge / (energy.amax(dim=(1, 2)) + 1e-12)

    def _windows(self, points: Points, pictures: Pictures) -> tuple[Int[Tensor, "..."], ...]:
        """For each frame and keypoint: its window's pixels, their rows, and what it adds there."""
        (count, height, width, _), side = pictures.shape, self.kernel.shape[1]
        corner = points[..., :2].clamp(-1, 2) * max(height, width) - self.offset - side // 2
        whole = corner.detach().floor()
        right, down = (corner - whole)[..., None, None, None].unbind(dim=2)
        drawn = F.pad(self.kernel, (0, 0, 1, 1, 1, 1))
        drawn = torch.lerp(drawn[:, :, 1:], drawn[:, :, :-1], right)
        drawn = torch.lerp(drawn[:, :, 1:], drawn[:, :, :-1], down)

        span = torch.arange(side + 1, device=points.device)
        x, y = (
            whole[..., 0, None, None].long() + span,
            whole[..., 1, None, None].long() + span[:, None],
        )
        column, row = x.clamp(0, width - 1), y.clamp(0, height - 1)
        shown = ((x == column) & (y == row)) * points[..., 2, None, None].clamp(0, 1)
        frame, keypoint = (
            torch.arange(n, device=points.device).view(-1, *[1] * dims)
            for n, dims in [(count, 3), (points.shape[1], 2)]
        )
        pixel = (frame * height + row) * width + column
        return pixel, keypoint * height + row, drawn * shown[..., None]


class Dense(nn.Module):
    """A perceptron on the whole code, which mixes pictures. It draws whatever the other two terms
    cannot: things that several variables decide together."""

    mean: Tensor
    basis: Tensor
    strength: Tensor

    def __init__(self, variables: int = 0, context: int = 1, basis: int = 1) -> None:
        super().__init__()
        self.network = perceptron(2 * len(WAVES) * variables + context, *[HIDDEN] * 3, basis)
        self.register_buffer("mean", torch.zeros(0, 0, 0))
        self.register_buffer("basis", torch.zeros(0, 0))
        self.register_buffer("strength", torch.zeros(0))

    @classmethod
    def fitted(cls, residual: Residual, variables: int, context: int) -> Dense:
        mean = residual.mean(dim=0)
        axes, strength = principal_axes((residual - mean).flatten(1), BASIS, weakest=1e-3)
        dense = cls(variables, context, len(strength))
        put(dense, mean=mean, basis=axes, strength=strength)
        return dense

    def project(self, residual: Residual) -> Tensor:
        return (residual - self.mean).flatten(1) @ self.basis

    def mixture(self, phases: Shares, context: Tensor) -> Tensor:
        """How much of each picture to draw. `phases` are the variables as angles."""
        waves = torch.cat([count * phases for count in WAVES], dim=1)
        scale = (self.strength * self.strength.mean()).sqrt()
        return scale * self.network(torch.cat([waves.sin(), waves.cos(), context], dim=1))

    def forward(self, phases: Shares, context: Tensor, size: tuple[int, int]) -> Pictures:
        pictures = (self.mixture(phases, context) @ self.basis.T).view(-1, *self.mean.shape)
        pictures = (pictures + self.mean).permute(0, 3, 1, 2)
        if pictures.shape[2:] != size:
            pictures = F.interpolate(pictures, size, mode="bilinear")
        return pictures.permute(0, 2, 3, 1)
