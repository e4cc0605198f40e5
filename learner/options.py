"""What a user may choose about a run, and how that becomes its settings."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from collect.errors import require
from learner.settings import PRESETS, GateName, NetworkName, OptimiserName, Settings

ABOVE_0 = ["steps", "heads", "batch", "learning_rate", "units", "beta", "gamma_slope", "sample"]
AT_LEAST = {"sigma": 0, "leftover": 0, "changed_weight": 0, "first_gamma": 1, "last_gamma": 1}
NAMES = {"gate": GateName, "network": NetworkName, "optimiser": OptimiserName}
MOST_UNITS = 10_000
HEADS_ONLY = ["heads", "sigma", "first_gamma", "last_gamma", "gamma_slope", "leftover"]


@dataclass(kw_only=True)
class Choices:
    """Those that are left out come from the preset."""

    seed: int = 0
    """Decides the initialisation and the order of the pairs."""
    preset: str = "auto"
    """gated (the method), scene (the sprite tracker), conv or paper; or a rival: autoencoder,
    beta-vae, ada-gvae, slow-vae, cl-ica. `auto` chooses between the first two."""
    steps: int | None = None
    """Updates of the weights. Every schedule stretches to fit."""
    heads: int | Literal["auto"] | None = None
    """How many units may change in a pair. With `auto`, as many as it needs, at a price."""
    gate: GateName | None = None
    """Heads that see the change, the paper's linear heads, or none: the gate held open."""
    batch: int | None = None
    """Pairs in a step, for each process."""
    learning_rate: float | None = None
    """At its highest; Adam's warms up, and falls over the second half."""
    optimiser: OptimiserName | None = None
    """Adam, or the paper's RMSprop."""
    network: NetworkName | None = None
    """The general one, sprites and scenery, a usual convolutional one, or the paper's."""
    units: int | None = None
    """The code's width. The gated network finds its own variables, and this is its context's."""
    sample: int | None = None
    """Frames that the gated network learns from. By default up to 131,072, and fewer large ones."""
    sigma: float | None = None
    """The deviation of the noise on the heads' weights."""
    first_gamma: float | None = None
    """The sharpening power at the first step."""
    last_gamma: float | None = None
    """The highest sharpening power."""
    gamma_slope: float | None = None
    """Raise gamma along a line, by this much in each 40th of the steps, and not geometrically."""
    leftover: float | None = None
    """The price of each unit that changes while its gate is shut."""
    changed_weight: float | None = None
    """The conv and paper networks' extra weight on pixels that changed."""
    beta: float | None = None
    """The variational rivals' weight on the KL divergence."""

    @property
    def given(self) -> dict[str, Any]:
        """The choices other than the seed and the preset."""
        values = {field.name: getattr(self, field.name) for field in fields(Choices)[2:]}
        return {name: value for name, value in values.items() if value is not None}

    def check(self) -> None:
        """Refuse what is wrong whatever the shards hold."""
        require(
            self.preset in ["auto", *PRESETS],
            f"--preset {self.preset} is unknown; choose among auto, {', '.join(PRESETS)}.",
        )
        require(0 <= self.seed < 2**63, f"--seed {self.seed} is out of range; use 0 or more.")
        for name, value in self.given.items():
            if known := get_args(NAMES.get(name)):
                require(
                    value in known,
                    f"{flag(name)} {value} is unknown; choose among {', '.join(known)}.",
                )
            if name in ABOVE_0 and value != "auto":
                require(0 < value < math.inf, f"{flag(name)} is {value}; give a number above 0.")
            if (least := AT_LEAST.get(name)) is not None:
                require(
                    least <= value < math.inf, f"{flag(name)} is {value}; give {least} or more."
                )
        require(
            (self.units or 0) <= MOST_UNITS,
            f"--units is past the limit of {MOST_UNITS:,}; lower it.",
        )

    def settings(self, preset: str, source: str) -> Settings:
        """The preset's settings for this source, with the choices. None is ever ignored."""
        settings = replace(PRESETS[preset](source), preset=preset, seed=self.seed, **self.given)
        if settings.heads == "auto" and settings.gate == "paper" and self.heads is None:
            settings = replace(settings, heads=3)
        is_rival, is_contrastive = settings.objective != "gated", settings.objective == "cl-ica"
        networks = ["conv"] if is_contrastive else ["conv", "scene"]
        require(
            not is_rival or (settings.gate == "open" and settings.network in networks),
            f"--preset {preset} has no gate and needs the {' or '.join(networks)} network; "
            "leave out --gate and --network.",
        )
        unused = dict.fromkeys(HEADS_ONLY * (settings.gate == "open"), "whose gate is held open")
        if not is_rival or is_contrastive:
            unused["beta"] = "that is not a variational rival's"
        if is_contrastive:
            unused["changed_weight"] = "without a decoder"
        if settings.network in ["gated", "scene"]:
            unused["changed_weight"] = f"of the {settings.network} network"
        if settings.network != "gated":
            unused["sample"] = "that streams all its pairs"
        if settings.network == "scene":
            unused["units"] = "of the scene network"
        for name in self.given.keys() & unused:
            require(False, f"a run {unused[name]} has no use for {flag(name)}; leave it out.")
        require(
            settings.heads != "auto"
            or settings.gate == "open"
            or (settings.gate == "change" and settings.leftover),
            "--heads auto needs the default heads and a --leftover above 0; give a number.",
        )
        require(
            settings.first_gamma <= settings.last_gamma,
            f"gamma would fall from {settings.first_gamma:g} to {settings.last_gamma:g}; "
            "raise --last-gamma.",
        )
        return settings


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def default_name(shards: str, settings: Settings, source: str) -> str:
    """SHARDS-PRESET-seedN, with each setting that is not the preset's before the seed."""
    usual = PRESETS[settings.preset](source)
    names = [field.name for field in fields(Choices)[2:]]
    changed = [name for name in names if getattr(settings, name) != getattr(usual, name)]
    words = [f"{name}={getattr(settings, name)}" for name in changed]
    return "-".join([shards, settings.preset, *words, f"seed{settings.seed}"])
