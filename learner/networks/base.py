"""What the training loop asks of an encoder and its decoder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn

from learner.gate import Code
from learner.pairs import Pairs
from learner.settings import Settings

Frames = UInt8[Tensor, "batch height width 3"]


@dataclass
class Observation:
    """A batch of frames, encoded. In training it is the previous frames, then the current ones."""

    code: Code
    log_variance: Code
    """Of each unit's posterior. Only the variational rivals use it."""
    error: Callable[[Code, Int[Tensor, " codes"]], Float[Tensor, " codes"]]
    """The error of decoding each of some codes, against the frame at the given row of the batch."""
    centre: Tensor | float = 0.0
    spread: Tensor | float = 1.0
    """The mean and deviation of the rivals' prior, for units that have a scale of their own."""

    def standard_code(self) -> Code:
        return (self.code - self.centre) / self.spread


class Network(nn.Module):
    """`cls(**network.shape)` builds the same architecture again, with random weights."""

    shape: dict[str, Any]
    size: tuple[int, int]
    """Height and width of the frames that it reads and draws."""
    unit_names: list[str]
    unit_scale: Tensor | float = 1.0
    """How large a change of 1 is in each unit, to the heads at the start."""
    batch = 64
    """Frames to encode or decode at once outside training."""
    burden = 1
    """Training divides its batch by this, where a step would else take too long."""
    dense = False
    """Whether its time goes into large matrix products, which bfloat16 may speed up."""

    @classmethod
    def start(cls, pairs: Pairs, settings: Settings) -> Self:
        """The network that training begins with, made from frames alone."""
        raise NotImplementedError

    def observe(self, frames: Frames) -> Observation:
        raise NotImplementedError

    def decode(self, code: Code) -> Frames:
        raise NotImplementedError

    def untrained(self) -> Self:
        """The same architecture with random weights."""
        return type(self)(**self.shape)
