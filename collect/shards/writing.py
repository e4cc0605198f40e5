"""Writing a shard: standard gzip chunks, deflated by isal and handed to HDF5 ready-made."""

import hashlib
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from collect.files import atomic
from collect.shards.layout import FORMAT_VERSION, check_frames, chunk_frames, stored_attrs

VERSIONS = {f"{name}_version": version(name) for name in ["gatelens", "h5py", "numpy"]}

# A chunk is a third of the height of many frames. Deflate looks back 32 KB, which is less than an
# Atari screen, so this lets it see the frame before and saves a quarter.
BANDS = 3
GZIP_LEVEL = 1  # of the other datasets; the usual 4 is a third slower, to save 2 bytes a frame


class PackedFrames:
    """Frames that are compressed as they arrive, so that a long episode takes little memory."""

    def __init__(self, frame_shape: tuple[int, ...]) -> None:
        self.frame_shape = frame_shape
        self.rows, self.lines = chunk_frames(frame_shape), math.ceil(frame_shape[0] / BANDS)
        # Plain bytes: between two steps of an emulator, NumPy's indexing costs more than the copy.
        self.size = size = self.lines * math.prod(frame_shape[1:])
        self.bands = [
            (slice(first, first + size), memoryview(bytearray(self.rows * size)))
            for first in range(0, math.prod(frame_shape), size)
        ]
        self.chunks: dict[tuple[int, int], bytes] = {}  # by first frame and top line
        self.hash = hashlib.sha256(repr(frame_shape).encode())
        self.length = 0

    def __len__(self) -> int:
        return self.length

    def append(self, pixels: memoryview) -> None:
        """Add a frame, given as `frame.ravel().data`."""
        row = self.length % self.rows
        at = row * self.size
        for where, band in self.bands:
            part = pixels[where]
            band[at : at + len(part)] = part
        self.length += 1
        if row == self.rows - 1:
            self._deflate()

    def store(self, file: h5py.File) -> h5py.Dataset:
        if self.length % self.rows:
            self._deflate()
        shape = self.frame_shape
        data = file.create_dataset(
            "frames",
            (self.length, *shape),
            np.uint8,
            maxshape=(max(self.length, self.rows), *shape),
            chunks=(self.rows, self.lines, *shape[1:]),
            compression="gzip",
        )
        put, rest = data.id.write_direct_chunk, (0,) * len(shape[1:])
        for corner, chunk in self.chunks.items():
            put(corner + rest, chunk)
        return data

    def _deflate(self) -> None:
        first = (self.length - 1) // self.rows * self.rows
        for number, (_, band) in enumerate(self.bands):
            self.chunks[first, number * self.lines] = isal_zlib.compress(band, 1)
            # SHA-256 of the pixels themselves would cost more than compressing them.
            self.hash.update(isal_zlib.crc32(band).to_bytes(4))


@dataclass
class Episode:
    """Frames that belong together, and are held out together."""

    id: int
    frames: np.ndarray | PackedFrames
    """uint8 (N, H, W) or (N, H, W, 3). Packed frames take a shard to themselves."""
    pairs: np.ndarray | None = None
    """Rows (M, 2) of this episode's frames; by default each frame and the next."""
    factors: Mapping[str, np.ndarray] = field(default_factory=dict)
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Other datasets with a row per frame: `ram`, `action`, `reward`."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Facts that are not settings, such as how a game ended. They become the shard's attributes."""


def write(
    path: Path,
    episodes: Sequence[Episode],
    attrs: Mapping[str, Any],
    palette: np.ndarray | None = None,
) -> None:
    """Write one shard, atomically. `attrs` holds text, numbers and lists; None is left out."""
    with atomic(path) as partial:
        partial.write_bytes(encode(path, episodes, attrs, palette))


def encode(
    path: Path, episodes: Sequence[Episode], attrs: Mapping[str, Any], palette: np.ndarray | None
) -> bytes:
    """The bytes of the shard at `path`, built in memory: HDF5 does not survive a full disk."""
    frames = _pack(episodes)
    check_frames(path, (len(frames), *frames.frame_shape))
    arrays = _arrays(episodes) | ({} if palette is None else {"palette": palette})

    image = io.BytesIO()
    # From version 1.10 on, HDF5 checksums its own headers and indices.
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        frames_bytes = frames.store(file).id.get_storage_size()
        file.create_group("factors", track_order=True)
        for name, values in arrays.items():
            file.create_dataset(name, data=values, shuffle=True, compression=GZIP_LEVEL)
        digest = hashlib.sha256(frames.hash.digest() + arrays["pairs"].tobytes()).hexdigest()
        own = {"format_version": FORMAT_VERSION, "digest": digest, "frames_bytes": frames_bytes}
        file.attrs.update(stored_attrs({**episodes[0].attrs, **attrs, **VERSIONS, **own}))
    return image.getvalue()


def _pack(episodes: Sequence[Episode]) -> PackedFrames:
    first = episodes[0].frames
    if isinstance(first, PackedFrames):
        assert len(episodes) == 1
        return first
    packed = PackedFrames(first.shape[1:])
    for episode in episodes:
        assert isinstance(episode.frames, np.ndarray) and episode.frames.dtype == np.uint8
        for frame in episode.frames:
            packed.append(frame.ravel().data)
    return packed


def _arrays(episodes: Sequence[Episode]) -> dict[str, np.ndarray]:
    """Every dataset but the frames, with the episodes end to end."""
    parts, start = [], 0
    for episode in episodes:
        rows = np.arange(len(episode.frames))
        pairs = np.stack([rows[:-1], rows[1:]], 1) if episode.pairs is None else episode.pairs
        part = {
            "pairs": np.asarray(pairs, np.int32) + start,
            "episode": np.full(len(rows), episode.id, np.int64),
        }
        for name, values in episode.factors.items():
            part[f"factors/{name}"] = np.asarray(values, np.float64)
        parts.append(part | dict(episode.extras))
        start += len(rows)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
