"""What DeepLabCut and SLEAP write, as factors named `ANIMAL_POINT_x` and `ANIMAL_POINT_y`.

A file with one animal has no ANIMAL. The trackers' confidences are left out: they are not
variables of the world.
"""

import json
import re
from itertools import zip_longest
from pathlib import Path

import h5py
import numpy as np

from collect.errors import UserError, require
from collect.video.labels.sheet import Sheet, Table

MAX_FACTORS, MAX_VALUES = 2000, 2**28
# The axes of SLEAP's `tracks`. A file that has them in another order says so.
AXES = ["track", "xy", "node", "frame"]
HEADER_ROWS = 20  # DeepLabCut's header is looked for in this many


def factor_name(*parts: str) -> str:
    """The parts that are given, joined. HDF5 would take a slash for a folder."""
    return "_".join(filter(None, parts)).replace("/", "_").strip(".") or "_"


def check_count(path: Path, factors: int, frames: int) -> None:
    require(
        factors <= MAX_FACTORS and factors * frames <= MAX_VALUES,
        f"{path} comes to {factors:,} factors of {frames:,} frames, past the limit of "
        f"{MAX_FACTORS:,} factors and {MAX_VALUES:,} values; join broken tracks or drop points.",
    )


def deeplabcut(path: Path, sheet: Sheet) -> Table | None:
    """The table under DeepLabCut's header of three or four rows, if the file has that header."""
    header = {}
    for index, row in enumerate(sheet.rows[:HEADER_ROWS]):
        title = next(filter(None, row.cells), "")
        header[title.lower()] = [
            "" if n == row.cells.index(title) else cell for n, cell in enumerate(row.cells)
        ]
        if title.lower() == "coords" and "bodyparts" in header:
            body = sheet.rows[index + 1 :]
            break
    else:
        require(
            "bodyparts" not in header or "scorer" not in header,
            f"{path} has DeepLabCut's header without its row `coords`; export it again.",
        )
        return None
    animals = header.get("individuals", [])
    animals = ["" if name == "single" else name for name in animals]  # its name for landmarks
    animals = animals if len(set(filter(None, animals))) > 1 else []
    columns = list(zip_longest(animals, header["bodyparts"], header["coords"], fillvalue=""))
    names = [factor_name(*parts) if parts[2].lower() in [*"xyz"] else "" for parts in columns]
    # The row's image or frame number comes last before the points. A path may take three cells.
    key = next((index for index, name in enumerate(names) if name), 0) - 1
    require(key >= 0, f"{path} has DeepLabCut's header but no frames and points; export it again.")
    names[key] = "frame"
    table = Table(path, names, body, sheet.delimiter)
    table.from_tracker, table.unnamed = True, []
    return table


def sleap(table: Table) -> Table:
    """The table with SLEAP's `POINT.x` as `POINT_x` and without its scores, if it is SLEAP's."""
    names = {name.lower() for name in table.columns}
    if {"track", "frame_idx"} <= names and any(name.endswith(".x") for name in names):
        table.from_tracker = True
        table.columns = {
            re.sub(r"\.([xy])$", r"_\1", name, flags=re.IGNORECASE): cells
            for name, cells in table.columns.items()
            if not name.lower().endswith(".score")
        }
    return table


def sleap_analysis(path: Path, length: int) -> dict[str, np.ndarray]:
    """The points in SLEAP's analysis h5, for a clip of `length` frames."""
    try:
        with h5py.File(path, "r") as file:
            require(
                "tracks" in file and "node_names" in file,
                f"{path} is not SLEAP's analysis file; from SLEAP, export the analysis as HDF5 or "
                "CSV, and from DeepLabCut, give the CSV.",
            )
            tracks = file["tracks"]
            axes = json.loads(tracks.attrs["dims"]) if "dims" in tracks.attrs else AXES
            order = [axes.index(axis) for axis in AXES]
            count, coordinates, points, frames = (tracks.shape[axis] for axis in order)
            require(
                frames <= length,
                f"{path} has {frames:,} frames but the clip {length:,}; give the clip's own file.",
            )
            check_count(path, count * coordinates * points, length)
            nodes = file["node_names"].asstr("utf-8")[:]
            animals = file["track_names"].asstr("utf-8")[:] if count > 1 else [""]
            values = np.full((count, coordinates, points, length), np.nan)
            values[..., :frames] = tracks[:].transpose(order)
        factors = {
            factor_name(animal, node, axis): series
            for animal, track in zip(animals, values, strict=True)
            for node, point in zip(nodes, track.swapaxes(0, 1), strict=True)
            for axis, series in zip("xy", point, strict=True)
        }
    except UserError:
        raise
    except (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise UserError(f"{path} cannot be read ({error}); export it from SLEAP again.") from error
    require(
        len(factors) == count * coordinates * points,
        f"{path} has two tracks or points of one name; rename one.",
    )
    return factors
