"""A trained model with NumPy in and out."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from collect.errors import require
from collect.shards import to_rgb
from learner import devices, threads
from learner.autoencoder import GatedAutoencoder
from learner.modules import Modules
from learner.pairs import resized
from learner.runs.checkpoints import Checkpoint
from learner.runs.folder import WEIGHTS, Run
from learner.settings import Settings

WOBBLE = 0.25  # of a change that is certain


class Model:
    """Takes any number of frames or codes, and works through them in batches."""

    def __init__(self, module: GatedAutoencoder, run: Run, device: torch.device) -> None:
        self.module = module.to(device).eval()
        self.run, self.device, self.size = run, device, run.size
        self.unit_names = module.network.unit_names
        self.units = len(self.unit_names)
        self.angles = list(module.network.angles)
        self.decodes = module.network.decodes
        self.heads = module.heads

    def encode(self, frames: ArrayLike) -> NDArray[np.float32]:
        """uint8 (N, H, W, 3), or grey (N, H, W) -> float32 (N, units)."""
        frames, network = self._frames(frames), self.module.network
        if network.sequential:
            return np.concatenate([np.empty((0, self.units), np.float32), *self.follow([frames])])

        def encode(batch: NDArray) -> NDArray:
            return network.encode(network.observe(self._input(batch))).cpu().numpy()

        return self._batched(encode, frames, np.empty((len(frames), self.units), np.float32))

    def follow(self, batches: Iterable[ArrayLike]) -> Iterator[NDArray[np.float32]]:
        """`encode` for a sequence that comes in batches. The codes come in batches of their own."""
        network = self.module.network
        if not network.sequential:
            return map(self.encode, batches)
        inputs = (
            self._input(frames[first : first + network.batch])
            for frames in map(self._frames, batches)
            for first in range(0, len(frames), network.batch)
        )
        return (code.cpu().numpy() for code in network.follow(inputs))

    def decode(self, codes: ArrayLike) -> NDArray[np.uint8]:
        """(N, units) -> uint8 (N, H, W, 3)."""
        require(self.decodes, f"{self.run.path} has no decoder; train with another --preset.")
        codes = self._checked(codes)

        def decode(batch: NDArray) -> NDArray:
            frames = self.module.network.decode(self._tensor(batch))
            return resized(frames.contiguous().cpu().numpy(), self.size)

        return self._batched(decode, codes, np.empty((len(codes), *self.size, 3), np.uint8))

    def gates(self, previous: ArrayLike, current: ArrayLike) -> NDArray[np.int64]:
        """Two batches of frames -> (N, heads): the unit that each head took, or -1 for none."""
        return self.mix(self.encode(previous), self.encode(current))[1]

    def predict(self, previous: ArrayLike, current: ArrayLike) -> NDArray[np.uint8]:
        """The current frames, drawn from the previous code and the gated units of their own."""
        return self.decode(self.mix(self.encode(previous), self.encode(current))[0])

    def mix(self, before: ArrayLike, after: ArrayLike) -> tuple[NDArray, NDArray[np.int64]]:
        """Two batches of codes -> the codes that `predict` decodes, and what `gates` returns."""
        before, after = self._checked(before), self._checked(after)
        require(
            len(before) == len(after),
            f"there are {len(before)} previous and {len(after)} current frames; pair them up.",
        )
        after = self.module.network.match(self._tensor(before), self._tensor(after)).cpu().numpy()

        def taken(codes: NDArray) -> NDArray:
            weight, unit = self.module.weights(*self._tensor(codes).unbind(1)).max(dim=-1)
            return unit.where(weight > 0, -1).cpu().numpy()

        pairs = np.stack([before, after], axis=1)
        units = self._batched(taken, pairs, np.empty((len(pairs), self.heads), np.int64))
        return np.where(opened(units, self.units), after, before) if self.heads else after, units

    def changed(self, before: ArrayLike, after: ArrayLike) -> NDArray[np.bool_]:
        """Two batches of codes -> (N, units): whether the unit changed by more than a wobble."""
        codes = (self._tensor(self._checked(each)) for each in (before, after))
        return (self.module.network.change(*codes) > WOBBLE).cpu().numpy()

    def untrained(self, seed: int = 0) -> Model:
        """The same architecture with random weights: the control for any claim about this one."""
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            module = GatedAutoencoder(
                self.module.network.untrained(), self.module.settings, self.module.make_gate
            )
        return Model(module, self.run, self.device)

    def _frames(self, frames: ArrayLike) -> NDArray[np.uint8]:
        frames = np.asarray(frames)
        require(
            frames.dtype == np.uint8 and frames.shape[1:] in [self.size, (*self.size, 3)],
            f"frames are {frames.dtype} {frames.shape}; give uint8 (N, {self.size[0]}, "
            f"{self.size[1]}, 3), as the model was trained on.",
        )
        return frames

    def _input(self, frames: NDArray) -> Tensor:
        small = resized(np.ascontiguousarray(frames), self.module.network.size)
        return self._tensor(to_rgb(small, None))

    def _checked(self, codes: ArrayLike) -> NDArray[np.float32]:
        codes = np.asarray(codes, np.float32)
        require(
            codes.shape[1:] == (self.units,) and np.isfinite(codes).all(),
            f"codes have shape {codes.shape}; give finite numbers of shape (N, {self.units}).",
        )
        return codes

    def _tensor(self, array: NDArray) -> Tensor:
        shareable = array.flags.writeable and array.flags.c_contiguous and min(array.strides) > 0
        return torch.from_numpy(array if shareable else array.copy()).to(self.device)

    def _batched(
        self, work: Callable[[NDArray], NDArray], inputs: NDArray, out: NDArray
    ) -> NDArray:
        batch = self.module.network.batch

        @torch.inference_mode()
        def fill(first: int) -> None:
            out[first : first + batch] = work(inputs[first : first + batch])

        firsts = range(0, len(inputs), batch)
        if self.device.type == "cpu" and not self.module.network.dense:
            threads.thread_map(fill, firsts)
        else:
            for first in firsts:
                fill(first)
        return out


def opened(taken: NDArray, units: int) -> NDArray[np.bool_]:
    """From the unit that each head took to (N, units): whether any head took the unit."""
    return (taken[:, :, None] == np.arange(units)).any(axis=1)


def load(
    path: Path | str,
    device: str = "auto",
    *,
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
    gate: Callable[[int, int], nn.Module] | None = None,
) -> Model:
    """Open a finished run. Nothing in it is unpickled.

    A run that `fit` trained with your modules needs them again, and gives them its trained weights.
    """
    run = Run(path)
    require(run.finished, f"{run.path} has not finished; run its learner.train command again.")
    settings = Settings(**run.settings)
    is_trained = encoder is not None and settings.modules.startswith("encoder")
    modules = Modules(encoder, decoder, gate, frozen=not is_trained)
    require(
        modules.record() == settings.modules,
        f"{run.path} was trained with these modules of yours: {settings.modules or 'none'}; it was "
        f"given: {modules.record() or 'none'}. Give the same ones to learner.load, in Python.",
    )
    threads.limit_threads()
    state = Checkpoint.load(run.path / WEIGHTS, settings, modules)
    run.seconds = state.seconds
    return Model(state.model, run, devices.find_device(device))
