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

from collect.errors import UserError, require
from collect.files import atomic
from collect.shards.layout import (
    FORMAT_VERSION,
    check_frames,
    checked_dataset,
    chunk_frames,
    stored_attrs,
)
from collect.shards.origin import Origin, join_origins, store_origin

VERSIONS = {f"{name}_version": version(name) for name in ["gatelens", "h5py", "numpy"]}

# A chunk is a third of the height of many frames. Deflate looks back 32 KB, which is less than an
# Atari screen, so this lets it see the frame before and saves a quarter.
BANDS = 3
GZIP_LEVEL = 1  # of the other datasets; the usual 4 is a third slower, to save 2 bytes a frame

RESERVED = {"frames", "pairs", "episode", "palette", "factors", "origin", "checksums"}


class PackedFrames:
    """Frames that are compressed as they arrive, so that a long episode takes little memory."""

    def __init__(self, frame_shape: tuple[int, ...]) -> None:
        self.frame_shape, self.frame_bytes = frame_shape, math.prod(frame_shape)
        self.rows, self.lines = chunk_frames(frame_shape), math.ceil(frame_shape[0] / BANDS)
        # Plain bytes: between two steps of an emulator, NumPy's indexing costs more than the copy.
        self.size = size = self.lines * math.prod(frame_shape[1:])
        self.bands = [
            (slice(first, first + size), memoryview(bytearray(self.rows * size)))
            for first in range(0, self.frame_bytes, size)
        ]
        self.chunks: dict[tuple[int, int], bytes] = {}  # by first frame and top line
        self.hash = hashlib.sha256(repr(frame_shape).encode())
        self.checksums: list[int] = []
        self.length = 0

    def __len__(self) -> int:
        return self.length

    def append(self, pixels: memoryview) -> None:
        """Add a frame, given as `frame.ravel().data`."""
        if not len(pixels) == pixels.nbytes == self.frame_bytes:
            raise UserError(
                f"a frame of {pixels.nbytes:,} bytes follows frames of shape {self.frame_shape}; "
                "give uint8 frames of one size."
            )
        row = self.length % self.rows
        at = row * self.size
        for where, band in self.bands:
            part = pixels[where]
            band[at : at + len(part)] = part
        self.checksums.append(isal_zlib.crc32(pixels))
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
            chunks=(min(self.rows, self.length), self.lines, *shape[1:]),
            compression="gzip",
        )
        put, rest = data.id.write_direct_chunk, (0,) * len(shape[1:])
        for corner, chunk in self.chunks.items():
            put(corner + rest, chunk)
        return data

    def _deflate(self) -> None:
        first = (self.length - 1) // self.rows * self.rows
        for number, (_, band) in enumerate(self.bands):
            used = band[: self.length * self.size]  # a short shard's only chunk has no padding
            self.chunks[first, number * self.lines] = isal_zlib.compress(used, 1)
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
    """A number for each frame. A factor that only other episodes have is absent from this one."""
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Other datasets with a row per frame: `ram`, `action`, `reward`."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Facts that are not settings, such as how a game ended. They become the shard's attributes."""
    origin: Origin | None = None
    """The frames' place in a clip. The episodes of a shard come from the same one."""


def write(
    path: Path,
    episodes: Sequence[Episode],
    attrs: Mapping[str, Any],
    palette: np.ndarray | None = None,
    *,
    periods: Mapping[str, float] | None = None,
) -> None:
    """Write one shard, atomically. `attrs` holds text, numbers and lists; None is left out.

    `periods` names the factors that go round, such as `{"heading": 2 * math.pi}`.
    """
    attrs = {**attrs, "periods": periods} if periods else attrs
    with atomic(path) as partial:
        partial.write_bytes(encode(path, episodes, attrs, palette))


def encode(
    path: Path, episodes: Sequence[Episode], attrs: Mapping[str, Any], palette: np.ndarray | None
) -> bytes:
    """The bytes of the shard at `path`, built in memory: HDF5 does not survive a full disk.

    Whatever would not be read back as it was given is refused.
    """
    require(episodes, f"there is no episode for {path}; give at least one.")
    require(
        len({episode.id for episode in episodes}) == len(episodes),
        f"two episodes for {path} have the same id; give each its own.",
    )
    for episode in episodes:
        _check(path, episode, episodes[0])
    frames, arrays = _pack(path, episodes), _arrays(episodes)
    origin = join_origins(path, [episode.origin for episode in episodes])
    if palette is not None:
        require(len(frames.frame_shape) == 2, f"{path} has RGB frames; give it no palette.")
        arrays["palette"] = palette
    periods = attrs.get("periods")
    for name, period in periods.items() if isinstance(periods, Mapping) else ():
        require(
            f"factors/{name}" in arrays and 0 < period < math.inf,
            f"{path} is given the period {period} for {name!r}; give a factor a period above 0.",
        )

    image = io.BytesIO()
    # From version 1.10 on, HDF5 checksums its own headers and indices.
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        frames_bytes = frames.store(file).id.get_storage_size()
        file.create_group("factors", track_order=True)
        for name, values in arrays.items():
            file.create_dataset(name, data=values, shuffle=True, compression=GZIP_LEVEL)
        file.create_dataset("checksums", data=frames.checksums, dtype=np.uint32, fletcher32=True)
        for name in arrays.keys() & {"pairs", "palette", "ram", "action", "reward"}:
            checked_dataset(path, file.id, name, len(frames))
        if origin:
            store_origin(origin, file)
        digest = hashlib.sha256(frames.hash.digest() + arrays["pairs"].tobytes()).hexdigest()
        own = {"format_version": FORMAT_VERSION, "digest": digest, "frames_bytes": frames_bytes}
        file.attrs.update(stored_attrs({**_facts(path, episodes), **attrs, **VERSIONS, **own}))
    return image.getvalue()


def _shape(episode: Episode) -> tuple[int, ...]:
    frames = episode.frames
    return (len(frames), *frames.frame_shape) if isinstance(frames, PackedFrames) else frames.shape


def _check(path: Path, episode: Episode, first: Episode) -> None:
    """Refuse an episode that does not agree with itself, or with the first of its shard."""
    which, frames, shape = f"episode {episode.id} for {path}", episode.frames, _shape(episode)
    check_frames(path, shape)
    require(
        isinstance(episode.id, int | np.integer) and abs(int(episode.id)) < 2**63,
        f"{which} has a bad id; number episodes with 64-bit integers.",
    )
    if isinstance(frames, np.ndarray):
        require(frames.dtype == np.uint8, f"{which} has {frames.dtype} frames; give uint8.")
    require(
        shape[1:] == _shape(first)[1:],
        f"{which} has frames of shape {shape[1:]} but episode {first.id} has "
        f"{_shape(first)[1:]}; bring them to one size.",
    )
    for name in [*episode.factors, *episode.extras]:
        require(
            name.strip(".") and not {"/", "\0"} & set(name),
            f"{which} has the name {name!r}, which HDF5 takes for a path; rename it.",
        )
    require(
        episode.extras.keys() == first.extras.keys() and RESERVED.isdisjoint(episode.extras),
        f"{which} has the extras {sorted(episode.extras)}; give every episode the same ones, "
        f"and call none of them {', '.join(sorted(RESERVED))}.",
    )
    origin = episode.origin
    places = {"origin.frame": origin.frame, "origin.time": origin.time} if origin else {}
    for name, values in [*episode.factors.items(), *places.items()]:
        require(
            np.shape(values) == shape[:1] and np.asarray(values).dtype.kind in "biuf",
            f"{which} has {np.asarray(values).dtype} {np.shape(values)} as {name!r}; "
            f"give one number for each of its {len(frames)} frames.",
        )
    for name, values in episode.extras.items():
        wanted = (len(frames), *np.shape(first.extras[name])[1:])
        require(
            np.shape(values) == wanted,
            f"{which} has shape {np.shape(values)} for {name!r}; give {wanted}, a row a frame.",
        )
    if episode.pairs is not None and np.size(episode.pairs):
        pairs = np.asarray(episode.pairs)
        require(
            pairs.shape[1:] == (2,) and np.isin(pairs, np.arange(len(frames))).all(),
            f"{which} has pairs that are not its rows; give (M, 2) from 0 to {len(frames) - 1}.",
        )


def _pack(path: Path, episodes: Sequence[Episode]) -> PackedFrames:
    if len(episodes) == 1 and isinstance(episodes[0].frames, PackedFrames):
        return episodes[0].frames
    shape = _shape(episodes[0])[1:]
    check_frames(path, (sum(len(episode.frames) for episode in episodes), *shape))
    packed = PackedFrames(shape)
    for episode in episodes:
        if isinstance(episode.frames, PackedFrames):
            raise UserError(f"{path} has packed frames among other episodes; write them alone.")
        for frame in episode.frames:
            packed.append(frame.ravel().data)
    return packed


def _arrays(episodes: Sequence[Episode]) -> dict[str, np.ndarray]:
    """Every dataset but the frames, with the episodes end to end."""
    factors = dict.fromkeys(name for episode in episodes for name in episode.factors)
    parts, start = [], 0
    for episode in episodes:
        rows = np.arange(len(episode.frames))
        pairs = np.stack([rows[:-1], rows[1:]], 1) if episode.pairs is None else episode.pairs
        part = {
            "pairs": np.asarray(pairs, np.int32).reshape(-1, 2) + start,
            "episode": np.full(len(rows), episode.id, np.int64),
        }
        absent = np.full(len(rows), np.nan)
        for name in factors:
            part[f"factors/{name}"] = np.asarray(episode.factors.get(name, absent), np.float64)
        parts.append(part | dict(episode.extras))
        start += len(rows)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _facts(path: Path, episodes: Sequence[Episode]) -> dict[str, Any]:
    """The episodes' attributes. A shard has room for one value of each."""
    facts: dict[str, Any] = {}
    for episode in episodes:
        for name, value in episode.attrs.items():
            require(
                facts.setdefault(name, value) is value or np.array_equal(facts[name], value),
                f"the episodes for {path} differ in the attribute {name!r}; "
                "store it as a factor, or give each episode its own shard.",
            )
    return facts
