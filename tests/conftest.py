import os
import runpy
import signal
import subprocess
import sys

import pytest
from filelock import FileLock

os.environ["OMP_NUM_THREADS"] = "1"  # the tests already run side by side
# A shell starts background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="for tests/learner/test_cuda.py")


def pytest_configure(config):
    """The other tests compare weights bit for bit, which holds only on a processor."""
    if not config.getoption("--gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `python -m module ...` in this process, and return what it printed."""

    def run(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
        is_package = hasattr(sys.modules.get(module), "__path__")
        monkeypatch.delitem(sys.modules, module + ".__main__" * is_package, raising=False)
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
def made_once(tmp_path_factory, worker_id):
    """The `--out` folder of a command, run as a real process once for all the tests."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def make(name, *command):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                line = [sys.executable, "-m", *map(str, command), "--out", root / name]
                subprocess.run(line, check=True)
        return root / name

    return make


@pytest.fixture(scope="session")
def breakout_shards(made_once):
    """Short games: at this epsilon the DQN soon loses."""
    return made_once("breakout", "collect.breakout", "--episodes", 12, "--epsilon", 0.3)


@pytest.fixture(scope="session")
def breakout_run(made_once, breakout_shards):
    """Of the tracker."""
    options = ["--preset", "scene", "--steps", 30]
    return made_once("breakout-run", "learner.train", breakout_shards, *options)


@pytest.fixture(scope="session")
def gated_run(made_once, breakout_shards):
    """Of the default preset."""
    return made_once("gated-run", "learner.train", breakout_shards, "--steps", 6000)
