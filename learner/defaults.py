"""Which preset a folder of shards gets when the user names none."""

from learner.networks.tracker import camera_is_still
from learner.pairs import Pairs


def choose_preset(pairs: Pairs) -> tuple[str, str]:
    """The preset, and the reason for it."""
    if camera_is_still(pairs):
        return "scene", "the camera stands still, which suits the sprite tracker"
    return "conv", "there is no fixed background for the sprite tracker"
