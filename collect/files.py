"""Files that appear whole or not at all, in folders that one command fills at a time."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from collect.errors import UserError

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path, option: str = "--out") -> Iterator[Path]:
    """Yield a hidden temporary path that becomes `path` once it is complete and on the disk."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        with writing(path, option):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Make `folder` and keep other commands out of it. The lock dies with its process."""
    lock = FileLock(folder / ".lock")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise UserError(
                f"another command is writing to {folder}; wait for it or choose another --out."
            ) from error
    try:
        for leftover in folder.glob(f".*{PARTIAL}"):  # of a command that was killed
            leftover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


@contextmanager
def writing(path: Path, option: str = "--out") -> Iterator[None]:
    """Around writes to the `path` that `option` sets: a full disk becomes one sentence."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot write {path} ({error.strerror or error}); "
            f"mend that and run the command again, or choose another {option}."
        ) from error
