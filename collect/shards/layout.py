"""What a shard may hold: the version, the limits and the shape of each dataset."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from h5py import h5d, h5f, h5o, h5p, h5s

from collect.errors import UserError, require

FORMAT_VERSION = 1

MAX_SIDE = 2048
MAX_FRAMES = 1_000_000
MAX_PAIRS = 10 * MAX_FRAMES
MAX_BYTES = 16 * 2**30  # of a shard's frames, uncompressed
MAX_CHUNK_BYTES = 2**30

CHUNK_BYTES = 2**20  # larger chunks compress no better and make scattered reads dearer


def chunk_frames(frame_shape: tuple[int, ...]) -> int:
    """How many frames of this shape are compressed together."""
    return max(1, round(CHUNK_BYTES / math.prod(frame_shape)))


def check_version(path: Path, version: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise UserError(f"{path} is an HDF5 file without a shard's format_version; move it away.")
    require(
        version <= FORMAT_VERSION,
        f"{path} has format version {version}, newer than {FORMAT_VERSION}; upgrade gatelens.",
    )


def check_frames(path: Path, shape: tuple[int, ...]) -> None:
    """Refuse frames of this shape if they are not pictures or are past the limits."""
    require(
        len(shape) >= 3 and shape[3:] in [(), (3,)] and min(shape) > 0,
        f"{path} has frames of shape {shape}; store them as (N, H, W) or (N, H, W, 3).",
    )
    require(
        max(shape[1:3]) <= MAX_SIDE,
        f"{path} has frames of {shape[1]}x{shape[2]}, past the limit of {MAX_SIDE} a side; "
        "scale them down.",
    )
    require(
        shape[0] <= MAX_FRAMES and math.prod(shape) <= MAX_BYTES,
        f"{path} has {shape[0]:,} frames in {math.prod(shape) / 2**30:.1f} GiB, past a shard's "
        f"limit of {MAX_FRAMES:,} frames and {MAX_BYTES >> 30} GiB; split it.",
    )


class Dataset(NamedTuple):
    """An open dataset, with what HDF5 is slow to say twice."""

    id: h5d.DatasetID
    shape: tuple[int, ...]
    dtype: np.dtype
    storage: h5p.PropDCID
    chunks: tuple[int, ...] | None

    def read(self) -> np.ndarray:
        values = np.empty(self.shape, self.dtype)
        self.id.read(h5s.ALL, h5s.ALL, values)
        return values


def checked_dataset(path: Path, file: h5f.FileID, name: str, length: int = 0) -> Dataset:
    """The dataset `name` of a shard of `length` frames, checked before any of it is read."""
    try:
        found = h5o.open(file, name.encode())
    except KeyError:
        require(
            name.encode() in file,
            f"{path} has no `{name}`, so it is not a whole shard; move it away.",
        )
        raise
    if not (isinstance(found, h5d.DatasetID) and (sides := found.shape)):
        raise UserError(
            f"`{name}` in {path} is not an array; write it as docs/shards.md describes."
        )
    storage = found.get_create_plist()
    chunks = storage.get_chunk() if storage.get_layout() == h5d.CHUNKED else None
    data = Dataset(found, sides, found.dtype, storage, chunks)
    kind, rows = data.dtype.kind, data.shape[0]
    match name:
        case "frames":
            check_frames(path, data.shape)
            wanted, valid = "uint8", data.dtype == "uint8"
        case "palette" | "ram":
            shape = (256, 3) if name == "palette" else (length, 128)
            wanted, valid = f"uint8 {shape}", data.dtype == "uint8" and data.shape == shape
        case "pairs":
            wanted = f"integers (M, 2), with M at most {MAX_PAIRS:,}"
            valid = kind in "iu" and data.shape[1:] == (2,) and rows <= MAX_PAIRS
        case "episode":
            wanted, valid = f"integers ({length},)", kind in "iu" and data.shape == (length,)
        case _:
            wanted, valid = f"numbers ({length},)", kind in "biuf" and data.shape == (length,)
    if not valid:
        raise UserError(f"`{name}` in {path} is {data.dtype} {data.shape}; store it as {wanted}.")
    require(
        math.prod(data.chunks or ()) * data.dtype.itemsize <= MAX_CHUNK_BYTES,
        f"`{name}` in {path} has chunks past the limit of 1 GiB; store it in smaller ones.",
    )
    return data


def stored_attrs(attrs: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Attributes as they are stored, with text as UTF-8 of a fixed length and without any None.

    Text of variable length would lie outside HDF5's checksums, where a flipped bit hangs readers.
    A mapping is stored as JSON, unless it is empty.
    """
    arrays = {
        name: np.asarray(_json(value) if isinstance(value, Mapping) else value)
        for name, value in attrs.items()
        if value is not None and not (isinstance(value, Mapping) and not value)
    }
    return {
        name: np.strings.encode(array, errors="replace") if array.dtype.kind == "U" else array
        for name, array in arrays.items()
    }


def _json(mapping: Mapping[str, Any]) -> str:
    return json.dumps(dict(mapping), sort_keys=True, default=float)


def plain_attrs(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored attributes as Python's own text, numbers and lists."""
    arrays = {name: np.asarray(value) for name, value in stored.items()}
    return {
        name: (np.strings.decode(array) if array.dtype.kind == "S" else array).tolist()
        for name, array in arrays.items()
    }
