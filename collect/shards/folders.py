"""A folder of shards, opened as one collection."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from collect.console import progress
from collect.errors import UserError, require
from collect.shards.reading import Shard
from collect.workers import results

Result = TypeVar("Result")

# With fewer shards than these, a worker takes longer to start than it saves.
OPENED_BY_A_WORKER = 1000
CHECKED_BY_A_WORKER = 50


def shard_paths(folder: Path) -> list[Path]:
    """The shards of a folder, in order. Hidden files, such as macOS's `._x.h5`, are not shards."""
    return sorted(path for path in folder.glob("[!.]*.h5") if not path.is_dir())


def open_folder(folder: Path | str, workers: int = 1) -> list[Shard]:
    """Every shard of a folder, checked to be of one kind and to share no episode.

    Up to `workers` processes open a folder of thousands.
    """
    folder = Path(folder)
    require(not folder.is_file(), f"{folder} is a file; name the folder that holds the shards.")
    paths = shard_paths(folder)
    require(
        paths,
        f"{folder} {'holds no shards' if folder.exists() else 'does not exist'}; "
        "fill it with a command such as `python -m collect.breakout`.",
    )
    opened = _spread(Shard, paths, workers, OPENED_BY_A_WORKER)
    shards = sorted(opened, key=lambda shard: shard.path)
    first = shards[0].kind
    owners: dict[int, Shard] = {}
    for shard in shards:
        for name, value in shard.kind.items():
            require(
                value == first[name],
                f"{folder} is mixed: {shard.path.name} has {name} {value} but {paths[0].name} "
                f"has {first[name]}; keep each collection in its own folder.",
            )
        for episode in shard.episodes:
            owner = owners.setdefault(episode, shard)
            require(
                owner is shard,
                f"{shard.path} and {owner.path.name} both hold episode {episode}; "
                "delete the copy, or keep each collection in its own folder.",
            )
    return shards


def faults(paths: list[Path], workers: int) -> dict[Path, UserError]:
    """Read every byte of these shards, and say what is wrong with each that is not whole."""
    found = {}
    if paths:
        with progress("Checking", len(paths)) as advance:
            for fault in _spread(_fault, paths, workers, CHECKED_BY_A_WORKER):
                found.update(fault)
                advance(1)
    return dict(sorted(found.items()))


def _fault(path: Path) -> dict[Path, UserError]:
    try:
        Shard(path).verify()
    except UserError as error:
        return {path: error}
    return {}


def _spread(
    work: Callable[[Path], Result], paths: list[Path], workers: int, share: int
) -> Iterator[Result]:
    """`work` for each path, in any order, with a further process for each `share` of them."""
    step, workers = share // 10, min(workers, 1 + len(paths) // share)
    lots = [paths[first : first + step] for first in range(0, len(paths), step)]
    with closing(results(partial(_lot, work, lots), range(len(lots)), workers, None)) as done:
        for lot in done:
            yield from lot


def _lot(work: Callable[[Path], Result], lots: list[list[Path]], number: int) -> list[Result]:
    return [work(path) for path in lots[number]]
