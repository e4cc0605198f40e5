import runpy
import sys

import h5py
import numpy as np
import pytest


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `python -m module ...` in this process, and return what it printed."""

    def run(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
        monkeypatch.delitem(sys.modules, module, raising=False)
        capsys.readouterr()
        runpy.run_module(module, run_name="__main__")
        return capsys.readouterr()

    return run


@pytest.fixture
def refusal(command):
    """Run a command that must fail, and return its one sentence."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        message = stop.value.code
        assert message.startswith("error: ") and "\n" not in message
        return message

    return run


@pytest.fixture(scope="session")
def datasets():
    """Every dataset of a shard, as plain h5py reads it."""

    def read(path):
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            return {name: np.array(file[name]) for name in names if name != "factors"}

    return read
