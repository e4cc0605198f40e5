"""A folder of shards, opened as one collection."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from collect.console import progress
from collect.errors import UserError, require
from collect.shards.hdf5 import kept_open
from collect.shards.reading import Shard
from collect.workers import results

# With fewer shards than these, a worker takes longer to start than it saves.
OPENED_BY_A_WORKER = 1000
CHECKED_BY_A_WORKER = 50


def shard_paths(folder: Path) -> list[Path]:
    """The shards of a folder, in order. Hidden files, such as macOS's `._x.h5`, are not shards."""
    paths = (path for path in folder.glob("[!.]*.h5") if not path.is_dir())
    return sorted(paths, key=lambda path: path.name)


def open_folder(folder: Path | str, workers: int = 1) -> list[Shard]:
    """Every shard of a folder, checked to be of one kind and to share no episode.

    Up to `workers` processes open a folder of thousands.
    """
    return as_collection(_spread(Shard, required_paths(Path(folder)), workers, OPENED_BY_A_WORKER))


def required_paths(folder: Path) -> list[Path]:
    """The shards of a folder that must have some."""
    require(not folder.is_file(), f"{folder} is a file; name the folder that holds the shards.")
    paths = shard_paths(folder)
    require(
        paths,
        f"{folder} {'holds no shards' if folder.exists() else 'does not exist'}; "
        "fill it with a command such as `python -m collect.breakout`.",
    )
    return paths


def as_collection(opened: Iterable[Shard]) -> list[Shard]:
    """The shards of one folder in order, checked to be of one kind and to share no episode."""
    shards = sorted(opened, key=lambda shard: shard.path.name)
    folder = shards[0].path.parent
    first = shards[0].kind
    owners: dict[int, Shard] = {}
    for shard in shards:
        for name, value in shard.kind.items():
            if value != first[name]:
                raise UserError(
                    f"{folder} is mixed: {shard.path.name} has {name} {value} but "
                    f"{shards[0].path.name} has {first[name]}; "
                    "keep each collection in its own folder."
                )
        for episode in shard.episodes:
            owner = owners.setdefault(episode, shard)
            if owner is not shard:
                raise UserError(
                    f"{shard.path} and {owner.path.name} both hold episode {episode}; "
                    "delete the copy, or keep each collection in its own folder."
                )
    return shards


def faults(paths: list[Path], workers: int) -> dict[Path, UserError]:
    """Read every byte of these shards, and say what is wrong with each that is not whole."""
    found = check_each(_verify, paths, workers).items()
    return {path: error for path, error in found if isinstance(error, UserError)}


def check_each[Result](
    check: Callable[[Path], Result], paths: list[Path], workers: int
) -> dict[Path, Result | UserError]:
    """What `check` returns for each shard, or the fault that it raises. `check` must pickle."""
    found = {}
    if paths:
        with progress("Checking", len(paths)) as advance:
            attempt = partial(_attempt, check)
            for path, result in _spread(attempt, paths, workers, CHECKED_BY_A_WORKER):
                found[path] = result
                advance(1)
    return {path: found[path] for path in paths}


def _verify(path: Path) -> None:
    Shard(path).verify()


def _attempt[Result](
    check: Callable[[Path], Result], path: Path
) -> tuple[Path, Result | UserError]:
    try:
        with kept_open():
            return path, check(path)
    except UserError as error:
        return path, error


def _spread[Result](
    work: Callable[[Path], Result], paths: list[Path], workers: int, share: int
) -> Iterator[Result]:
    """`work` for each path, in any order, with a further process for each `share` of them."""
    step, workers = share // 10, min(workers, 1 + len(paths) // share)
    lots = [paths[first : first + step] for first in range(0, len(paths), step)]
    with closing(results(partial(_lot, work, lots), range(len(lots)), workers, None)) as done:
        for lot in done:
            yield from lot


def _lot[Result](
    work: Callable[[Path], Result], lots: list[list[Path]], number: int
) -> list[Result]:
    return [work(path) for path in lots[number]]
