"""Reading shards. Whatever is wrong with a file becomes one sentence that names it."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import igzip_lib

from collect.errors import UserError, require
from collect.shards.colours import to_rgb
from collect.shards.layout import (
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
            attrs = file.attrs  # each use of the property opens the root group again
            few = plain_attrs({name: attrs[name] for name in FIRST_READ if name in attrs})
            check_version(self.path, few.get("format_version"))
            frames = checked_dataset(self.path, file, "frames")
            self.length: int = frames.shape[0]
            self.frame_shape: tuple[int, ...] = frames.shape[1:]
            self.size: tuple[int, int] = frames.shape[1:3]
            self._chunks = frames.chunks or (chunk_frames(self.frame_shape), *self.frame_shape)
            self.chunk: int = self._chunks[0]
            episode = checked_dataset(self.path, file, "episode", self.length)[:]
            self.episodes: tuple[int, ...] = tuple(np.unique(episode).tolist())
            names = list(file)
            self.factor_names = tuple[str, ...](file["factors"] if "factors" in names else ())
            self.has_ram = "ram" in names
            self.has_palette = "palette" in names
            self._has_origin = "origin" in names
            as_written = few.get("frames_bytes") == frames.id.get_storage_size()
        self._digest: str | None = few.get("digest") if as_written else None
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
            return {"source": "video"} | plain_attrs(file.attrs)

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
        if not self._has_origin:
            return None
        with self._open() as file:
            return load_origin(self.path, file, self.length)

    @cached_property
    def periods(self) -> dict[str, float]:
        """The factors that go round, such as angles and hues, each with its period."""
        with self._damage():
            return dict(json.loads(self.attrs.get("periods", "{}")))

    def array(self, name: str) -> np.ndarray:
        """A whole dataset, such as "pairs", "episode", "ram" or "factors/lives"."""
        with self._open() as file:
            values = checked_dataset(self.path, file, name, self.length)[:]
            if name == "pairs":
                episode = file["episode"][:]
                require(
                    ((values >= 0) & (values < self.length)).all()
                    and (episode[values[:, 0]] == episode[values[:, 1]]).all(),
                    f"{self.path} has pairs that leave its frames or cross episodes; "
                    "pair rows of one episode only.",
                )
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

    def verify(self) -> None:
        """Read everything, and so check every checksum."""
        for _ in self._bands(list(range(math.ceil(self.length / self.chunk)))):
            pass
        with self._open() as file:
            plain_attrs(file.attrs)
            if self._has_origin:
                load_origin(self.path, file, self.length)
            extras = [name for name in ["palette", "ram", "action", "reward"] if name in file]
        for name in ["pairs", *extras, *(f"factors/{name}" for name in self.factor_names)]:
            self.array(name)

    def _bands(self, numbers: list[int]) -> Iterator[tuple[int, int, np.ndarray]]:
        """The pixels of these chunks, band by band: (chunk number, top line, pixels)."""
        if self._extents is None:
            with self._open() as file:
                for number in numbers:
                    yield number, 0, file["frames"][number * self.chunk : (number + 1) * self.chunk]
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
            frames = file["frames"]
            filters = frames.id.get_create_plist().get_nfilters()
            only_gzip = frames.compression == "gzip" and filters == 1
            whole_lines = self._chunks[2:] == self.frame_shape[1:]
            if not (only_gzip and whole_lines) or file.userblock_size:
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
    def _open(self) -> Iterator[h5py.File]:
        # Shards never change, and locks fail on network file systems.
        with self._damage(), h5py.File(self.path, "r", locking=False) as file:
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
            raise DamagedShard(self.path, self._diagnose(error)) from error

    def _diagnose(self, error: Exception) -> str:
        if self.path.stat().st_size == 0:
            return "empty"
        if "truncated file" in str(error):
            return "truncated"
        if not h5py.is_hdf5(self.path):
            return "not an HDF5 file"
        return f"damaged ({error})"
