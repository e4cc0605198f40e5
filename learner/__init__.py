"""Shards in, a run out. `learner.load(run)` opens one, and `learner.Gate` fits any network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from learner.gate import Gate, swap
    from learner.model import Model, load

__all__ = ["Gate", "Model", "load", "swap"]


def __getattr__(name: str) -> Any:
    """torch takes seconds to import, and `--help` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'learner' has no attribute {name!r}")
    return getattr(
        import_module("learner.gate" if name in ["Gate", "swap"] else "learner.model"), name
    )
