"""Which of its two networks `--preset scene` takes, judged from frames alone.

The scene network draws to the pixel, and suits frames that a program drew. The body network suits
filmed ones, and drawn things that the other cannot hold.
"""

import cv2
import numpy as np

from collect.console import stderr
from collect.errors import UserError
from learner.networks.base import Network
from learner.networks.bodies import thresholds as bodies
from learner.networks.bodies.foreground import blurred
from learner.networks.bodies.init.background import FIRST_BLUR, evenly_lit
from learner.networks.bodies.init.fit import fit_bodies, survey
from learner.networks.bodies.sample import Sample
from learner.networks.scene import thresholds as scene
from learner.networks.scene.init.blobs import differs
from learner.networks.scene.init.fit import fit_scene
from learner.networks.scene.init.formations import find_formation
from learner.pairs import Pairs
from learner.settings import Settings

SCENE, BODIES = scene.Thresholds(), bodies.Thresholds()
GLIMPSE = 256  # frames that are enough to choose by
STILL = 0.25  # If more of a usual frame differs from the background, the camera moves.
SHIMMER = 1e-3  # Frames in which more of the pixels shimmer were filmed or compressed.
# A compressed game shimmers less than a camera does, and a few flat colours fill most of it.
CODEC_SHIMMER, FLAT_COLOURS, FLAT = 0.1, 8, 0.8


def initialise(pairs: Pairs, settings: Settings) -> Network:
    # A palette means an emulator, and the variational rivals need the scene network's posterior.
    exact = pairs.shards[0].has_palette or settings.objective != "gated"
    if network := fit_scene(pairs, SCENE) if exact else _either(pairs):
        return network
    raise UserError(
        f"no moving thing or changing part stands out in {pairs.folder}; try --preset gated."
    )


def _either(pairs: Pairs) -> Network | None:
    glimpse = Sample.of(pairs, BODIES, GLIMPSE)
    if not _is_drawn(glimpse):
        return _bodies(pairs, "the frames are filmed") or fit_scene(pairs, SCENE)
    found = survey(glimpse, BODIES)
    if not found or find_formation(glimpse.frames, SCENE):
        return fit_scene(pairs, SCENE)
    things, census = found.camera.things, found.census
    alike = census.has_look_alikes and len(things.area) <= SCENE.most_sprites  # or a formation
    if alike or census.has_oblique_things or things.extent.max() > SCENE.largest_blob:
        return _bodies(pairs, "things turn, look alike or are large") or fit_scene(pairs, SCENE)
    network = fit_scene(pairs, SCENE)
    if network and (network.formation or network.sprites >= max(1, census.moving_at_once)):
        return network
    return _bodies(pairs, "the scene network misses some things") or network


def _bodies(pairs: Pairs, reason: str) -> Network | None:
    found = survey(Sample.of(pairs, BODIES), BODIES)
    if not found:
        return None
    count = len(found.camera.things.area)
    limit = ", which is the limit" if count == BODIES.most_things else ""
    stderr.print(f"Using the body network, since {reason}. Things found: {count}{limit}.")
    return fit_bodies(found)


def _is_drawn(sample: Sample) -> bool:
    """Whether pixels stay exactly as they were, except beside a clear change, or nearly do so
    in a picture of flat colours."""
    later = sample.later(GLIMPSE)
    before, after = sample.frames[later - 1], sample.frames[later]
    clear = differs(before, after, SCENE.tolerance).view(np.uint8)
    beside = np.stack([cv2.dilate(each, np.ones((5, 5), np.uint8)) for each in clear])
    shimmer = (differs(before, after, 0) & (beside == 0)).mean()
    counts = np.unique(after[0] @ [2**16, 2**8, 1], return_counts=True)[1]
    flat = np.sort(counts)[-FLAT_COLOURS:].sum() > FLAT * counts.sum()
    return bool(shimmer < (CODEC_SHIMMER if flat else SHIMMER))


def camera_is_still(pairs: Pairs) -> bool:
    """Whether most of a usual frame is the same background, whatever the noise and the light."""
    frames, _ = pairs.sample(64, pairs.size_within(SCENE.longest_side))
    frames, background = evenly_lit(np.stack([blurred(f, FIRST_BLUR) for f in frames]), BODIES)
    return bool(np.median(differs(frames, background, SCENE.tolerance).mean(axis=(1, 2))) < STILL)
