"""Reading HDF5 through h5py's low-level interface.

For a small shard, h5py's `File`, `Dataset` and `attrs` nearly double the time of opening it.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from h5py import h5a, h5f, h5g, h5p

# Whether to lock the file, and whether to go on where the file system cannot. Shards never change,
# and locks fail on network file systems, so the first is used. But HDF5 refuses to open a file one
# way while the process has it open another, as a notebook may through h5py.
LOCKING = [(False, False), (False, True), (True, True), (True, False)]


_kept: ContextVar[tuple[ExitStack, dict[Path, h5f.FileID]] | None] = ContextVar(
    "kept", default=None
)


@contextmanager
def kept_open() -> Iterator[None]:
    """Within this, each file is opened only once."""
    with ExitStack() as stack:
        stack.callback(_kept.reset, _kept.set((stack, {})))
        yield


def opened(path: Path) -> AbstractContextManager[h5f.FileID]:
    """The file, for reading."""
    if not (kept := _kept.get()):
        return _opened(path)
    stack, files = kept
    if path not in files:
        files[path] = stack.enter_context(_opened(path))
    return nullcontext(files[path])


@contextmanager
def _opened(path: Path) -> Iterator[h5f.FileID]:
    for locking in LOCKING:
        try:
            file = h5f.open(os.fsencode(path), h5f.ACC_RDONLY, _access(locking))
            break
        except OSError as error:
            if "don't match" not in str(error) or locking == LOCKING[-1]:
                raise
    try:
        yield file
    finally:
        for left in h5f.get_obj_ids(file, h5f.OBJ_DATASET | h5f.OBJ_GROUP | h5f.OBJ_LOCAL):
            left.close()
        file.close()


@cache
def _access(locking: tuple[bool, bool]) -> h5p.PropFAID:
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_file_locking(*locking)
    return access


def members(file: h5f.FileID, group: str) -> list[str]:
    """The names in a group, in the order that h5py gives them."""
    return [name.decode() for name in h5g.open(file, group.encode())]


def attrs(file: h5f.FileID, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named attributes that the file has, as Python's own values."""
    found = {}
    for name in names:
        if h5a.exists(file, name.encode()):
            attribute = h5a.open(file, name.encode())
            kind = attribute.get_type()
            array = np.empty(attribute.shape, kind.dtype)
            attribute.read(array, None if array.dtype.hasobject else kind)
            found[name] = _decoded(array.tolist())
    return found


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_decoded, value)]
    return value.decode() if isinstance(value, bytes) else value
