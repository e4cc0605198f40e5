"""What `collect.arrays` does: find the frames, see how they pair up, and fill the folder."""

import math
from contextlib import closing

import numpy as np

from collect.arrays import labels
from collect.arrays.files import Array, opened
from collect.arrays.images import MAX_FRAMES, Images, could_be_images, images
from collect.arrays.options import Options
from collect.arrays.shards import Shards, factors_at
from collect.columns import find_angles, periods
from collect.console import next_command, stderr
from collect.errors import UserError, require
from collect.folder import fill
from collect.grids import walk
from collect.pictures import Levels, check_size, usual_levels
from collect.sequences import Selection, from_pairs, from_sequences, in_shards
from collect.simulation import Simulation
from collect.video.clip import files_digest

FACTORS_SMALLER = 8  # an array this many times smaller than the largest is not taken for frames
ANGLE_ROWS = 1000  # that are searched for cosines and sines


def collect(options: Options) -> None:
    check_size(options.size)
    Simulation(episodes=options.episodes, frames=options.frames, seed=options.seed).check()
    with opened(options.file) as arrays:
        names = options.images or _image_names(arrays, options)
        found = _images(arrays, names, options)
        others = {name: array for name, array in arrays.items() if name not in names}
        tables = labels.read_tables(others, found[0])
        used = {*tables, "pairs", "episode_ends"}
        if len(found) == 2:
            tables = labels.for_two(tables, *names)
        unused = [name for name in others if name not in used]
        if unused:
            stderr.print(f"Not factors, having no row of numbers for each frame: {_listed(unused)}")
        frame_bytes = math.prod(found[0].sizes[axis] for axis in "HWC")
        layout, selections = _episodes(options, found, others, tables, frame_bytes)
        tables, circular = labels.known_names(tables)
        rows = np.linspace(0, found[0].count - 1, ANGLE_ROWS).astype(int)
        sample = factors_at(tables, rows)
        angles, levels = find_angles(sample), _levels(found, options)

        settings: dict[str, object] = {
            "source": "arrays",
            "file": files_digest([options.file]),
            "images": list(options.images) or None,
            "axes": found[0].axes,
            "levels": list(map(float, levels)),
            "size": options.size,
            "layout": layout,
            "periods": circular | periods(angles),
        }
        if layout == "grid":
            drawn = ["changes", "episodes", "frames", "seed"]
            settings |= {name: getattr(options, name) for name in drawn}
            settings["grid"] = list(options.grid) or None
        stderr.print(
            f"Reading {' and '.join(names)} as {layout}, with axes {found[0].axes} "
            f"and values from {levels[0]:g} to {levels[1]:g}."
        )
        stderr.print(f"Factors: {_listed([*sample, *angles]) or 'none'}")
        plan = in_shards(selections, frame_bytes)
        with closing(
            Shards(found, levels, options.size, tables, angles, plan, options.out)
        ) as make:
            fill(options.out, settings, len(plan), make, workers=1)
    frames = sum(len(selection.frames) for selection in selections)
    print(f"{options.out}: {frames:,} frames in {len(selections):,} episodes")
    many = layout == "grid" and options.changes == "random"
    next_command("learner.train", options.out, *["--heads", "auto"] * many)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:12]) + f" and {len(names) - 12:,} more" * (len(names) > 12)


def _image_names(arrays: dict[str, Array], options: Options) -> tuple[str, ...]:
    """The one array of pictures, or two such as `obs` and `next_obs`."""
    names = [name for name, array in arrays.items() if could_be_images(array)]
    # Factors of shape (N, T, 6) could be tiny pictures too.
    sizes = {name: math.prod(arrays[name].shape) for name in names}
    names = [name for name in names if sizes[name] * FACTORS_SMALLER > max(sizes.values())]
    if len(names) == 2:
        first, second = sorted(names, key=len)
        if second.replace("next_", "").replace("_next", "") == first:
            return first, second
    if len(names) == 1 or len(arrays) == 1:
        return (*(names or arrays),)
    if names:
        raise UserError(
            f"{options.file} has several arrays of pictures ({_listed(names)}); name one with "
            "--images, or the two that hold each pair's first and second frame."
        )
    shapes = [f"{name} {array.shape}" for name, array in arrays.items()]
    raise UserError(
        f"{options.file} has no array that looks like frames ({_listed(shapes) or 'it is empty'}); "
        "name it with --images and give its --axes."
    )


def _images(arrays: dict[str, Array], names: tuple[str, ...], options: Options) -> list[Images]:
    require(len(names) <= 2, "--images takes one name, or two for the frames of pairs.")
    for name in names:
        require(
            name in arrays,
            f"{options.file} has no array `{name}`; give --images one of {_listed([*arrays])}.",
        )
        require(
            not arrays[name].dtype.hasobject,
            f"`{name}` holds Python objects, and loading those could run code; "
            "save the frames as one array of numbers.",
        )
    found = [images(name, arrays[name], options.axes) for name in names]
    require(
        found[0].array.shape == found[-1].array.shape,
        f"`{names[0]}` and `{names[-1]}` differ in shape, so they are not pairs; "
        "give --images one of them.",
    )
    return found


def _levels(found: list[Images], options: Options) -> Levels:
    lows, highs = zip(*(images.extremes() for images in found), strict=True)
    levels = options.levels or usual_levels(found[0].array.dtype, min(lows), max(highs))
    if levels is None:
        raise UserError(
            f"`{found[0].name}` runs from {min(lows):g} to {max(highs):g}, which is no usual range "
            "of pixels; give --levels the values of black and white."
        )
    require(0 < levels[1] - levels[0] < math.inf, "--levels must be black, then a greater white.")
    return levels


def _episodes(
    options: Options,
    found: list[Images],
    others: dict[str, Array],
    tables: labels.Tables,
    frame_bytes: int,
) -> tuple[str, list[Selection]]:
    """The layout's name and its episodes. `tables` is left with the factors alone."""
    count = found[0].count
    if len(found) == 2:
        return "pairs", from_pairs(np.arange(2 * count).reshape(2, -1).T, frame_bytes)
    lengths = labels.sequence_lengths(tables, found[0], others)
    pairs = labels.frame_numbers(others, "pairs", count)
    if pairs is not None:
        require(pairs.shape[1:] == (2,), "`pairs` must have two frame numbers in each row.")
        tables.pop(next(name for name in others if labels.last_word(name) == "pairs"), None)
        return "pairs", from_pairs(pairs, frame_bytes)
    grid = _grid(options, tables, count) if len(lengths) == 1 or options.grid else None
    if grid is None:
        require(options.layout != "grid", "these frames are no whole grid; give its --grid sizes.")
        return "pairs" if max(lengths) == 2 else "sequences", from_sequences(lengths, frame_bytes)
    require(
        options.episodes * options.frames <= MAX_FRAMES,
        f"--episodes times --frames must be at most {MAX_FRAMES:,}.",
    )
    rngs = (np.random.default_rng([options.seed, number]) for number in range(options.episodes))
    walks = (walk(rng, grid.shape, options.frames, options.changes) for rng in rngs)
    return "grid", [Selection(grid[tuple(points.T)]) for points in walks]


def _grid(options: Options, tables: labels.Tables, count: int) -> np.ndarray | None:
    """The frame at each point, if the frames are to be read as a grid."""
    if options.grid:
        require(options.layout != "sequences", "--grid and --layout sequences disagree; give one.")
        require(
            min(options.grid) > 0 and math.prod(options.grid) == count,
            f"the sizes of --grid must multiply to {count:,}, the number of frames.",
        )
        indices = np.unravel_index(np.arange(count), options.grid)
        tables |= {f"factor_{number}": index[:, None] for number, index in enumerate(indices)}
        return np.arange(count).reshape(options.grid)
    if options.layout == "sequences":
        return None
    grid = labels.find_grid(tables)
    require(
        grid is not None or not labels.known_names(tables)[1],
        f"{options.file} has the factors of dSprites or Shapes3D, but not every combination of "
        "them once; give a whole grid, or --layout sequences if its frames follow each other.",
    )
    return grid
