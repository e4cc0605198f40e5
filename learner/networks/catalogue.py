"""Each network by its name, and the stages that train it."""

from learner.networks.aligned import AlignedNetwork
from learner.networks.base import Network
from learner.networks.dense import ConvNetwork, PaperNetwork
from learner.networks.scene.network import SceneNetwork
from learner.stages import Job, Prediction, Stage

NETWORKS: dict[str, type[Network]] = {
    "scene": SceneNetwork,
    "aligned": AlignedNetwork,
    "conv": ConvNetwork,
    "paper": PaperNetwork,
}


def stages_of(job: Job) -> list[Stage]:
    return [Prediction(job)]
