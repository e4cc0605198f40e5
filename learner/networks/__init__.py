"""Encoders with their decoders. A new one is a `Network` and a line in `NETWORKS`."""

from learner.networks.aligned import AlignedNetwork
from learner.networks.base import Network
from learner.networks.dense import ConvNetwork, PaperNetwork
from learner.networks.scene.network import SceneNetwork

NETWORKS: dict[str, type[Network]] = {
    "scene": SceneNetwork,
    "aligned": AlignedNetwork,
    "conv": ConvNetwork,
    "paper": PaperNetwork,
}
