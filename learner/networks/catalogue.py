"""Each network by its name, and the stages that train it."""

from learner.modules import NONE, Modules
from learner.networks.aligned import AlignedNetwork
from learner.networks.base import Network
from learner.networks.bodies.network import BodyNetwork
from learner.networks.bodies.stages import Gating
from learner.networks.custom import CustomNetwork
from learner.networks.dense import ConvNetwork, PaperNetwork
from learner.networks.gated.lens import LensNetwork
from learner.networks.gated.network import GatedNetwork
from learner.networks.gated.stages import stages
from learner.networks.scene.network import SceneNetwork
from learner.pairs import Pairs
from learner.settings import Settings
from learner.stages import Job, Prediction, Stage

NETWORKS: dict[str, type[Network]] = {
    "gated": GatedNetwork,
    "scene": SceneNetwork,
    "bodies": BodyNetwork,
    "aligned": AlignedNetwork,
    "conv": ConvNetwork,
    "paper": PaperNetwork,
    "lens": LensNetwork,
    "custom": CustomNetwork,
}


def name_of(network: Network) -> str | None:
    return next((name for name, kind in NETWORKS.items() if type(network) is kind), None)


def initialise(pairs: Pairs, settings: Settings, modules: Modules = NONE) -> Network:
    """The network that training begins with, made from frames alone."""
    if modules.decoder is not None:
        return CustomNetwork(pairs.size, settings.changed_weight, modules)
    if modules.encoder is not None:
        return LensNetwork.initialise(pairs, settings, modules=modules)
    if settings.network == "scene":
        from learner.networks import tracker  # loading a run needs none of it

        return tracker.initialise(pairs, settings)
    return NETWORKS[settings.network].initialise(pairs, settings)


def stages_of(job: Job) -> list[Stage]:
    if isinstance(job.model.network, GatedNetwork):
        return stages(job)
    if isinstance(job.model.network, BodyNetwork):
        return [Gating(job)]
    return [Prediction(job)]
