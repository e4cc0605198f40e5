"""Everything that decides what a run learns, and the presets that fill it in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

NetworkName = Literal["gated", "scene", "conv", "paper"]
GateName = Literal["change", "paper", "open"]
OptimiserName = Literal["adam", "rmsprop"]


@dataclass(frozen=True)
class Settings:
    """`learner.options.Choices` says what each means."""

    preset: str = "scene"
    seed: int = 0
    steps: int = 800
    batch: int = 64
    network: NetworkName = "scene"
    gate: GateName = "change"
    heads: int | Literal["auto"] = 3
    objective: str = "gated"
    optimiser: OptimiserName = "adam"
    learning_rate: float = 2e-3
    units: int | None = None
    sigma: float = 0.1  # the paper's; without it a head learns to undo the sharpening
    # Below the first, the noise on a hundred still units drowns the one that moved. Below the
    # last, heads with nothing to choose between stay soft.
    first_gamma: float = 4.0
    last_gamma: float = 4000.0
    gamma_slope: float | None = None
    leftover: float = 2.0
    beta: float = 1.0
    changed_weight: float = 0.0
    sample: int | None = None
    modules: str = ""
    """Those that the user brought: see `learner.modules`."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Settings:
        """As a run stores them. Format 1 had no ends of gamma, and the paper's were implied."""
        implied = PAPER_GAMMA if record.get("gamma_slope") is not None else {}
        return cls(**implied | record)


PAPER_GAMMA: dict[str, Any] = {"first_gamma": 1.0, "last_gamma": 100.0}


def usual_heads(source: str) -> int | Literal["auto"]:
    """The paper's three for Atari and one for faces. Other worlds have no usual number."""
    return 3 if source == "atari" else 1 if source == "faces" else "auto"


def gated(source: str) -> Settings:
    heads = usual_heads(source)
    return Settings(network="gated", heads=heads, steps=16_000, batch=32, learning_rate=3e-3)


def scene(source: str) -> Settings:
    return Settings(steps=200, heads=3 if source == "atari" else "auto")


def conv(source: str) -> Settings:
    return Settings(network="conv", steps=3000, batch=32, learning_rate=1e-3, changed_weight=3.0)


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
        **PAPER_GAMMA,
    )
    if source == "faces":
        return replace(atari, heads=1, gamma_slope=8.0, learning_rate=3e-4, changed_weight=0.0)
    return atari


def autoencoder(source: str) -> Settings:
    # Without a high weight on change, no rival draws the ball.
    return replace(conv(source), gate="open", leftover=0.0, changed_weight=30.0)


def rival(objective: str, beta: float = 1.0) -> Callable[[str], Settings]:
    def preset(source: str) -> Settings:
        plain = replace(autoencoder(source), objective=objective, beta=beta)
        draws_a_ball = source == "atari" and objective != "cl-ica"
        return plain if draws_a_ball else replace(plain, changed_weight=0.0)  # as its authors do

    return preset


PRESETS: dict[str, Callable[[str], Settings]] = {
    "gated": gated,
    "faces": lambda source: gated("faces"),
    "scene": scene,
    "conv": conv,
    "paper": paper,
    "autoencoder": autoencoder,
    "beta-vae": rival("beta-vae", beta=4.0),
    "ada-gvae": rival("ada-gvae"),
    "slow-vae": rival("slow-vae"),
    "cl-ica": rival("cl-ica"),
}
