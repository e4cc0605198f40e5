"""What training asks of an encoder and its decoder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn

from learner.gate import Code
from learner.pairs import Pairs
from learner.settings import Settings

Frames = UInt8[Tensor, "batch height width 3"]
Rows = Int[Tensor, " codes"]
Errors = Float[Tensor, " codes"]


class Network(nn.Module):
    """`cls(**network.shape)` builds the same architecture again, with random weights.

    In training, a batch is the previous frames and then the current ones.
    """

    shape: dict[str, Any]
    size: tuple[int, int]
    """Height and width of the frames that it reads."""
    unit_names: list[str]
    angles: Sequence[int] = ()
    """The units that are angles, in radians."""
    unit_scale: Tensor | float = 1.0
    """How much a change of 1 counts in each unit, to the heads at the start."""
    batch = 64
    """Frames to encode or decode at once outside training."""
    batch_divisor = 1
    """Training divides its batch by this, where a step would else take too long."""
    decodes = True
    """Whether it has a decoder."""
    dense = False
    """Whether its time goes into large matrix products, which bfloat16 may speed up."""
    sequential = False
    """Whether a frame's code depends on its neighbours, so that `follow` must make the codes."""
    most_heads = 12
    """The most gates that `--heads auto` can open for a pair."""

    @classmethod
    def initialise(cls, pairs: Pairs, settings: Settings) -> Self:
        """The network that training begins with, made from frames alone."""
        raise NotImplementedError

    @classmethod
    def restore(cls, shape: dict[str, Any], state: dict[str, Tensor]) -> Self:
        """The network that a run stored."""
        network = cls(**shape)
        network.load_state_dict(state)  # which may settle its units
        return network

    @property
    def look_alikes(self) -> bool:
        """Whether some of its things can be told apart only by following them."""
        return False

    def observe(self, frames: Frames) -> Any:
        """The work on a batch of frames that `encode` and `error` share."""
        return frames

    def encode(self, seen: Any) -> Code:
        raise NotImplementedError

    def follow(self, batches: Iterable[Frames]) -> Iterator[Code]:
        """The codes of one sequence of frames, in order. They may lag behind the frames."""
        raise NotImplementedError

    def match(self, previous: Code, current: Code) -> Code:
        """`current`, with things that look alike in the order that they have in `previous`."""
        return current

    def decode(self, code: Code) -> Frames:
        raise NotImplementedError

    def error(self, seen: Any, code: Code, rows: Rows) -> Errors:
        """The error of decoding each code, against the frame at the given row of the batch."""
        raise NotImplementedError

    def change(self, previous: Code, current: Code) -> Code:
        """How much each unit changed. At about 1, a change is certain."""
        return (current - previous).abs()

    def untrained(self) -> Self:
        """The same architecture with random weights."""
        return type(self)(**self.shape)


@dataclass
class Posterior:
    """A Gaussian over each unit. The prior has mean `centre` and deviation `spread`, and the
    other two are in its terms."""

    mean: Code
    log_variance: Code
    centre: Tensor | float = 0.0
    spread: Tensor | float = 1.0


@runtime_checkable
class Variational(Protocol):
    """A network that the variational rivals can train."""

    def posterior(self, seen: Any) -> Posterior: ...
