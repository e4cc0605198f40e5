"""A folder of shards, opened as one collection."""

from functools import partial
from itertools import chain
from pathlib import Path

from collect.cli import require
from collect.shards.reading import Shard
from collect.workers import results

AT_A_TIME = 100  # shards
WORTH_A_WORKER = 1000  # shards; it takes as long to start as a few hundred take to open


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
    workers = min(workers, 1 + len(paths) // WORTH_A_WORKER)
    lots = [paths[first : first + AT_A_TIME] for first in range(0, len(paths), AT_A_TIME)]
    opened = results(partial(_open_lot, lots), range(len(lots)), workers, None)
    shards = sorted(chain.from_iterable(opened), key=lambda shard: shard.path)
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


def _open_lot(lots: list[list[Path]], number: int) -> list[Shard]:
    return [Shard(path) for path in lots[number]]
