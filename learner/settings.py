"""Everything that decides what a run learns, and the presets that fill it in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

NetworkName = Literal["scene", "aligned", "conv", "paper"]
GateName = Literal["change", "paper", "open"]


@dataclass(frozen=True)
class Settings:
    preset: str = "scene"
    seed: int = 0
    steps: int = 800
    batch: int = 64
    """Pairs in a step, for each process."""
    network: NetworkName = "scene"
    gate: GateName = "change"
    heads: int | Literal["auto"] = 3
    objective: Literal["gated", "beta-vae", "ada-gvae", "slow-vae"] = "gated"
    optimiser: Literal["adam", "rmsprop"] = "adam"
    learning_rate: float = 2e-3
    gamma_slope: float | None = None
    """The paper's sharpening: gamma's rise in 10,000 steps. None: geometric, fitted to `steps`."""
    leftover: float = 2.0
    """The price of each unit that changes while its gate is shut."""
    beta: float = 1.0
    """The rivals' weight on the KL divergence."""
    changed_weight: float = 0.0
    """The dense networks' extra weight on pixels that changed."""


def scene(source: str) -> Settings:
    """Three heads, as in the paper, for Atari. Other worlds have no usual number of changes."""
    return Settings(heads=3 if source == "atari" else "auto")


def conv(source: str) -> Settings:
    return Settings(network="conv", steps=3000, batch=32, learning_rate=1e-3, changed_weight=3.0)


def faces(source: str) -> Settings:
    return Settings(network="aligned", heads=1, steps=4000, batch=32)


def paper(source: str) -> Settings:
    atari = Settings(
        steps=400_000,
        batch=32,
        network="paper",
        gate="paper",
        optimiser="rmsprop",
        learning_rate=2e-4,
        gamma_slope=10.0,
        leftover=0.0,
        changed_weight=3.0,
    )
    if source == "faces":
        return replace(atari, heads=1, gamma_slope=8.0, learning_rate=3e-4)
    return atari


def autoencoder(source: str) -> Settings:
    # Without a high weight on change, no rival draws the ball.
    return replace(conv(source), gate="open", leftover=0.0, changed_weight=30.0)


PRESETS: dict[str, Callable[[str], Settings]] = {
    "scene": scene,
    "conv": conv,
    "faces": faces,
    "paper": paper,
    "autoencoder": autoencoder,
    "beta-vae": lambda source: replace(autoencoder(source), objective="beta-vae", beta=4.0),
    "ada-gvae": lambda source: replace(autoencoder(source), objective="ada-gvae"),
    "slow-vae": lambda source: replace(autoencoder(source), objective="slow-vae"),
}
