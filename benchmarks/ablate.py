"""Run a command with one of the default's choices undone: `ablate.py NAME learner.train SHARDS`.

These are changes that no user needs as an option. Analyse the run through this script too.
"""

import runpy
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch.nn.functional as F
from torch import Tensor

from learner.gate import Gate, Heads
from learner.networks.base import Observation
from learner.networks.scene.network import SceneNetwork
from learner.pairs import Pairs
from learner.settings import PRESETS, Settings


def settings(**changes: object) -> None:
    scene = PRESETS["scene"]
    PRESETS["scene"] = lambda source: replace(scene(source), **changes)


def heads_side_by_side() -> None:
    Gate.choose = lambda self, logits, gamma, free: Heads.choose(self, logits, gamma)


def random_sprites() -> None:
    """The start still counts the sprites and fits the scenery."""
    start = SceneNetwork.start

    def forgetful(pairs: Pairs, settings: Settings) -> SceneNetwork:
        scene = start(pairs, settings)
        blank = scene.untrained()
        scene.detector, scene.painter = blank.detector, blank.painter
        return scene

    SceneNetwork.start = forgetful


def cross_entropy() -> None:
    """The paper's pixel loss in the sprites' windows. Parts keep theirs: they do not learn."""
    observe = SceneNetwork.observe

    def observe_again(self: SceneNetwork, frames: Tensor) -> Observation:
        look, look_errors, _ = self.scenery.encode(frames)

        def error(code: Tensor, rows: Tensor) -> Tensor:
            sprites, parts = self.split(code)
            pixels, target, behind, added = self.windows(sprites, frames, look, rows)
            other = (
                frames.roll(len(frames) // 2, 0).flatten(1, 2)[rows[:, None, None], pixels] / 255
            )
            with_sprites, without = (
                F.binary_cross_entropy(0.01 + 0.98 * drawn.clamp(0, 1), target, reduction="none")
                for drawn in (behind + added, behind)
            )
            weight = 1 + 3 * (target != other).any(dim=-1, keepdim=True)
            gained = (weight * (with_sprites - without)).sum(dim=(1, 2, 3))
            return gained + self.scenery.error(parts, look_errors[rows])

        return replace(observe(self, frames), error=error)

    SceneNetwork.observe = observe_again


CHANGES: dict[str, Callable[[], None]] = {
    "heads side by side": heads_side_by_side,
    "the paper's gamma": partial(settings, gamma_slope=10 * 400_000 / Settings.steps),
    "the paper's pixel loss": cross_entropy,
    "no price on change": partial(settings, leftover=0.0),
    "the paper's optimiser": partial(settings, optimiser="rmsprop", learning_rate=2e-4),
    "sprites from random weights": random_sprites,
}

if __name__ == "__main__":
    _, change, *sys.argv = sys.argv
    CHANGES[change]()
    runpy.run_module(sys.argv[0], run_name="__main__")
