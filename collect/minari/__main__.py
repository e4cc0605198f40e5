"""Turn a Minari data set into shards: `python -m collect.minari atari/breakout/expert-v0`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from collect import cli
from collect.columns import periods
from collect.console import next_command, stderr


@dataclass(frozen=True)
class Options:
    """Write the image observations of a Minari data set as shards, with the rest as factors."""

    id: Positional[str]
    """A data set on this machine, as `minari list local` shows it."""
    out: Path = Path("shards")
    """The folder to fill."""
    images: str | None = None
    """The part of the observation that holds the frames, if several hold pictures."""
    size: int | None = None
    """Shrink frames until their longer side is at most this."""
    workers: int | None = None
    """How many processes; by default one for each core."""


def main(options: Options) -> None:
    from collect.folder import fill
    from collect.minari.reading import Reader
    from collect.pictures import check_size

    check_size(options.size)
    reader = Reader(options.id, options.images, options.size)
    stderr.print(f"Factors: {', '.join([*reader.names, *reader.angles]) or 'none'}")
    settings = {
        "source": "minari",
        "dataset": options.id,
        "files": reader.digest(),
        "images": reader.images,
        "size": options.size,
        "periods": periods(reader.angles),
    }
    fill(options.out, settings, len(reader.plan), reader.shard, workers=options.workers)
    print(f"{options.out}: {reader.starts[-1]:,} frames in {sum(map(len, reader.plan)):,} episodes")
    next_command("learner.train", options.out)


if __name__ == "__main__":
    cli.run(Options, main)
