"""A stable-baselines3 Q-network, run in NumPy: on one observation that is faster than torch."""

import hashlib
import re

import numpy as np
from numpy.lib.stride_tricks import as_strided

from collect.atari.emulator import Emulator
from collect.atari.observations import Observer, Pixels, RamFeatures

Weights = dict[str, np.ndarray]
Layer = tuple[np.ndarray, np.ndarray]

CNN = "q_net.features_extractor.cnn"
CONVOLUTIONS = [(8, 4), (4, 2), (3, 1)]  # size and stride, as in Mnih et al. (2015)


class Agent:
    """A DQN, from the `q_net.*` entries of its policy's state dict."""

    def __init__(self, weights: Weights) -> None:
        digest = hashlib.sha256()
        for name in sorted(weights):
            digest.update(name.encode() + weights[name].tobytes())
        self.hash = digest.hexdigest()

        # Channels go last, so that a patch is a few long runs of memory.
        self.convolutions = [
            (kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)).copy(), bias)
            for kernel, bias in _layers(weights, CNN)
        ]
        dense = _layers(weights, "q_net.features_extractor.linear") + _layers(
            weights, "q_net.q_net"
        )
        self.dense = [(matrix.T.copy(), bias) for matrix, bias in dense]
        if self.convolutions:
            (matrix, bias), maps = self.dense[0], len(self.convolutions[-1][1])
            by_place = matrix.reshape(maps, -1, len(bias)).swapaxes(0, 1)
            self.dense[0] = by_place.reshape(matrix.shape), bias
        self.actions = len(self.dense[-1][1])

    def observer(self, emulator: Emulator) -> Observer:
        if self.convolutions:
            return Pixels(emulator, stack=len(self.convolutions[0][0]) // CONVOLUTIONS[0][0] ** 2)
        if len(self.dense[0][0]) == len(emulator.ram):  # trained with obs_type="ram"
            return lambda: np.frombuffer(emulator.ram, np.uint8).astype(np.float32)
        return RamFeatures(emulator)

    def convolve(self, observation: np.ndarray) -> np.ndarray:
        """What a CNN's dense layers are given."""
        x = observation / np.float32(255)
        for (matrix, bias), (size, stride) in zip(self.convolutions, CONVOLUTIONS, strict=True):
            side = (len(x) - size) // stride + 1
            down, across, deep = x.strides
            patches = as_strided(
                x,
                (side, side, size, size * x.shape[2]),
                (stride * down, stride * across, down, deep),
            )
            x = patches.reshape(side * side, -1).dot(matrix)
            x += bias
            x = np.maximum(x, 0, out=x).reshape(side, side, -1)
        return x.ravel()


def _layers(weights: Weights, prefix: str) -> list[Layer]:
    """The weight and bias of each layer of the `nn.Sequential` at `prefix`."""
    found = (re.fullmatch(rf"{prefix}\.(\d+)\.weight", name) for name in weights)
    numbers = sorted(int(match[1]) for match in found if match)
    return [(weights[f"{prefix}.{n}.weight"], weights[f"{prefix}.{n}.bias"]) for n in numbers]
