"""Reading shards. Whatever is wrong with a file becomes one sentence that names it."""

import copy
import errno
import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import igzip_lib, isal_zlib

from collect.errors import UserError, require
from collect.shards import hdf5
from collect.shards.colours import to_rgb
from collect.shards.layout import (
    Dataset,
    check_version,
    checked_dataset,
    chunk_frames,
    plain_attrs,
)
from collect.shards.origin import Origin, load_origin

# Reading all attributes would make a folder of thousands slow to open.
SHARED = ["source", "game", "seed", "agent_hash", "epsilon", "frame_skip", "sticky"]
FIRST_READ = ["format_version", "digest", "frames_bytes", *SHARED]

# What h5py and isal raise on a damaged file.
READ_ERRORS: Any = (OSError, KeyError, ValueError, TypeError, RuntimeError, igzip_lib.error)
# Faults of the machine or the network, for which a shard must not be set aside as damaged.
OUTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO, errno.ESTALE, errno.EAGAIN}

NO_EPISODE = np.iinfo(np.int64).min  # of the rows that `Shard.without` leaves out


class DamagedShard(UserError):
    """A file that is cut short or fails a checksum."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        return f"{self.path} is {self.fault}; copy it again, or repeat the command that made it."


class Shard:
    """One checked file. It holds no open handle, so it is safe across threads and processes."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        with self._open() as file:
            few = hdf5.attrs(file, FIRST_READ)
            check_version(self.path, few.get("format_version"))
            frames = checked_dataset(self.path, file, "frames")
            self.length: int = frames.shape[0]
            self.frame_shape: tuple[int, ...] = frames.shape[1:]
            self.size: tuple[int, int] = frames.shape[1], frames.shape[2]
            self._chunks = frames.chunks or (chunk_frames(self.frame_shape), *self.frame_shape)
            self.chunk: int = self._chunks[0]
            episode = checked_dataset(self.path, file, "episode", self.length).read()
            self.episodes: tuple[int, ...] = tuple(sorted(set(episode.tolist())))
            self._names = set(hdf5.members(file, "/"))
            factors = hdf5.members(file, "factors") if "factors" in self._names else ()
            as_written = few.get("frames_bytes") == frames.id.get_storage_size()
        self.factor_names: tuple[str, ...] = tuple(factors)
        self.has_ram, self.has_palette = "ram" in self._names, "palette" in self._names
        self._digest: str | None = few.get("digest") if as_written else None
        self._left_out: np.ndarray | None = None
        # What the shards of a folder must agree on.
        self.kind = {name: few.get(name) for name in SHARED} | {
            "frames of shape": self.frame_shape,
            "a palette": self.has_palette,
            "RAM": self.has_ram,
            "factors": sorted(self.factor_names),
        }
        require(
            not (self.has_palette and len(self.frame_shape) == 3),
            f"{self.path} has both RGB frames and a palette; store one or the other.",
        )

    def __repr__(self) -> str:
        return f"Shard({str(self.path)!r})"

    @cached_property
    def attrs(self) -> dict[str, Any]:
        with self._open() as file:
            return {"source": "video"} | plain_attrs(h5py.Group(file).attrs)

    def few_attrs(self, *names: str) -> dict[str, Any]:
        """Those of these attributes that the shard has. It is quicker than reading them all."""
        with self._open() as file:
            return hdf5.attrs(file, names)

    @cached_property
    def digest(self) -> str:
        """Names the frames and pairs. A file that we did not write is named by all its bytes."""
        if self._digest:
            return self._digest
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def palette(self) -> np.ndarray | None:
        return self.array("palette") if self.has_palette else None

    @cached_property
    def origin(self) -> Origin | None:
        """The clip, number and time of each frame, and its crop and scale. None but for video."""
        if "origin" not in self._names:
            return None
        with self._open() as file:
            return load_origin(self.path, file, self.length)

    @cached_property
    def periods(self) -> dict[str, float]:
        """The factors that go round, such as angles and hues, each with its period."""
        with self._damage():
            return dict(json.loads(self.attrs.get("periods", "{}")))

    @cached_property
    def checksums(self) -> np.ndarray:
        """Each frame's CRC-32, by which a copy is known. If not stored, it is computed."""
        if self._digest and "checksums" in self._names:
            return self.array("checksums")
        sums = [0] * self.length
        for number, _, band in self._bands(range(math.ceil(self.length / self.chunk))):
            for row, lines in zip(range(number * self.chunk, self.length), band, strict=False):
                sums[row] = isal_zlib.crc32(lines, sums[row])
        return np.array(sums, np.uint32)

    def without(self, rows: np.ndarray) -> Shard:
        """This shard, with the rows of the mask `rows` in no episode and in no pair."""
        part = copy.copy(self)
        part._left_out = rows if self._left_out is None else rows | self._left_out
        part.episodes = tuple(np.unique(part.array("episode")[~part._left_out]).tolist())
        return part

    def array(self, name: str) -> np.ndarray:
        """A whole dataset, such as "pairs", "episode", "ram" or "factors/lives"."""
        with self._open() as file:
            return self._array(file, name)

    def _array(self, file: h5py.h5f.FileID, name: str) -> np.ndarray:
        values = checked_dataset(self.path, file, name, self.length).read()
        if name == "pairs":
            valid = ((values >= 0) & (values < self.length)).all()
            if valid and len(self.episodes) > 1:
                episode = checked_dataset(self.path, file, "episode", self.length).read()
                valid = (episode[values[:, 0]] == episode[values[:, 1]]).all()
            require(
                valid,
                f"{self.path} has pairs that leave its frames or cross episodes; "
                "pair rows of one episode only.",
            )
        if self._left_out is not None and name == "pairs":
            return values[~self._left_out[values].any(axis=1)]
        if self._left_out is not None and name == "episode":
            return np.where(self._left_out, NO_EPISODE, values.astype(np.int64))
        return values

    def stored(self, rows: np.ndarray) -> np.ndarray:
        """The frames at `rows`, in any order, as they are stored: indices, grey or RGB."""
        shape, rows = np.shape(rows), np.asarray(rows, np.int64).ravel()
        if ((rows < 0) | (rows >= self.length)).any():
            raise IndexError(f"{self.path} has rows 0 to {self.length - 1}")
        frames = np.empty((len(rows), *self.frame_shape), np.uint8)
        numbers, offsets = np.divmod(rows, self.chunk)
        for number, top, band in self._bands(np.unique(numbers).tolist()):
            lines = slice(top, top + band.shape[1])
            for place in np.flatnonzero(numbers == number).tolist():
                frames[place, lines] = band[offsets[place]]
        return frames.reshape(*shape, *self.frame_shape)

    def rgb(self, rows: np.ndarray) -> np.ndarray:
        """The frames at `rows` as uint8 (n, H, W, 3)."""
        return to_rgb(self.stored(rows), self.palette)

    def verify(self) -> dict[str, np.ndarray]:
        """Read everything, and so check every checksum. Returns the datasets but the frames."""
        names = ["pairs", *(f"factors/{name}" for name in self.factor_names)]
        names += sorted(self._names & {"palette", "ram", "action", "reward", "checksums"})
        with self._open() as file:
            h5py.h5a.iterate(file, lambda name: None)
            if "origin" in self._names:
                load_origin(self.path, file, self.length)
            arrays = {name: self._array(file, name) for name in names}
        for _ in self._bands(range(math.ceil(self.length / self.chunk))):
            pass
        return arrays

    def _bands(self, numbers: Iterable[int]) -> Iterator[tuple[int, int, np.ndarray]]:
        """The pixels of these chunks, band by band: (chunk number, top line, pixels)."""
        if self._extents is None:
            with self._open() as file:
                frames = h5py.Group(file)["frames"]
                for number in numbers:
                    yield number, 0, frames[number * self.chunk : (number + 1) * self.chunk]
            return
        shape = self._chunks
        with self._damage(), self.path.open("rb", buffering=0) as raw:
            for number in numbers:
                for top, start, size in self._extents[number].tolist():
                    raw.seek(start)
                    # A spare byte lets the stream reach its checksum, and stops one that runs on.
                    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
                    pixels = inflater.decompress(raw.read(size), math.prod(shape) + 1)
                    if not inflater.eof:
                        raise ValueError("a chunk of frames has the wrong length")
                    band = np.frombuffer(pixels, np.uint8).reshape(shape)
                    yield number, top, band[:, : self.size[0] - top]

    @cached_property
    def _extents(self) -> np.ndarray | None:
        """Top line, address and size of each band, if isal can read them: it is 5 times as fast."""
        with self._open() as file:
            frames = checked_dataset(self.path, file, "frames")
            whole_lines = self._chunks[2:] == self.frame_shape[1:]
            if (
                not (_is_only_gzip(frames) and whole_lines)
                or file.get_create_plist().get_userblock()
            ):
                return None
            found: list[Any] = []
            frames.id.chunk_iter(found.append)
        grid = math.ceil(self.length / self.chunk), math.ceil(self.size[0] / self._chunks[1])
        if len(found) != math.prod(grid) or any(chunk.filter_mask for chunk in found):
            return None
        extents = [
            (chunk.chunk_offset[1], chunk.byte_offset, chunk.size) for chunk in sorted(found)
        ]
        return np.array(extents).reshape(*grid, 3)

    @contextmanager
    def _open(self) -> Iterator[h5py.h5f.FileID]:
        with self._damage(), hdf5.opened(self.path) as file:
            yield file

    @contextmanager
    def _damage(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except FileNotFoundError as error:
            raise UserError(f"{self.path} is missing; put it back or collect again.") from error
        except PermissionError as error:
            raise UserError(f"{self.path} may not be read; mend its permissions.") from error
        except READ_ERRORS as error:
            require(
                "already open for write" not in str(error),
                f"{self.path} is open for writing in another program, or was when that program "
                "died; close it there, or delete the file and collect again.",
            )
            if isinstance(error, OSError) and error.errno in OUTAGES:
                cause = os.strerror(error.errno)
                raise UserError(
                    f"{self.path} cannot be read just now ({cause}); try again."
                ) from error
            raise DamagedShard(self.path, self._diagnose(error)) from error

    def _diagnose(self, error: Exception) -> str:
        if self.path.stat().st_size == 0:
            return "empty"
        if "truncated file" in str(error):
            return "truncated"
        if not h5py.is_hdf5(self.path):
            return "not an HDF5 file"
        return f"damaged ({error})"


def _is_only_gzip(data: Dataset) -> bool:
    filters = [data.storage.get_filter(n)[0] for n in range(data.storage.get_nfilters())]
    return filters == [h5py.h5z.FILTER_DEFLATE]
