"""A user's mistake, said in one sentence."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A mistake that the user can mend. The message is one sentence: the cause, then the mend."""


def require(condition: object, message: str) -> None:
    """Raise `UserError` unless `condition` holds."""
    if not condition:
        raise UserError(message)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports of an optional feature: a missing package names its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(not_installed(error, f"'.[{name}]'")) from error


def not_installed(error: ModuleNotFoundError, target: str) -> str:
    return f"{error.name} is not installed; run `pip install {target}` in the gatelens folder."
