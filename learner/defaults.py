"""Which preset a folder of shards gets when the user names none."""

from learner.networks.tracker import camera_is_still
from learner.pairs import Pairs

# The games in which the gated learner was measured to find what the tracker does.
MATCHED_GAMES = ["breakout", "pong"]


def choose_preset(pairs: Pairs) -> tuple[str, str]:
    """The preset, and the reason for it."""
    is_other_game = pairs.source == "atari" and pairs.game not in MATCHED_GAMES
    if pairs.source != "video" and not is_other_game:
        return "gated", "it is the general learner, and suits this source"
    if camera_is_still(pairs):
        return "scene", (
            "the camera stands still, and the tracker follows small things better than the "
            "general learner, --preset gated"
        )
    return "gated", "the tracker needs a fixed background, and these frames have none"
