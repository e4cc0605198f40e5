"""Shards in, a run out. `fit` trains one, `load` opens one, and `Gate` suits any network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from learner.fitting import fit
    from learner.gate import Gate, swap
    from learner.model import Model, load

__all__ = ["Gate", "Model", "fit", "load", "swap"]
HOMES = {"Gate": "gate", "swap": "gate", "Model": "model", "load": "model", "fit": "fitting"}


def __getattr__(name: str) -> Any:
    """torch takes seconds to import, and `--help` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'learner' has no attribute {name!r}")
    return getattr(import_module(f"learner.{HOMES[name]}"), name)
