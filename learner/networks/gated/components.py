"""Wide features: the principal components of the pixels that last."""

import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from learner.networks.gated.fits import principal_axes, put

Values = UInt8[Tensor, "frames values"]

WIDTH = 256
MOST_VALUES = 12_288  # channels of pixels, as many as a 64x64 picture has
FAINTEST = 0.002  # of the strongest pixel's variance; a pixel below it is background
WAVES, SPECTRUM_WIDTH = 16, 64  # across the picture, and the components kept of them
SPECTRUM_WEIGHT = 1.2  # against the pixels' components, as a network's input
FITTED = 6000  # pairs
EVENNESS = 0.3  # share of the mean variance added to each pixel's; without it noise weighs as much
WHITENESS = 0.1  # power of its deviation by which a network's input is divided; at 1 it overfits


def lasting_values(previous: Values, current: Values) -> Tensor:
    """The values that vary, and mostly stay from one frame to the next. Noise does not."""
    mean = previous.float().mean(dim=0)
    lasting = ((previous - mean) * (current - mean)).mean(dim=0)
    top = lasting.topk(min(MOST_VALUES, len(lasting)))
    return top.indices[top.values > FAINTEST * top.values[0].clamp(min=0)].sort().values


class Components(nn.Module):
    mean: Tensor
    spread: Tensor
    axes: Tensor
    strength: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(0, 0))
        for name in ["mean", "spread", "strength"]:
            self.register_buffer(name, torch.zeros(0))

    def fit_to_pairs(self, values: Tensor, pairs: Tensor) -> None:
        """To the means of pairs, in which noise and passing things count half."""
        some = pairs[torch.randperm(len(pairs))[:FITTED]]
        self.fit(values[some[:, 0]].float().add_(values[some[:, 1]]).div_(2))

    def fit(self, rows: Tensor, width: int = WIDTH, evenness: float = EVENNESS) -> None:
        """It overwrites `rows`."""
        mean = rows.mean(dim=0)
        variance = rows.sub_(mean).square().mean(dim=0)
        spread = (variance + evenness * variance.mean() + 1e-12).sqrt()
        axes, strength = principal_axes(rows.div_(spread), width, weakest=1e-3)
        put(self, mean=mean, spread=spread, axes=axes / spread[:, None], strength=strength)

    def forward(self, values: Tensor) -> Float[Tensor, "frames components"]:
        return (values - self.mean) @ self.axes

    def pictures(self) -> Float[Tensor, "values components"]:
        """What each component adds to the values."""
        return self.axes * self.spread[:, None].square()

    def for_network(self, components: Tensor, whiteness: float = WHITENESS) -> Tensor:
        """Scaled as the input of a network, to a mean square of about 1."""
        kept = self.strength ** (1 - whiteness)
        return components * (kept / self.strength / kept.square().mean().sqrt())


class Spectrum(nn.Module):
    """The components of the picture's amplitude spectrum, which is the same wherever a thing is.
    From the pixels' components alone, a network hardly tells a thing's size from its shape."""

    median: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size, self.components = size, Components()
        self.register_buffer("median", torch.zeros(0))

    def fit(self, values: Tensor, pixels: Tensor) -> None:
        some = values[torch.randperm(len(values))[:FITTED]]
        put(self, median=some[:512].median(dim=0).values.float())
        self.components.fit(self._amplitudes(some, pixels), SPECTRUM_WIDTH, evenness=10)

    def forward(self, values: Tensor, pixels: Tensor) -> Tensor:
        """`pixels` says where in the picture each value is."""
        components = self.components(self._amplitudes(values, pixels))
        return SPECTRUM_WEIGHT * self.components.for_network(components, whiteness=0.5)

    def _amplitudes(self, values: Tensor, pixels: Tensor) -> Tensor:
        picture = self.median.new_zeros(len(values), self.size[0] * self.size[1])
        waves = torch.fft.rfft2(
            picture.index_add_(1, pixels, values - self.median).view(-1, *self.size)
        )
        low = torch.cat([waves[:, :WAVES, :WAVES], waves[:, -WAVES:, :WAVES]], dim=1)
        return low.abs().sqrt().flatten(1)
