"""Scene networks from runs of earlier formats, as today's class reads them."""

from typing import Any

import torch
from torch import Tensor

from learner.networks.scene.sprites import COLOURS

Stored = tuple[dict[str, Any], dict[str, Tensor]]


def upgraded(shape: dict[str, Any], state: dict[str, Tensor]) -> Stored:
    """The network keeps its units, and reads frames as it did."""
    shape, state = dict(shape), dict(state)
    if "looks" in shape:  # Format 1 had that word for templates, and stored no thresholds.
        shape |= {"templates": shape.pop("looks"), "thresholds": {}}
        state["scenery.templates"] = state.pop("scenery.looks")
    if "sprites" in shape:  # Up to format 2 no sprites were alike, and any pixel voted for all.
        sprites, gone = shape.pop("sprites"), ("lane_pairs", "least_move")
        thresholds = {k: v for k, v in shape["thresholds"].items() if k not in gone}
        shape |= {"copies": [1] * sprites, "extents": False}
        shape["thresholds"] = thresholds | {"outvoted": 1e9, "least_seen": 0.0}
        state["detector.reach"] = torch.tensor(shape["window"][::-1]).repeat(sprites, 1)
        state["detector.colours"] = torch.ones(COLOURS, dtype=torch.bool)
    return shape, state
