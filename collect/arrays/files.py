"""The arrays of an npy, npz or HDF5 file, read a part at a time. Nothing is ever unpickled."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

import h5py
import numpy as np
from numpy.lib import format as npy

from collect.errors import UserError, require

Index = tuple[slice, ...]

# What the libraries raise on a damaged file.
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Npy:
    """An array in NumPy's format. `np.load` would read all of one that is in a zip."""

    chunks = None

    def __init__(self, stream: IO[bytes], size: int, unchecked: bool = False) -> None:
        """A seek in a zip's uncompressed member skips its checksum, which leaves it `unchecked`."""
        self.stream, self.unchecked, version = stream, unchecked, npy.read_magic(stream)
        header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        self.shape, self.fortran, self.dtype = header(stream)
        self.start = stream.tell()
        needed = math.prod(self.shape) * self.dtype.itemsize
        if not self.dtype.hasobject and not 0 <= needed <= size - self.start:
            raise EOFError("an array is cut short")

    def __getitem__(self, index: Index) -> np.ndarray:
        """Slices with no step. Those of the first two axes, taken in order, are read directly."""
        while self.unchecked:
            self.unchecked = bool(self.stream.read(2**24))
        spans = [range(size)[part] for size, part in zip(self.shape, index, strict=False)]
        spans += [range(size) for size in self.shape[len(spans) :]]
        shape = tuple(map(len, spans))
        if self.fortran or shape[2:] != self.shape[2:]:
            return np.array(self._mapped[index])
        row = math.prod(self.shape[1:])
        if shape[1:] == self.shape[1:]:
            return self._read(spans[0].start * row, math.prod(shape)).reshape(shape)
        first, count = spans[1].start * math.prod(shape[2:]), math.prod(shape[1:])
        return np.stack([self._read(n * row + first, count) for n in spans[0]]).reshape(shape)

    def _read(self, first: int, count: int) -> np.ndarray:
        self.stream.seek(self.start + first * self.dtype.itemsize)
        return np.frombuffer(self.stream.read(count * self.dtype.itemsize), self.dtype)

    @cached_property
    def _mapped(self) -> np.ndarray:
        with ExitStack() as stack:
            file = self.stream
            if isinstance(file, zipfile.ZipExtFile):
                file.seek(0)
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(self.stream, file)
            flat = np.memmap(file, self.dtype, "r", self.start, math.prod(self.shape))
            return flat.reshape(self.shape, order="F" if self.fortran else "C")


type Array = Npy | h5py.Dataset


@contextmanager
def opened(path: Path) -> Iterator[dict[str, Array]]:
    """A file's arrays by name. Damage that is met while they are read becomes one sentence."""
    require(path.is_file(), f"{path} is not a file; name an npz, npy or HDF5 file.")
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb"))
        try:
            yield _arrays(path, stream, stack)
        except UserError:
            raise
        except DAMAGE as error:
            raise UserError(f"{path} cannot be read ({error}); copy or save it again.") from error


def _arrays(path: Path, stream: IO[bytes], stack: ExitStack) -> dict[str, Array]:
    start = stream.read(len(npy.MAGIC_PREFIX))
    stream.seek(0)
    if start == npy.MAGIC_PREFIX:
        return {path.stem: Npy(stream, path.stat().st_size)}
    if start.startswith(b"PK"):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        return {
            member.filename.removesuffix(".npy"): Npy(
                archive.open(member), member.file_size, member.compress_type == zipfile.ZIP_STORED
            )
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
    require(
        h5py.is_hdf5(path),
        f"{path} is not an npz, npy or HDF5 file; save it with numpy.savez, "
        "or give a video to collect.video.",
    )
    file = stack.enter_context(h5py.File(path, "r", locking=False))
    items: dict[str, h5py.HLObject] = {}
    file.visititems(items.__setitem__)
    datasets = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
    for name, dataset in datasets.items():
        require(
            not (dataset.external or dataset.is_virtual),
            f"`{name}` in {path} is kept in other files; save it all in one.",
        )
    return datasets


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf" and bool(array.shape) and min(array.shape) > 0
