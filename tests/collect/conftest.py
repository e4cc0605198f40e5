import h5py
import numpy as np
import pytest


@pytest.fixture(scope="session")
def datasets():
    """Every dataset of a shard, as plain h5py reads it."""

    def read(path):
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            return {name: np.array(file[name]) for name in names if name != "factors"}

    return read
