"""Morphable heads: Gaussians of shape and colour, and the Basel Face Model's files of them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from jaxtyping import Float, Int
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from collect.errors import UserError, require

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Far above the 199 modes of some 50,000 vertices that a Basel model has.
MAX_VALUES = 1_000_000_000


@dataclass(frozen=True)
class Head:
    """One person. The face looks along +z, with +y up."""

    vertices: Float[np.ndarray, "vertices 3"]
    albedo: Float[np.ndarray, " vertices"]
    triangles: Int[np.ndarray, "triangles 3"]


@dataclass(frozen=True)
class Gaussian:
    """A mean, and the change that one standard deviation of each mode makes to it."""

    mean: Float[np.ndarray, "*shape"]
    modes: Float[np.ndarray, "*shape modes"]

    def sample(self, rng: np.random.Generator) -> Float[np.ndarray, "*shape"]:
        weights = np.clip(rng.standard_normal(self.modes.shape[-1], np.float32), -2.5, 2.5)
        return (self.mean + np.einsum("...m,m", self.modes, weights)).astype(np.float32)


@dataclass(frozen=True)
class HeadModel:
    shape: Gaussian
    albedo: Gaussian
    triangles: Int[np.ndarray, "triangles 3"]

    def sample(self, rng: np.random.Generator) -> Head:
        return Head(self.shape.sample(rng), self.albedo.sample(rng).clip(0, 1), self.triangles)


@cache
def basel(path: Path) -> HeadModel:
    """Read a Basel Face Model: 2009 as MATLAB, 2017 or 2019 as HDF5."""
    require(path.is_file(), f"{path} is not a file; give --model a Basel .mat or .h5 file.")
    try:
        shape, colour, triangles = _basel_2017(path) if h5py.is_hdf5(path) else _basel_2009(path)
        if shape.mean.shape != colour.mean.shape:
            raise ValueError("shape and colour differ in their number of vertices")
        if triangles.shape[1] != 3 or triangles.min() < 0 or triangles.max() >= len(shape.mean):
            raise ValueError("its triangles do not fit its vertices")
    except (KeyError, IndexError, ValueError, OSError, MatReadError) as error:
        raise UserError(
            f"{path} is not a whole Basel Face Model ({error}); "
            "give --model the 2009 .mat file, or the 2017 or 2019 .h5 file."
        ) from error
    grey = Gaussian(colour.mean @ LUMA, LUMA @ colour.modes)
    return HeadModel(shape, grey, np.ascontiguousarray(triangles, np.int32))


def _basel_2009(path: Path) -> tuple[Gaussian, Gaussian, np.ndarray]:
    with path.open("rb") as file:
        model = loadmat(file)
    shape = _gaussian(model["shapeMU"], model["shapePC"], model["shapeEV"])
    colour = _gaussian(model["texMU"] / 255, model["texPC"], model["texEV"] / 255)
    return shape, colour, model["tl"].astype(int) - 1


def _basel_2017(path: Path) -> tuple[Gaussian, Gaussian, np.ndarray]:
    with h5py.File(path, "r", locking=False) as model:

        def read(name: str) -> np.ndarray:
            if model[name].size > MAX_VALUES:
                raise ValueError(f"{name} declares more than {MAX_VALUES:,} values")
            return model[name][()]

        shape, colour = (
            _gaussian(read(f"{at}/mean"), read(f"{at}/pcaBasis"), read(f"{at}/pcaVariance") ** 0.5)
            for at in ("shape/model", "color/model")
        )
        return shape, colour, read("shape/representer/cells").T


def _gaussian(mean: np.ndarray, basis: np.ndarray, deviations: np.ndarray) -> Gaussian:
    """From arrays in which each vertex's three values are interleaved."""
    mean = mean.reshape(-1, 3)
    modes = (basis * deviations.ravel()).reshape(*mean.shape, deviations.size)
    if not (np.isfinite(mean).all() and np.isfinite(modes).all()):
        raise ValueError("it holds values that are not finite")
    return Gaussian(mean.astype(np.float32), modes.astype(np.float32))
