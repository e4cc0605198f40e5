"""What `--preset scene` begins with."""

from learner.networks.base import Network
from learner.networks.scene.init.fit import fit_scene
from learner.networks.scene.thresholds import Thresholds
from learner.pairs import Pairs
from learner.settings import Settings

SCENE = Thresholds()


def initialise(pairs: Pairs, settings: Settings) -> Network:
    return fit_scene(pairs, SCENE)
