"""The modules that a user brings to `learner.fit`, and brings again to `learner.load`.

A run stores their trained weights, and never their code.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from collect.errors import require
from learner.runs.tensors import checksum

MOST_FEATURES = 2**16


@dataclass(frozen=True)
class Modules:
    encoder: nn.Module | None = None
    decoder: nn.Module | None = None
    gate: Callable[[int, int], nn.Module] | None = None
    """Makes heads, given the number of units and of heads."""
    frozen: bool = True
    """Whether the encoder stays as it is."""

    def __post_init__(self) -> None:
        for name, module in {"encoder": self.encoder, "decoder": self.decoder}.items():
            require(
                module is None or isinstance(module, nn.Module),
                f"the {name} is a {type(module).__name__}; give a torch.nn.Module.",
            )
        require(
            self.decoder is None or self.encoder is not None,
            "a decoder needs the encoder whose code it draws; give both.",
        )
        require(
            self.gate is None or (callable(self.gate) and not isinstance(self.gate, nn.Module)),
            "training decides how many units there are, so give gate as a class or a function "
            "that takes (units, heads) and returns a module.",
        )

    def record(self) -> str:
        """What a run's settings keep of them: enough to refuse others."""
        words = ["encoder"] * (self.encoder is not None)
        if self.encoder is not None and self.frozen:
            words = [f"frozen encoder {checksum(self.encoder.state_dict())[:8]}"]
        words += ["decoder"] * (self.decoder is not None) + ["gate"] * (self.gate is not None)
        return ", ".join(words)

    def suffix(self) -> str:
        """For a run's default name, so that other modules or other first weights get a new run."""
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            given = [self.encoder, self.decoder, self.gate and self.gate(2, 1)]
        joined = nn.ModuleList(each for each in given if isinstance(each, nn.Module))
        return f"-{checksum(joined.state_dict(), repr(joined))[:8]}" if joined else ""


NONE = Modules()


class Features(nn.Module):
    """A user's encoder. A frozen one is no part of the model's state, and stays on its device."""

    encoder: nn.Module

    def __init__(self, modules: Modules) -> None:
        super().__init__()
        assert modules.encoder is not None
        self.frozen = modules.frozen
        if self.frozen:
            vars(self)["encoder"] = modules.encoder.eval()
        else:
            self.encoder = modules.encoder

    def forward(self, pictures: Tensor) -> Tensor:
        """(N, 1 or 3, height, width) between 0 and 1 -> (N, features)."""
        weights = next(self.encoder.parameters(), pictures)
        given = pictures.expand(-1, 3, -1, -1).to(weights).contiguous()
        try:
            with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
                features = self.encoder(given)
        except Exception as error:
            error.add_note(f"gatelens gave the encoder {tuple(given.shape)}, between 0 and 1.")
            raise
        require(
            isinstance(features, Tensor) and features.shape[:1] == given.shape[:1],
            f"the encoder gave a {type(features).__name__} that is not a tensor with a row for "
            "each frame; wrap it in a module that returns one.",
        )
        features = features.reshape(len(given), -1).to(pictures)
        require(
            features.shape[1] <= MOST_FEATURES,
            f"the encoder gives {features.shape[1]:,} features, past the limit of "
            f"{MOST_FEATURES:,}; pool them.",
        )
        require(features.isfinite().all(), "the encoder gave a number that is not finite; mend it.")
        return features

    @torch.no_grad()
    def width(self, size: tuple[int, int]) -> int:
        """How many features it gives for frames of this size."""
        training = self.encoder.training
        self.encoder.eval()
        width = self(torch.zeros(2, 3, *size)).shape[1]
        self.encoder.train(training)
        return width
