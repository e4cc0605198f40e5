"""The tensors of a file from before torch 1.6, which torch now reads only by trusting it."""

import io
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np

TYPES = {"HalfStorage": "<f2", "FloatStorage": "<f4", "DoubleStorage": "<f8", "LongStorage": "<i8"}


class _Descriptions(pickle.Unpickler):
    """Gives each tensor as plain values that say where its numbers are, and runs no code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, first, shape, steps, *_: (*storage, first, shape, steps)
        if module == "torch" and name in TYPES:
            return name
        raise pickle.UnpicklingError(f"{module}.{name} is not a tensor")

    def persistent_load(self, pid: Any) -> tuple[str, str]:
        _, kind, key, *_ = pid
        return key, kind


def read_tensors(contents: bytes) -> dict[str, np.ndarray]:
    """Five pickles come first: three headers, the tensors, and the order of their storages."""
    stream = io.BytesIO(contents)
    *_, tensors, order = (_Descriptions(stream).load() for _ in range(5))
    kinds, storages = {key: np.dtype(TYPES[kind]) for key, kind, *_ in tensors.values()}, {}
    for key in order:
        count = int.from_bytes(stream.read(8), "little")
        storages[key] = np.frombuffer(stream.read(count * kinds[key].itemsize), kinds[key])

    def view(storage: np.ndarray, first: int, shape: tuple, steps: tuple) -> np.ndarray:
        """NumPy refuses one that reaches outside its storage."""
        strides = [step * storage.itemsize for step in steps]
        return np.ndarray(shape, storage.dtype, storage, first * storage.itemsize, strides)

    return {name: view(storages[key], *place) for name, (key, _, *place) in tensors.items()}
