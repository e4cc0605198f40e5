"""What a file's other arrays say of its frames: factors, the ends of episodes, and grids."""

import math

import numpy as np

from collect.arrays.files import Array, is_numeric
from collect.arrays.images import Images
from collect.columns import MAX_COLUMNS
from collect.errors import require

Tables = dict[str, np.ndarray]
"""Arrays by name, each with a row for every frame."""

MAX_TABLE_BYTES = 2**31
# The names under which the ends of episodes are commonly stored.
IDS = {"episode", "episodes", "episode_id", "episode_ids", "episode_index"}
FIRSTS = {"is_first", "episode_start", "episode_starts"}
LASTS = {"done", "dones", "terminal", "terminals", "terminated", "terminations", "is_terminal"}
LASTS |= {"timeouts", "truncated", "truncations", "is_last"}

DSPRITES = ["color", "shape", "scale", "orientation", "x", "y"]
SHAPES3D = ["floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation"]


def last_word(name: str) -> str:
    """A name without the HDF5 groups that it is in."""
    return name.rpartition("/")[2].lower()


def read_tables(arrays: dict[str, Array], images: Images) -> Tables:
    """The arrays that have a row for each frame, or for each sequence or pair."""
    sequences, length = images.sizes["N"], images.sizes["T"]
    lead = tuple(images.sizes[axis] for axis in images.axes if axis in "NT")
    tables = {}
    for name, array in arrays.items():
        if not is_numeric(array) or math.prod(array.shape) * 8 > MAX_TABLE_BYTES:
            continue
        shape, size = array.shape, math.prod(array.shape)
        if shape[: len(lead)] == lead and size <= images.count * MAX_COLUMNS:
            values = array[(slice(None),)]
            if images.axes.find("N") > images.axes.find("T"):
                values = values.swapaxes(0, 1)
        elif shape[0] == images.count and size <= images.count * MAX_COLUMNS:
            values = array[(slice(None),)]
        elif shape[0] == sequences > 1 and size <= sequences * MAX_COLUMNS:
            if length > 2 and shape[1:2] in [(length - 1,), (length + 1,)]:
                continue  # such as actions, which lie between the frames
            values = np.repeat(array[(slice(None),)], length, axis=0)
        else:
            continue
        tables[name] = values.reshape(images.count, -1)
    return tables


def for_two(tables: Tables, first: str, second: str) -> Tables:
    """Tables for the frames of `first` and then those of `second`.

    Two tables whose names differ as those two do, like y1 and y2 beside x1 and x2, are joined.
    """
    old, new = first, second  # cut down to the parts that differ
    while old and new and old[0] == new[0]:
        old, new = old[1:], new[1:]
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    joined, partners = {}, set()
    for name, values in tables.items():
        places = (at for at in range(len(name) + 1) if name.startswith(old, at))
        swaps = (name[:at] + new + name[at + len(old) :] for at in places)
        partner = next((s for s in swaps if s in tables and tables[s].shape == values.shape), None)
        later = tables[partner] if partner else np.full(values.shape, np.nan)
        joined[name] = np.concatenate([values, later])
        partners.add(partner)
    return {name: values for name, values in joined.items() if name not in partners}


def sequence_lengths(tables: Tables, images: Images, arrays: dict[str, Array]) -> list[int]:
    """The lengths of the sequences. The tables that mark their ends are taken out."""
    starts = np.zeros(images.count + 1, bool)
    starts[:: images.sizes["T"]] = True
    for name in [name for name in tables if tables[name].shape[1] == 1]:
        if last_word(name) in IDS:
            starts[1:-1] |= np.diff(tables.pop(name)[:, 0]) != 0
        elif last_word(name) in FIRSTS:
            starts[:-1] |= tables.pop(name)[:, 0] != 0
        elif last_word(name) in LASTS:
            starts[1:] |= tables.pop(name)[:, 0] != 0
    if (ends := frame_numbers(arrays, "episode_ends", images.count + 1)) is not None:
        starts[ends] = True
    return np.diff(np.flatnonzero(starts)).tolist()


def frame_numbers(arrays: dict[str, Array], word: str, count: int) -> np.ndarray | None:
    """The array called `word`, if there is one, checked to hold numbers below `count`."""
    for name, array in arrays.items():
        if last_word(name) == word and is_numeric(array):
            small = math.prod(array.shape) * 8 <= MAX_TABLE_BYTES
            values = array[(slice(None),)] if small else np.array(-1)
            require(
                ((values >= 0) & (values < count) & (values % 1 == 0)).all(),
                f"`{name}` must hold whole numbers from 0 to {count - 1}; mend or rename it.",
            )
            return values.astype(np.int64)
    return None


def find_grid(tables: Tables) -> np.ndarray | None:
    """The frame at each point of the grid, if a table has every combination of its values once."""
    for values in tables.values():
        indices, sizes = [], []
        for column in values.T:
            levels, index = np.unique(column, return_inverse=True)
            if len(levels) > 1:
                indices.append(index)
                sizes.append(len(levels))
            if math.prod(sizes) > len(values):
                break
        if len(sizes) > 1 and math.prod(sizes) == len(values):
            grid = np.full(sizes, -1)
            grid[tuple(indices)] = np.arange(len(values))
            if grid.min() >= 0:
                return grid
    return None


def known_names(tables: Tables) -> tuple[Tables, dict[str, float]]:
    """dSprites' or Shapes3D's table as named factors, with the periods of the circular ones."""
    others = dict(tables)
    six = [name for name, values in tables.items() if values.shape[1] == 6]
    if "latents_values" in six:
        others.pop("latents_classes", None)
        names, values, periods = DSPRITES, others.pop("latents_values"), {"orientation": 2 * np.pi}
    elif "labels" in six and _are_hues(tables["labels"][:, :3]):
        names, values, periods = SHAPES3D, others.pop("labels"), dict.fromkeys(SHAPES3D[:3], 1.0)
    else:
        return tables, {}
    named = {name: column[:, None] for name, column in zip(names, values.T, strict=True)}
    named.pop("color", None)  # always white
    return named | others, periods


def _are_hues(values: np.ndarray) -> bool:
    """Whether these are fractions with few distinct values, as on a grid."""
    return values.min() >= 0 and 0 < values.max() < 1 and len(np.unique(values)) <= 30
