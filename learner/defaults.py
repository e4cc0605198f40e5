"""Which preset a folder of shards gets when the user names none."""

from learner.networks.tracker import camera_is_still
from learner.pairs import Pairs


def choose_preset(pairs: Pairs) -> tuple[str, str]:
    """The preset, and the reason for it."""
    # Of the games measured, only in Breakout does the gated learner find all that the tracker does.
    is_other_game = pairs.source == "atari" and pairs.game != "breakout"
    if pairs.source != "video" and not is_other_game:
        return "gated", "it is the general learner, and suits this source"
    if camera_is_still(pairs):
        return "scene", (
            "the camera stands still, and the tracker follows small things better than the "
            "general learner, --preset gated"
        )
    return "gated", "the tracker needs a fixed background, and these frames have none"
